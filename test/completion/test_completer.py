import subprocess
import sys

import numpy as np
import pytest
import torch
from known_scene import CAMERA, orbit, render

from bidcd.completion import Completer, Completion, Source
from bidcd.completion.merge import merge
from bidcd.completion.plane import dominant_plane
from bidcd.errors import BidcdError
from bidcd.learning.model_files import SHIPPED

(FRAME,) = orbit(1)


@pytest.fixture(scope="module")
def complete():
    return Completer()


@pytest.mark.parametrize("size", [(320, 240), (1001, 751), (1440, 1080)])
def test_holes_are_filled_phantoms_corrected_and_right_readings_kept(complete, size):
    camera = CAMERA.resized(*size)
    rgb, truth = render(FRAME.pose, camera)
    rows, columns = np.indices(truth.shape) * 320 / size[0]
    hole, phantom = np.hypot(rows - 200, columns - 60) < 15, np.hypot(rows - 190, columns - 270) < 2
    raw = np.where(hole, 0, truth + 0.1 * phantom).round(3).astype(np.float32)
    result = complete(rgb, raw, camera)
    assert result.depth.min() > 0
    assert np.all(result.source[hole] == Source.FILLED)
    assert np.all(result.source[phantom] == Source.CORRECTED)
    assert np.abs(result.depth - truth)[hole | phantom].mean() < 0.002
    measured = result.source == Source.MEASURED
    assert measured.mean() > 0.93
    assert np.array_equal(result.depth[measured], raw[measured])


def test_depth_in_any_usual_form_gives_the_same_result(complete):
    millimetres = np.rint(1000 * FRAME.depth).astype(np.uint16)
    millimetres[50:70, 50:70] = 0
    expected = complete(FRAME.rgb, millimetres, CAMERA).depth
    metres = millimetres / np.float32(1000)
    for hole in (0, np.nan, np.inf, -np.inf):
        depth = np.asfortranarray(np.where(millimetres > 0, metres, hole), np.float64)
        assert np.array_equal(complete(FRAME.rgb, depth, CAMERA.matrix.tolist()).depth, expected)


@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (33, 3)])
def test_tiny_images(complete, shape):
    result = complete(np.zeros((*shape, 3), np.uint8), np.full(shape, 0.5), CAMERA.matrix)
    np.testing.assert_allclose(result.depth, np.full(shape, 0.5), atol=0.02)


def test_nothing_is_invented_without_a_reading(complete):
    result = complete(FRAME.rgb, np.zeros_like(FRAME.depth), CAMERA)
    assert not result.depth.any()
    assert np.isnan(result.trusted(0)).all()


def test_readings_beyond_the_trained_range_are_kept(complete):
    far = np.full_like(FRAME.depth, 20)
    assert np.array_equal(complete(FRAME.rgb, far, CAMERA).depth, far)


def test_something_too_near_to_measure_is_not_passed_off_as_table(complete):
    rgb, depth = FRAME.rgb.copy(), FRAME.depth.copy()
    rgb[150:, 200:260], depth[150:, 180:260] = (30, 30, 35), 0
    result = complete(rgb, depth, CAMERA)
    assert np.isnan(result.trusted()[150:, 200:260]).mean() > 0.99


@pytest.mark.parametrize(
    ("rgb", "depth", "matrix", "message"),
    [
        (FRAME.rgb / 255, FRAME.depth, CAMERA.matrix, "uint8"),
        (FRAME.rgb, FRAME.depth[::2], CAMERA.matrix, "aligned to colour"),
        (FRAME.rgb, 1000 * FRAME.depth, CAMERA.matrix, "must be in metres"),
        (FRAME.rgb, FRAME.depth.astype(int), CAMERA.matrix, "not int64"),
        (FRAME.rgb, FRAME.depth, np.eye(4), "3×3"),
        (FRAME.rgb, FRAME.depth, np.zeros((3, 3)), "positive focal"),
    ],
)
def test_bad_input_is_named(complete, rgb, depth, matrix, message):
    with pytest.raises(BidcdError, match=message):
        complete(rgb, depth, matrix)


def test_bad_models_are_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes((SHIPPED["nlspn-fast"] / "model.onnx").read_bytes()[:1000])
    (tmp_path / "empty.onnx").touch()
    for model, message in {"cut.onnx": "damaged", "empty.onnx": "damaged", "absent": "does not exist"}.items():
        with pytest.raises(BidcdError, match=message):
            Completer(tmp_path / model)
    with pytest.raises(BidcdError, match="No weights ship"):
        Completer("nlspn-paper")


def test_serving_imports_neither_torch_nor_open3d():
    code = "import sys, bidcd.workflows.complete as w; w.Completer(); print({'torch', 'open3d'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_dominant_plane_ignores_what_stands_on_it():
    rows, columns = np.indices((90, 120))
    plane = 0.002 * columns - 0.003 * rows + 2.5
    inverse = plane.copy()
    inverse[20:70, 30:90] += 0.3
    inverse[::3, ::5] = 0
    image = torch.tensor(inverse, dtype=torch.float32)[None, None]
    np.testing.assert_allclose(dominant_plane(image, torch.tensor(460.0)).over(image)[0, 0], plane, rtol=1e-3)


def test_an_edge_follows_colour_and_leaves_no_floating_pixels():
    for edge in (5, 6):
        rgb, estimate = np.zeros((4, 12, 3), np.uint8), np.full((2, 6), 0.5, np.float32)
        rgb[:, edge:], estimate[:, 3:] = 200, 0.4
        raw, logits = np.zeros((4, 12), np.float32), np.zeros((2, 2, 6), np.float32)
        depth = merge(rgb, raw, rgb[::2, ::2], estimate, logits, 2.0).depth
        np.testing.assert_allclose(depth, np.where(rgb[..., 0], 0.4, 0.5))


def test_by_default_only_a_hopeless_reading_becomes_a_hole():
    source = np.array([[Source.MEASURED, Source.CORRECTED, Source.CORRECTED, Source.FILLED, Source.FILLED]], np.uint8)
    result = Completion(np.ones((1, 5), np.float32), np.array([[0.1, 0.1, 0.01, 0.4, 0.6]]), source)
    assert np.isfinite(result.trusted()).tolist() == [[True, True, False, False, True]]


def test_in_the_strict_output_invented_depth_needs_more_confidence_than_a_reading():
    source = np.array([[Source.MEASURED, Source.MEASURED, Source.FILLED, Source.CORRECTED]], np.uint8)
    result = Completion(np.ones((1, 4), np.float32), np.array([[0.4, 0.6, 0.9, 0.99]]), source)
    assert np.isfinite(result.trusted(0.98)).tolist() == [[False, True, False, True]]
    assert np.isfinite(result.trusted(0.3)).all()
