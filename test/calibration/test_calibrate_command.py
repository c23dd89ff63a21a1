"""Rendered bags of a board that the printer shrank, through the command."""

import re
from dataclasses import replace

import numpy as np
import pytest

from bidcd.bags.bag import Bag
from bidcd.bags.writer import BagWriter
from bidcd.calibration.board import Board
from bidcd.calibration.board_bag import BoardBag
from bidcd.cli.commands.calibrate import calibrate
from bidcd.config.cell import SHIPPED_CELLS, Cell, default_cell
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import TERMS
from bidcd.geometry.transforms import from_rpy, interpolate, invert, separation
from bidcd.messages import encoding, topics
from bidcd.sim.board import BoardSimulation
from bidcd.sim.driver import COLOUR_FROM_LINK, as_published, driver_links
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.simulate_board import printed_sheet

PANDA = (SHIPPED_CELLS / "panda.yaml").read_text()
OPTIONS = SimOptions(width=640)
SIZE = ("--board-size", 240, 168)
LINK_FROM_OPTICAL = invert(COLOUR_FROM_LINK)
TICK_NS = 150_000_000


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "board"
    write_simulation(BoardSimulation(0, OPTIONS, printed_sheet(Board(0.240, 0.168))), path)
    return path


@pytest.fixture(scope="module")
def cameras():
    """Those of the scene with the same seed."""
    return {camera.name: camera for camera in Simulation(0, OPTIONS).cameras}


@pytest.fixture(scope="module")
def plain_bag(bag):
    """One camera's stream, as `ros2 bag record` stores it: no cell, images in motion, and two separate tf trees."""
    frames = [as_published(frame) for frame in BoardBag(bag) if frame.camera == "wrist_a"]
    messages, stamp_ns = [encoding.tf_message(topics.TF_STATIC, 0, driver_links("wrist_a"))], 0
    for frame, following in zip(frames, [*frames[1:], frames[0]], strict=True):
        for pose in [frame.pose] * 4 + [interpolate(frame.pose, following.pose, 0.5)]:
            stamp_ns += TICK_NS
            messages.append(encoding.tf_message(topics.TF, stamp_ns, [("arm_base", "tool0", pose)]))
            messages += encoding.camera_messages(frame, stamp_ns)
    BagWriter(bag.with_name("plain")).append(messages)
    return bag.with_name("plain")


@pytest.fixture
def cell_file(tmp_path):
    (tmp_path / "cell.yaml").write_text(PANDA)
    return tmp_path / "cell.yaml"


def assert_on_target(cell, true):
    found = cell.cameras[true.name]
    distance, angle = separation(found.mount.parent_from_camera, true.true_parent_from_camera)
    assert distance < 0.0005
    assert np.degrees(angle) < 0.1
    assert found.calibrated
    colour = true.sensor.colour
    for distance in (0.3, 0.4, 0.5):
        reading = true.sensor.depth_correction.distort(np.full(colour.shape, distance, np.float32), colour)
        left_over = cell.depth_correction(true.name).apply(reading, colour) / distance - 1
        assert abs(left_over.mean()) < 0.001
        assert np.abs(left_over).max() < 0.003  # in a corner, which the board never reached


def test_a_cell_with_wrong_mounts_is_calibrated_in_place(bidcd, bag, cameras, cell_file):
    wrong = re.sub(r"rpy_deg: \[.*?\]", "rpy_deg: [90, 0, 180]", PANDA)
    cell_file.write_text(wrong)
    report = bidcd("calibrate", bag, "--config", cell_file, *SIZE).stdout
    cell = Cell.load(cell_file)
    for name, true in cameras.items():
        assert_on_target(cell, true)
        assert f"{name}_color_optical_frame (z forward, x right) in panda_link8" in report
        assert f"Residuals of {name}" in report
    assert re.search(r"Table: 0\.0\d° off level in panda_link0, and at z = -?0\.000\d m", report)
    assert re.findall("#.*", cell_file.read_text()) == re.findall("#.*", PANDA)
    assert cell_file.with_name("cell.yaml.1.bak").read_text() == wrong

    first = cell_file.read_text()
    calibrate(bag, cell_file, board_size=SIZE[1:])
    assert cell_file.read_text() == first  # the correction in the file has no part in the next


