"""Planted depth errors, found again from depth images of a plane."""

import numpy as np
import pytest

from bidcd.calibration.board import Board
from bidcd.calibration.board_depth import BoardDepth
from bidcd.calibration.depth_fit import fit_depth
from bidcd.calibration.detection import BoardDetection
from bidcd.config.viewpoints import aim_at
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.transforms import from_rpy, from_vector, invert, rigid

CAMERA = Intrinsics(320, 180, 230.0, 230.0, 159.5, 89.5)
PLANTED = DepthCorrection(0.985, 0.027, (0.066, -0.02), (0.012, -0.01, 0.008))
BASE_FROM_BOARD = from_rpy((0, 0, 0), (np.pi, 0, 0)) @ rigid(translation=-Board().centre)
POSE_ERROR = np.array([*np.radians([0.03, 0.03, 0.013]), 0.00005, 0.00005, 0.0001])


def plane_depth(camera_from_board):
    normal = camera_from_board[:3, 2]
    return (normal @ camera_from_board[:3, 3] / (CAMERA.rays @ normal)).astype(np.float32)


def see(base_from_camera, rng, spoil=lambda reading: reading):
    true = invert(base_from_camera) @ BASE_FROM_BOARD
    reading = PLANTED.distort(plane_depth(true), CAMERA) + rng.normal(0, 0.0005, CAMERA.shape)
    seen = from_vector(rng.normal(0, POSE_ERROR)) @ true
    depth = BoardDepth.measure(spoil(reading), CAMERA, seen, Board().corners)
    return BoardDetection("camera", 0, np.eye(4), seen, np.diag(POSE_ERROR**2), 0.2, depth)


def tour(rng, distances=(0.3, 0.5), aside=0.1):
    """30 poses from all sides, aimed up to `aside` from the board's middle."""
    poses = []
    for _ in range(30):
        target = np.append(rng.uniform(-aside, aside, 2), 0)
        distance, elevation, azimuth, roll = rng.uniform((distances[0], 0.8, -3, -3), (distances[1], 1.4, 3, 3))
        poses.append(aim_at(target, distance, elevation, azimuth) @ from_rpy((0, 0, 0), (0, 0, roll)))
    return poses


def errors_mm(correction, depth):
    return 1000 * np.abs(correction.apply(PLANTED.distort(depth, CAMERA), CAMERA) - depth)


def worst_mm(correction):
    """Anywhere in the image, from 0.3 to 0.5 m."""
    return max(errors_mm(correction, np.full(CAMERA.shape, z, np.float32)).max() for z in (0.3, 0.4, 0.5))


def test_a_full_tour_gives_every_term():
    rng = np.random.default_rng(0)
    fit = fit_depth([see(pose, rng) for pose in tour(rng)])
    assert fit.unobservable == ()
    assert fit.correction.vector == pytest.approx(PLANTED.vector, abs=0.003)
    assert worst_mm(fit.correction) < 0.4


def test_a_hand_over_the_board_and_views_with_wrong_depth_have_no_pull():
    def hand(reading):
        reading[:, 130:170] = 0.28
        return reading

    rng = np.random.default_rng(1)
    spoils = [hand] * 10 + [lambda reading: reading + 0.01] * 4 + [np.zeros_like] * 2 + [np.copy] * 14
    fit = fit_depth([see(pose, rng, spoil) for pose, spoil in zip(tour(rng), spoils, strict=True)])
    assert worst_mm(fit.correction) < 0.5


def test_a_board_that_stays_small_and_central_leaves_the_curvature_at_zero():
    rng = np.random.default_rng(2)
    fit = fit_depth([see(pose, rng) for pose in tour(rng, distances=(0.6, 0.9), aside=0)])
    assert fit.unobservable == ("curvature_xx", "curvature_xy", "curvature_yy")
    assert fit.correction.curvature == (0, 0, 0)
    assert fit.correction.tilt == pytest.approx(PLANTED.tilt, abs=0.005)


def test_a_fixed_camera_cannot_tell_offset_from_scale_however_often_it_looks():
    rng, pose = np.random.default_rng(3), aim_at(np.zeros(3), 0.6, 1.2, 2.0)
    detection = see(pose, rng)
    once, often = (fit_depth([detection] * count, has_one_view=True) for count in (1, 30))
    assert often.unobservable == once.unobservable
    assert often.correction.vector == pytest.approx(once.correction.vector, abs=1e-6)
    assert "offset" in often.unobservable
    assert often.correction.offset == 0
    table = plane_depth(invert(pose) @ BASE_FROM_BOARD)
    assert errors_mm(often.correction, table)[45:135, 80:240].max() < 1.5
    assert errors_mm(DepthCorrection(), table)[45:135, 80:240].max() > 8
