import numpy as np
import pytest
from fake_feeds import FakeFeeds
from franka_cell import calibrated, cell_with

from bidcd.capture import feeds as feeds_module
from bidcd.capture.live_checkup import check_live
from bidcd.config.cell import Cell
from bidcd.config.depth_terms import DepthTerms
from bidcd.geometry.aligned_depth import to_depth_imager_z
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.transforms import from_rpy
from bidcd.sim.d415 import COLOUR_FROM_DEPTH


def findings(monkeypatch, error=np.eye(4), scale=1.0, silent=(), warp=NO_CORRECTION, in_cell=NO_CORRECTION):  # noqa: B008
    """Of a cell whose cameras look at a bare table, from where their mounts and `error` put them."""
    monkeypatch.setattr(feeds_module, "SILENCE", 60)
    values = calibrated(cell_with(recording={"width": 160})).to_values()
    for camera in values["cameras"].values():
        camera["depth_correction"] = DepthTerms.of(in_cell)
    feeds = FakeFeeds(Cell.checked(values, "test"))

    def table(camera):
        pose = feeds.base_from_flange @ feeds.cell.cameras[camera].mount.parent_from_camera @ error
        depth = (-scale * pose[2, 3] / (feeds.intrinsics.rays @ pose[2, :3])).astype(np.float32)
        return to_depth_imager_z(warp.distort(depth, feeds.intrinsics), feeds.intrinsics, COLOUR_FROM_DEPTH)

    feeds.depth, feeds.silent = table, set(silent)
    for _ in range(3):
        feeds.poll()
    return list(check_live(feeds.sensors))


def failures(monkeypatch, **fault):
    return [f"{found.subject}: {found.text}" for found in findings(monkeypatch, **fault) if found.verdict == "FAIL"]


def test_a_sound_cell_passes(monkeypatch):
    assert failures(monkeypatch) == []


def test_the_table_is_judged_on_corrected_depth_with_the_colour_frames_z(monkeypatch):
    warp = DepthCorrection(0.98, 0.03, (0.1, -0.03), (0.01, 0, -0.01))
    assert "bidcd calibrate" in failures(monkeypatch, warp=warp)[0]
    tables = [found.text for found in findings(monkeypatch, warp=warp, in_cell=warp) if "table" in found.text]
    assert [text.replace("-", "") for text in tables] == ["table at z = 0.000 m, tilted 0.0°"] * 2


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"silent": ["wrist_b"]}, "wrist_b: Nothing has arrived on /camera/wrist_b/color/image_raw. Check its serial"),
        ({"silent": ["joints"]}, "Is the arm's driver running?"),
        ({"silent": ["tf"]}, "Is robot_state_publisher running?"),
        ({"error": from_rpy((0, 0, 0), (0.1, 0, 0))}, "tilted 5.7°"),
        ({"error": from_rpy((0, 0, 0.03), (0, 0, 0))}, "table at z = 0.030 m"),
        ({"scale": 3}, "disparity shift is not in force"),
        ({"scale": 0}, "Only 0% of the image has depth"),
    ],
)
def test_each_fault_comes_with_its_fix(monkeypatch, fault, message):
    assert message in failures(monkeypatch, **fault)[0]


def test_the_command_checks_the_install_and_a_cell(bidcd, tmp_path):
    report = bidcd("doctor", "--config", "fr3", "--no-live").stdout
    assert "wrist_a 0.27–0.81 m" in report
    assert "bidcd calibrate" in report
    assert "kernels run" in report
    (tmp_path / "cell.yaml").write_text("camera: {}")
    assert "unknown key 'camera'" in bidcd("doctor", "--config", tmp_path / "cell.yaml", expect=1).stdout
