import numpy as np
import pytest

from bidcd.calibration.board import Board
from bidcd.calibration.cell_file import calibrated_values, pose_values, save_with_backup, with_values
from bidcd.calibration.depth_fit import DepthFit
from bidcd.calibration.result import Calibration, CameraCalibration
from bidcd.config.cell import Cell, Mount
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.transforms import from_rpy

MOUNT = from_rpy((0.01, -0.00002, 0.03), np.radians((1.5, -2, 90)))
CORRECTION = DepthCorrection(0.99, 0.02, (0.03, -0.01))
FOUND = CameraCalibration("hand", MOUNT, (0, 0), DepthFit(CORRECTION), [])
CALIBRATION = Calibration("base", {"left": FOUND, "right": FOUND}, Board(), "base", np.eye(4), 1, 0)

BEFORE = """\
# Zelle 3, Halle Süd
---
base_frame: 'base'
cameras:
    left:   # the new one
        serial: 012345678901
        mount:
            parent: "hand"
            xyz:
              - 0.010   # from CAD
              - 0
              - 0
            rpy_deg: [0, 0,   # roughly
                      90]

    # bent in May
    right: {calibrated: no, mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}}
    spare: {mount: {parent: hand, xyz: [0, 0, .10], rpy_deg: [0, 0, 0]}}
# the end"""

AFTER = """\
# Zelle 3, Halle Süd
---
base_frame: 'base'
cameras:
    left:   # the new one
        serial: 012345678901
        mount:
            parent: "hand"
            xyz:
              - 0.010   # from CAD
              - -2e-05
              - 0.03
            rpy_deg: [1.5, -2.0,   # roughly
                      90]
        depth_correction:
          scale: 0.99
          offset: 0.02
          tilt: [0.03, -0.01]
          curvature: [0.0, 0.0, 0.0]
        calibrated: true

    # bent in May
    right: {depth_correction: {scale: 0.99, offset: 0.02, tilt: [0.03, -0.01], curvature: [0.0, 0.0, 0.0]}, \
calibrated: true, mount: {parent: hand, xyz: [0.01, -2e-05, 0.03], rpy_deg: [1.5, -2.0, 90.0]}}
    spare: {mount: {parent: hand, xyz: [0, 0, .10], rpy_deg: [0, 0, 0]}}
# the end"""


def calibrated(content):
    return with_values(content, calibrated_values(Cell.from_yaml(content, "cell"), CALIBRATION), "cell")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_only_the_calibrated_values_change(encoding, newline):
    before, after = (text.replace("\n", newline).encode(encoding) for text in (BEFORE, AFTER))
    assert calibrated(before) == after
    assert calibrated(after) == after


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# to do",
        "{}",
        "version: 1",
        "cameras: {}\n",
        '{"version": 1, "cameras": {}}',
        "cameras:\n  left:\n    mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}\n",
        "cameras:\n  left: &same\n    mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}\n  right: *same\n",
        "cameras:\n  left:\n    mount: &m {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}\n  right:\n    mount: *m",
    ],
)
def test_blank_partial_and_aliased_files_take_both_cameras(text):
    cell = Cell.from_yaml(calibrated(text.encode()), "cell")
    assert cell.base_frame == "base"
    for name in ("left", "right"):
        assert cell.cameras[name].calibrated
        assert cell.cameras[name].mount.parent_from_camera == pytest.approx(MOUNT)
        assert cell.depth_correction(name) == CORRECTION


@pytest.mark.parametrize(
    "earlier", ["1.02", "{offset: 0.1}", "\n      scale: 1.02\n      tilt:\n      - 0\n      - 0.1"]
)
def test_an_earlier_correction_is_replaced_and_the_version_raised(earlier):
    mount = "mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}"
    text = f"version: 1\ncameras:\n  left:\n    depth_correction: {earlier}  # May\n    {mount}\n"
    text += f"  spare:\n    depth_correction: 1.03\n    {mount}\n"
    written = calibrated(text.encode())
    assert written.startswith(b"version: 2\n")
    assert b"# May" in written
    cell = Cell.from_yaml(written, "cell")
    assert (cell.depth_correction("left"), cell.depth_correction("spare")) == (CORRECTION, DepthCorrection(1.03))


def test_an_alias_never_marks_another_camera_as_calibrated():
    text = b"cameras:\n  left: &same\n    mount: {parent: hand, xyz: [0, 0, 0], rpy_deg: [0, 0, 0]}\n  spare: *same\n"
    with pytest.raises(BidcdError, match="aliases"):
        calibrated(text)


def test_a_mount_pitched_a_quarter_turn_survives_as_angles():
    pose = from_rpy((0, 0, 0), (0.3, np.pi / 2, -1.0))
    assert Mount(parent="hand", **pose_values(pose)).parent_from_camera == pytest.approx(pose, abs=2e-5)


def test_saving_keeps_every_earlier_file_and_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "cell.yaml"
    real.write_bytes(b"first")
    real.chmod(0o640)
    link.symlink_to(real)
    backups = [save_with_backup(link, content) for content in (b"second", b"third", b"third")]
    assert [backup and backup.read_bytes() for backup in backups] == [b"first", b"second", None]
    assert (link.is_symlink(), real.read_bytes(), real.stat().st_mode & 0o777) == (True, b"third", 0o640)


def test_a_tab_before_a_comment_stays():
    written = calibrated(b"version: 2\t# of the format\n")
    assert written.startswith(b"version: 2\t# of the format\n")
    assert all(camera.calibrated for camera in Cell.from_yaml(written, "cell").cameras.values())
