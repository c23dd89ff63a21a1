import numpy as np
import pytest

from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.frame import Frame

CAMERA = Intrinsics(64, 36, 46.0, 46.0, 31.5, 17.5)
WARP = DepthCorrection(1.02, 0.03, (0.06, -0.02), (0.01, -0.02, 0.03))


@pytest.fixture
def reading():
    rng = np.random.default_rng(0)
    return (rng.uniform(0.3, 1.5, CAMERA.shape) * (rng.random(CAMERA.shape) > 0.2)).astype(np.float32)


def test_it_follows_its_formula_and_keeps_holes(reading):
    corrected = WARP.apply(reading, CAMERA)
    for row, column in np.argwhere(reading)[::37]:
        x, y = (column - 31.5) / 46, (row - 17.5) / 46
        shift = 0.03 + 0.06 * x - 0.02 * y + 0.01 * x * x - 0.02 * x * y + 0.03 * y * y
        assert 1 / corrected[row, column] == pytest.approx(1 / (1.02 * reading[row, column]) + shift, rel=1e-5)
    assert np.array_equal(corrected > 0, reading > 0)
    assert corrected.dtype == np.float32


def test_distorting_undoes_it(reading):
    assert np.allclose(WARP.distort(WARP.apply(reading, CAMERA), CAMERA), reading, atol=1e-6)


def test_two_corrections_make_one(reading):
    later = DepthCorrection(0.97, -0.01, (0.0, 0.04))
    in_turn = later.apply(WARP.apply(reading, CAMERA), CAMERA)
    assert np.allclose(WARP.then(later).apply(reading, CAMERA), in_turn, atol=1e-6)


def test_the_basis_is_the_same_model(reading):
    valid = reading > 0
    basis = DepthCorrection.basis(*CAMERA.rays[valid, :2].T, reading[valid])
    assert np.allclose(1 / reading[valid] + basis @ WARP.vector, 1 / WARP.apply(reading, CAMERA)[valid], atol=1e-5)


def test_a_reading_pushed_past_infinity_becomes_a_hole():
    assert not DepthCorrection(offset=-0.1).apply(np.full(CAMERA.shape, 12, np.float32), CAMERA).any()


def test_a_frame_is_never_corrected_twice(reading):
    frame = Frame(0, np.zeros((*CAMERA.shape, 3), np.uint8), reading, CAMERA)
    corrected = frame.corrected(DepthCorrection(1.05)).corrected(WARP)
    assert np.array_equal(corrected.depth, WARP.apply(reading, CAMERA))
    assert corrected.reading is reading
    exact = corrected.with_depth(2 * reading)
    assert exact.depth_correction == NO_CORRECTION
    assert exact.reading is exact.depth
