import hashlib

import cv2
import numpy as np
import pypdfium2
import pytest

from bidcd.calibration.board import Board
from bidcd.calibration.detection import detect_board
from bidcd.calibration.printing import board_pdf, write_board
from bidcd.errors import BidcdError
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, separation, transform_points

PX_PER_MM = 10
CAMERA = Intrinsics(1280, 720, 921.0, 920.4, 641.3, 357.6)
CAMERA_FROM_BOARD = from_rpy((-0.1, -0.1, 0.38), (0.4, -0.2, 0.3))


@pytest.fixture(scope="module")
def page():
    (page,) = pypdfium2.PdfDocument(board_pdf())
    return page.render(scale=PX_PER_MM * 25.4 / 72, grayscale=True).to_numpy().squeeze().copy()


def photograph(page, depth_scale=1.0):
    """The PDF as a camera sees it, drawn three times too large and shrunk."""
    board_from_page = np.array([[1e-4, 0, -0.0147 + 5e-5], [0, 1e-4, -0.0175 + 5e-5], [0, 0, 1]])
    homography = CAMERA.resized(3840, 2160).matrix @ CAMERA_FROM_BOARD[:3, [0, 1, 3]] @ board_from_page
    large = cv2.warpPerspective(page, homography, (3840, 2160), borderValue=128)
    grey = cv2.GaussianBlur(cv2.resize(large, (1280, 720), interpolation=cv2.INTER_AREA), (0, 0), 0.6)
    normal = CAMERA_FROM_BOARD[:3, 2]
    depth = depth_scale * (normal @ CAMERA_FROM_BOARD[:3, 3]) / (CAMERA.rays @ normal)
    return Frame(0, np.dstack([grey] * 3), depth.astype(np.float32), CAMERA, np.eye(4))


def test_the_page_fits_a4_and_letter_within_a_printers_margins(page):
    assert np.all(np.divide(page.shape, PX_PER_MM) <= np.minimum((210, 297), (215.9, 279.4)) + 0.11)
    rows, columns = np.nonzero(page < 128)
    margins = rows.min(), columns.min(), page.shape[0] - rows.max(), page.shape[1] - columns.max()
    assert min(margins) > 6.4 * PX_PER_MM


def test_the_pattern_has_the_size_that_the_page_states(page):
    rows, columns = np.nonzero(cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((21, 21))) < 128)  # without the text
    assert np.ptp(columns) / PX_PER_MM == pytest.approx(250, abs=0.2)
    assert np.ptp(rows) / PX_PER_MM == pytest.approx(175, abs=0.2)
    assert "250.0 × 175.0 mm" in pypdfium2.PdfDocument(board_pdf())[0].get_textpage().get_text_bounded()


def test_boards_printed_by_earlier_releases_still_match():
    half_millimetres = np.rint(Board().ink * 2000).astype("<i4")
    assert hashlib.sha256(half_millimetres.tobytes()).hexdigest()[:12] == "831850245fde"


def test_a_photograph_of_the_page_gives_its_pose_and_the_depth_error(page):
    detection = detect_board(photograph(page, depth_scale=1.01), Board())
    found, true = (transform_points(pose, Board().centre) for pose in (detection.camera_from_board, CAMERA_FROM_BOARD))
    assert np.linalg.norm(found - true) < 0.00015  # half a pixel each way would be 0.3 mm
    assert np.degrees(separation(detection.camera_from_board, CAMERA_FROM_BOARD)[1]) < 0.03
    assert len(detection.depth) == 70
    assert np.median(detection.depth.readings / detection.depth.true_depth) == pytest.approx(1.01, abs=3e-4)


def test_a_half_covered_board_is_found_and_a_strip_of_it_is_not(page):
    covered = page.copy()
    covered[:, 1500:] = 128
    detection = detect_board(photograph(covered, depth_scale=0), Board())
    assert separation(detection.camera_from_board, CAMERA_FROM_BOARD)[0] < 0.0005
    assert len(detection.depth) == 0
    covered[:, 700:] = 128
    assert detect_board(photograph(covered), Board()) is None


@pytest.mark.parametrize("size_mm", [(175, 250), (25, 17.5), (0.25, 0.175), (25, 25), (np.nan, 175), (-250, -175)])
def test_a_size_that_no_print_has_is_refused(size_mm):
    with pytest.raises(BidcdError, match="width, then the height"):
        Board(*np.divide(size_mm, 1000))


def test_the_board_overwrites_only_itself(tmp_path):
    path = tmp_path / "board.pdf"
    write_board(path)
    write_board(path)
    path.write_text("a thesis")
    with pytest.raises(BidcdError, match="already exists"):
        write_board(path)
    assert path.read_text() == "a thesis"
