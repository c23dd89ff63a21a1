"""Other people's boards, drawn by OpenCV and held up to a fixed camera."""

import re

import cv2
import numpy as np
import pytest

from bidcd.bags.writer import BagWriter
from bidcd.calibration.arm_link import find_arm_end
from bidcd.calibration.board_options import board_from_options
from bidcd.calibration.detection import detect_board
from bidcd.calibration.other_board import describe_other_board
from bidcd.calibration.pattern import Pattern
from bidcd.cli.commands.calibrate import calibrate
from bidcd.config.cell import SHIPPED_CELLS, Cell
from bidcd.errors import BidcdError
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transform_tree import TransformTree
from bidcd.geometry.transforms import from_rpy, invert, rigid, separation
from bidcd.messages import encoding, topics
from bidcd.sim.board import FLANGE_FROM_SHEET, holding_flange_poses

CAMERA = Intrinsics(640, 480, 560.0, 560.0, 322.0, 238.5)
STAND = from_rpy((0.9, 0.2, 0.8), (-2.5, 0.1, 1.7))
IN_FRONT = from_rpy((0.01, 0, 0.5), (0.4, -0.2, 0.3))
SQUARE, SQUARE_PX = 0.04, 80
OWN = {"squares": (7, 4), "square_size": 40, "marker_size": 30, "dictionary": "5x5_100", "legacy_pattern": True}


def dictionary(name):
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))


