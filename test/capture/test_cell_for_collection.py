import numpy as np
import pytest
from franka_cell import cell_with

from bidcd.capture.obstacles import Workcell
from bidcd.config.cell import Cell
from bidcd.config.collection import CollectOptions, load_collecting_cell
from bidcd.errors import BidcdError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"robot": {"park": [0, 0]}}, "park has 2 angles for 7 joints"),
        ({"robot": {"park": [0, 0, 0, 0, 0, 1, 0]}}, "park puts panda_joint4 at 0"),
        ({"robot": {"park": [0, -30, 0, -120, 0, 110, 45]}}, "robot.park.1"),
        ({"robot": {"srdf": ""}}, "robot.srdf"),
        ({"robot": {"speed": 15}}, "robot.speed"),
        ({"obstacles": {"wall": {"x": [300, 310], "y": [0, 1], "z": [0, 1]}}}, "obstacles.wall.x"),
        ({"obstacles": {"wall": {"x": [1, 0], "y": [0, 1], "z": [0, 1]}}}, "lower limit must come first"),
        ({"recording": {"burst": 17}}, "recording.burst"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(BidcdError, match=message):
        cell_with(**changes)


def test_a_cell_survives_being_stored():
    cell = cell_with("fr3", obstacles={"wall": {"x": [0, 1], "y": [0.4, 0.5], "z": [0, 1]}})
    assert Cell.from_yaml(cell.to_yaml(), "stored") == cell


@pytest.mark.parametrize(("recording", "version"), [({"exposure": 100}, 1), ({"gain": 0}, 3)])
def test_only_a_cell_with_a_gain_is_stored_as_version_3(recording, version):
    cell = cell_with(recording=recording)
    assert cell.to_values()["version"] == version
    assert Cell.from_yaml(cell.to_yaml(), "stored") == cell


def test_the_real_pandas_cell_is_the_simulated_one_under_its_drivers_names():
    real, simulated = load_collecting_cell("fer"), load_collecting_cell("panda")
    assert (real.base_frame, real.robot.flange, real.robot.group) == ("fer_link0", "fer_link8", "fer_arm")
    assert list(real.robot.joints) == [f"fer_joint{number}" for number in range(1, 8)]
    assert real.robot.controller == "effort_trajectory_controller"
    renamed = Cell.from_yaml(simulated.to_yaml().replace("panda_", "fer_"), "renamed")
    own = {"robot": {"controller", "urdf", "srdf", "xacro_args"}}
    assert real.model_dump(exclude=own) == renamed.model_dump(exclude=own)


def test_a_serial_keeps_its_leading_zero_and_files_are_found_beside_the_cell(tmp_path):
    (tmp_path / "cell.yaml").write_text(
        "base_frame: base\nrecording: {preset: mine.json}\n"
        "cameras:\n  one: {serial: 012345, mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}}\n"
    )
    cell = load_collecting_cell(str(tmp_path / "cell.yaml"))
    assert cell.cameras["one"].serial == "012345"
    assert cell.recording.preset == str(tmp_path / "mine.json")
    with pytest.raises(BidcdError, match="To move the arm, the cell file must give"):
        Workcell.of(cell)


def test_the_arm_is_kept_from_the_table_the_parts_and_each_obstacle():
    workcell = Workcell.of(cell_with(obstacles={"wall": {"x": [0, 1], "y": [0.4, 0.5], "z": [0, 1]}}))

    def blocked(*point):
        return {solid.name for solid in workcell.obstacles if not solid.distance(np.array(point))}

    assert blocked(0.5, 0, 0.16) == {"parts"}
    assert blocked(0.5, 0.39, 0.5) == {"obstacles.wall"}
    assert blocked(-0.5, -0.5, 0.01) == {"table.back"}
    assert blocked(0, 0, 0) == set()
    assert [solid.name for solid in workcell.payload] == ["bracket", "cameras.wrist_a", "cameras.wrist_b"]


def test_a_simulation_option_cannot_speed_up_a_real_arm():
    with pytest.raises(BidcdError, match="speed cannot be used with hardware"):
        CollectOptions.checked({"hardware": "true", "speed": "1"}, "test")