def test_a_plain_bag_and_no_cell_give_a_first_cell_file(bidcd, plain_bag, cameras, tmp_path):
    report = bidcd("calibrate", plain_bag, "--flange", "tool0", "-o", tmp_path / "new.yaml", *SIZE).stdout
    cell = Cell.load(tmp_path / "new.yaml")
    found = cell.cameras["wrist_a"]
    assert (cell.base_frame, found.mount.parent) == ("arm_base", "tool0")
    assert_on_target(cell, cameras["wrist_a"])
    assert "30 views (0 outliers)" in report
    zero = [term for term, value in zip(TERMS, cell.depth_correction("wrist_a").vector, strict=True) if value == 0]
    assert f"held at 0    {', '.join(zero)}, which these views cannot determine" in report

    link = np.array(re.findall(r"-?[\d.]+(?:e-\d+)?", report.split("wrist_a_link is at")[1])[:6], float)
    through_link = from_rpy(link[:3], np.radians(link[3:])) @ LINK_FROM_OPTICAL
    assert through_link == pytest.approx(found.mount.parent_from_camera, abs=1e-4)


def test_a_shrunken_print_writes_nothing_until_its_size_is_stated(bag, cell_file):
    with pytest.raises(BidcdError, match="about 240 × 168 mm"):
        calibrate(bag, cell_file)
    assert cell_file.read_text() == PANDA


def test_a_table_at_another_height_writes_nothing_unless_the_board_was_off_it(bag, cell_file):
    lowered = re.sub(r"  z: \[.*?\]", "  z: [-0.07, 0.10]", PANDA)
    cell_file.write_text(lowered)
    with pytest.raises(BidcdError, match="set workspace z to"):
        calibrate(bag, cell_file, board_size=SIZE[1:])
    assert cell_file.read_text() == lowered
    calibrate(bag, cell_file, board_size=SIZE[1:], off_table=True)
    assert Cell.load(cell_file).cameras["wrist_a"].calibrated


def test_the_board_is_written_by_itself(bidcd, tmp_path):
    bidcd("calibrate", "--board", tmp_path / "board.pdf")
    assert (tmp_path / "board.pdf").read_bytes().startswith(b"%PDF")
    assert "either" in bidcd("calibrate", tmp_path, "--board", tmp_path / "other.pdf", expect=1).stderr


def test_a_bag_that_does_not_fit_the_cell_says_why(plain_bag, tmp_path):
    with pytest.raises(BidcdError, match=r"--flange.*tool0"):
        calibrate(plain_bag, board_size=SIZE[1:])
    with pytest.raises(BidcdError, match="mounted on 'panda_link8', which tf"):
        BoardBag(plain_bag, default_cell())
    with pytest.raises(BidcdError, match="not a bag"):
        BoardBag(tmp_path)


def test_a_bag_from_another_camera_of_the_same_name_is_refused(bag, tmp_path):
    def with_serial(serial):
        return Cell.from_yaml(PANDA.replace("  wrist_a:\n", f"  wrist_a:\n    serial: {serial}\n"), "cell")

    frame = replace(next(iter(Bag(bag))), stamp_ns=0)
    tf = encoding.tf_message(topics.TF, 0, [("panda_link0", "panda_link8", np.eye(4))])
    messages = [encoding.cell_message(with_serial(111), 0), tf, *encoding.camera_messages(frame, 0)]
    BagWriter(tmp_path / "other").append(messages)
    with pytest.raises(BidcdError, match="serial 111"):
        BoardBag(tmp_path / "other", with_serial(222))
    with pytest.raises(BidcdError, match="is simulated"):
        BoardBag(bag, with_serial(222))