def draw(squares, name, ratio=0.75, is_legacy=False, first_id=0):
    ids = first_id + np.arange(squares[0] * squares[1] // 2)
    board = cv2.aruco.CharucoBoard(squares, 1.0, ratio, dictionary(name), ids)
    board.setLegacyPattern(is_legacy)
    return board.generateImage(tuple(SQUARE_PX * count for count in squares))


def photograph(picture, camera_from_middle=IN_FRONT):
    pitch, (height, width) = SQUARE / SQUARE_PX, picture.shape
    middle_from_picture = np.array(
        [[pitch, 0, pitch * (1 - width) / 2], [0, pitch, pitch * (1 - height) / 2], [0, 0, 1]]
    )
    homography = CAMERA.resized(1280, 960).matrix @ camera_from_middle[:3, [0, 1, 3]] @ middle_from_picture
    large = cv2.warpPerspective(picture, homography, (1280, 960), borderValue=255)
    grey = cv2.GaussianBlur(cv2.resize(large, (640, 480), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    normal = camera_from_middle[:3, 2]
    depth = (normal @ camera_from_middle[:3, 3]) / (CAMERA.rays @ normal)
    return Frame(0, np.dstack([grey] * 3), depth.astype(np.float32), CAMERA, np.eye(4), "stand")


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """No cell, and tf that does not reach the camera."""
    picture, messages = draw((7, 4), "DICT_5X5_100", is_legacy=True), []
    for stop, pose in enumerate(holding_flange_poses(STAND, 12, np.random.default_rng(0))):
        stamp_ns = 3 * 10**9 * (stop + 1)
        messages.append(encoding.tf_message(topics.TF, stamp_ns, [("panda_link0", "panda_link8", pose)]))
        messages += encoding.camera_messages(photograph(picture, invert(STAND) @ pose @ FLANGE_FROM_SHEET), stamp_ns)
    path = tmp_path_factory.mktemp("held") / "bag"
    BagWriter(path).append(messages)
    return path


@pytest.mark.parametrize("before", [None, (SHIPPED_CELLS / "panda.yaml").read_text().replace("wrist_a", "stand")])
def test_a_fixed_camera_is_mounted_on_the_base_without_being_told(bag, tmp_path, capsys, before):
    path = tmp_path / "cell.yaml"
    if before:
        path.write_text(before)
    calibrate(bag, output=path, **OWN)
    cell = Cell.load(path)
    camera = cell.cameras["stand"]
    assert (cell.base_frame, camera.mount.parent, camera.calibrated) == ("panda_link0", "panda_link0", True)
    distance, angle = separation(camera.mount.parent_from_camera, STAND)
    assert distance < 0.0005
    assert np.degrees(angle) < 0.05
    report = capsys.readouterr().out
    assert "the board rode on panda_link8" in report
    assert ("the cell had it on panda_link8" in report) == bool(before)


def test_a_bag_of_another_board_names_its_options_and_writes_nothing(bag, tmp_path):
    options = r"--squares 7 4 --square-size (39\.9|40\.\d) --marker-size (29|30)\.\d --dictionary DICT_5X5_50 --legacy"
    with pytest.raises(BidcdError, match=f"^Another board.*{options}"):
        calibrate(bag, output=tmp_path / "cell.yaml")
    assert not (tmp_path / "cell.yaml").exists()


@pytest.mark.parametrize(
    ("squares", "name", "ratio", "is_legacy", "first_id"),
    [
        ((7, 10), "DICT_4X4_50", 0.75, False, 0),
        ((10, 6), "DICT_4X4_50", 0.75, True, 0),
        ((4, 3), "DICT_APRILTAG_36H11", 0.5, False, 100),
        ((5, 5), "DICT_ARUCO_ORIGINAL", 0.8, False, 0),
    ],
)
def test_the_options_that_are_suggested_find_the_board(squares, name, ratio, is_legacy, first_id):
    frame = photograph(draw(squares, name, ratio, is_legacy, first_id))
    message = describe_other_board([frame], Pattern(), was_detected=False)
    assert f"--squares {squares[0]} {squares[1]} " in message
    assert ("--legacy-pattern" in message, f"--first-id {first_id}" in message) == (is_legacy, bool(first_id))
    square, marker, named = re.search(r"--square-size (\S+) --marker-size (\S+) --dictionary (\w+)", message).groups()
    assert (float(square), float(marker)) == pytest.approx((40, 40 * ratio), abs=1.2)
    board = board_from_options(squares, 40, float(marker), named, is_legacy=is_legacy, first_id=first_id)
    found = detect_board(frame, board).camera_from_board @ rigid(translation=board.centre)
    assert separation(found, IN_FRONT)[0] < 0.001


def test_a_partly_hidden_board_is_not_taken_for_another():
    picture = draw((10, 7), "DICT_4X4_50")
    picture[4 * SQUARE_PX :] = 255
    assert describe_other_board([photograph(picture)], Pattern(), was_detected=False) is None


@pytest.mark.parametrize(
    ("picture", "seen"),
    [
        (cv2.aruco.GridBoard((4, 3), 1.0, 0.5, dictionary("DICT_6X6_50")).generateImage((550, 400)), "12 markers"),
        (dictionary("DICT_ARUCO_ORIGINAL").generateImageMarker(582, 210), "marker 582 of DICT_ARUCO_ORIGINAL"),
        (np.kron(np.indices((6, 9)).sum(axis=0) % 2 * 255, np.ones((80, 80))).astype(np.uint8), "plain chessboard"),
    ],
)
def test_a_target_that_is_no_charuco_board_is_named(picture, seen):
    assert seen in describe_other_board([photograph(picture)] * 3, Pattern(), was_detected=False)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"square_size": None}, "give --square-size too"),
        ({"square_size": 0.04, "marker_size": 0.03}, "in millimetres, from 4"),
        ({"square_size": 30, "marker_size": 40}, "the marker is the smaller"),
        ({"squares": (2, 9)}, "at least 4 × 3"),
        ({"squares": (20, 20)}, "markers 0 to 199, but DICT_5X5_100"),
        ({"dictionary": "5x5"}, "Choose one of: DICT_4X4_50"),
        ({"board_size": (160, 280)}, "7 × 4 squares cannot measure"),
        ({"board_size": (28, 16)}, "7 × 4 squares cannot measure"),
    ],
)
def test_options_that_describe_no_board_are_refused(tmp_path, wrong, cause):
    with pytest.raises(BidcdError, match=cause):
        calibrate(tmp_path, **OWN | wrong)


def test_the_end_of_the_arm_is_the_last_joint_before_the_fingers():
    tree = TransformTree()

    def add_joints(*links):
        for parent, child in links:
            for step in range(2):
                tree.add(parent, child, rigid(translation=(step, 0, 0)), step)

    add_joints(("optical", "marker"), ("base", "elbow"), ("elbow", "wrist"), ("wrist", "left"), ("wrist", "right"))
    add_joints(("base", "turntable"))
    assert find_arm_end(tree, "base", ["optical"]) == "wrist"
    add_joints(("turntable", "second"), ("second", "third"))
    with pytest.raises(BidcdError, match=r"left, right, third.*--flange"):
        find_arm_end(tree, "base", ["optical"])
