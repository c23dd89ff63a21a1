import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from known_scene import CAMERA, orbit, render, write_bag, write_folder

from bidcd.adaptation import Adapter
from bidcd.adaptation.evaluation import ADAPTED, REAL, UNCHANGED, AdaptationCase, AdaptationEvaluation, GrossErrors
from bidcd.completion import Completer
from bidcd.errors import BidcdError
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.adapt import adapt_scene

FRAMES = orbit(2)


@pytest.fixture(scope="module")
def adapt():
    return Adapter()


@pytest.mark.parametrize("size", [(320, 240), (1001, 751)])
def test_holes_are_zeros_and_the_rest_stays_within_millimetres(adapt, size):
    camera = CAMERA.resized(*size)
    rgb, exact = render(FRAMES[0].pose, camera)
    exact[100:110, 200:210] = 0
    fake = adapt(rgb, exact, camera.matrix)
    assert (fake.shape, fake.dtype) == (exact.shape, np.float32)
    assert 0.03 < np.mean(fake == 0) < 0.4
    assert not fake[100:110, 200:210].any()
    assert 0 < np.median(np.abs(fake - exact)[fake > 0]) < 0.001


def test_a_seed_is_one_repeatable_draw(adapt):
    first, again, other = (adapt(FRAMES[0].rgb, FRAMES[0].depth, CAMERA, seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.any((first == 0) != (other == 0))


def test_depth_comes_in_whole_millimetres_with_gross_errors_only_near_things(adapt):
    rgb, exact = render(FRAMES[0].pose, CAMERA.resized(640, 480))
    is_ball = exact != render(FRAMES[0].pose, CAMERA.resized(640, 480), balls=())[1]
    is_near_ball = cv2.dilate(is_ball.view(np.uint8), np.ones((41, 41))) > 0
    fake = adapt(rgb, exact, CAMERA.resized(640, 480))
    np.testing.assert_allclose(fake, fake.round(3), atol=1e-6)
    is_gross = (fake > 0) & (np.abs(fake - exact) > 0.005)
    assert is_gross[is_near_ball].mean() > 0.002 > is_gross[~is_near_ball].mean()


def ramp(near, far):
    """A grey slope, from `far` at the top of the image to `near` at its bottom."""
    depth = 1 / np.linspace(1 / far, 1 / near, 240, dtype=np.float32)[:, None].repeat(320, axis=1)
    return np.full((240, 320, 3), 120, np.uint8), depth


def test_no_reading_lies_outside_the_cameras_range(adapt):
    for camera, near, far in (adapt, 0.27, 0.81), (Adapter(depth_range=(0.4, 0.6)), 0.4, 0.6):
        fake = camera(*ramp(0.25, 1.5), CAMERA)
        assert (fake[fake > 0].min(), fake.max()) == pytest.approx((near, far), abs=0.012)


def test_a_distant_scene_gets_a_range_that_suits_it(adapt):
    rgb, depth = ramp(1.0, 1.4)
    assert np.mean(np.abs(adapt(rgb, depth, CAMERA) - depth) < 0.03) > 0.8


def test_the_blind_band_follows_the_depth(adapt):
    rgb, depth = ramp(0.3, 0.7)
    widths = np.argmax(adapt(rgb, depth, CAMERA) > 0, axis=1)
    beyond_the_right_imager = CAMERA.fx * (0.07 / depth[:, 0] + 0.015)
    assert np.median(np.abs(widths - beyond_the_right_imager)) < 1.5


@pytest.mark.parametrize("limits", [(0.8, 0.3), (270, 810), (0, 1), (np.nan, 1)])
def test_a_range_that_is_none_is_refused(limits):
    with pytest.raises(BidcdError, match="in metres"):
        Adapter(depth_range=limits)


def test_a_block_casts_its_shadow_to_the_left(adapt):
    rgb, depth = np.full((240, 320, 3), 120, np.uint8), np.full((240, 320), 0.45, np.float32)
    rgb[80:160, 160:240], depth[80:160, 160:240] = 170, 0.38
    holes = adapt(rgb, depth, np.diag([460, 460, 1]))[90:150] == 0
    assert holes[:, 152:160].mean() > 0.7 > 0.3 > holes[:, 244:252].mean()
    assert holes[:, 175:225].mean() < 0.2


@pytest.mark.parametrize("shape", [(1, 1), (3, 40)])
def test_tiny_and_empty_images(adapt, shape):
    assert not adapt(np.zeros((*shape, 3), np.uint8), np.zeros(shape), CAMERA.matrix).any()


def test_a_bop_scene_keeps_its_unit_its_annotations_and_its_exact_depth(bidcd, tmp_path):
    source = write_folder(FRAMES, tmp_path / "bop")
    (source / "scene.json").unlink()
    records = json.loads((source / "scene_camera.json").read_text())
    (source / "scene_camera.json").write_text(json.dumps({k: v | {"depth_scale": 1.0} for k, v in records.items()}))
    for frame in FRAMES:
        cv2.imwrite(str(source / f"depth/{frame.id:06d}.png"), np.rint(1000 * frame.depth).astype(np.uint16))
    (source / "scene_gt.json").write_text('{"0": [{"obj_id": 5}]}')
    shutil.copytree(source / "rgb", source / "mask_visib")
    before = {path.relative_to(source): path.read_bytes() for path in source.rglob("*.*")}

    assert "simulated" in bidcd("adapt", source, "-o", tmp_path / "out").stdout
    for name, content in before.items():
        assert (source / name).read_bytes() == content
        assert (tmp_path / "out" / str(name).replace("depth/", "depth_true/")).read_bytes() == content
    for frame, exact in zip(SceneFolder(tmp_path / "out"), FRAMES, strict=True):
        assert (frame.depth == 0).any()
        assert np.median(np.abs(frame.depth - exact.depth)) <= 0.0011

    table = bidcd("evaluate", tmp_path / "out", "--model", "sim-d415", "-o", tmp_path / "pictures").stdout
    # The same seed draws the same depth, which is here the "real" one, in whole millimetres.
    assert [float(line.split()[1]) <= 0.5 for line in table.splitlines() if line.startswith(ADAPTED)] == [True]
    assert len(list((tmp_path / "pictures").iterdir())) == 2


def test_adapting_again_starts_from_the_exact_depth(tmp_path):
    once = adapt_scene(write_folder(FRAMES[:1], tmp_path / "scene"), tmp_path / "once", seed=3)
    twice = adapt_scene(once.path, tmp_path / "twice", seed=3)
    assert np.array_equal(once.read(Layer.DEPTH, 0), twice.read(Layer.DEPTH, 0))


def test_nothing_is_overwritten(tmp_path):
    source = write_folder(FRAMES[:1], tmp_path / "scene")
    for output, message in ((source, "outside"), (source / "inner", "outside"), (tmp_path, "already exists")):
        with pytest.raises(BidcdError, match=message):
            adapt_scene(source, output)
    with pytest.raises(BidcdError, match="without exact depth"):
        adapt_scene(write_bag(FRAMES, tmp_path / "bag"), tmp_path / "out")


def test_a_model_of_the_other_kind_is_named():
    with pytest.raises(BidcdError, match="holds a nlspn-fast model"):
        Adapter("nlspn-fast")
    with pytest.raises(BidcdError, match="holds a mixture model"):
        Completer("sim-d415")


def test_a_cut_model_of_release_0_5_draws_what_it_drew_then():
    stored = Path(__file__).parents[1] / "storage" / "version_2"
    camera = CAMERA.resized(48, 36)
    fake = Adapter(stored / "cut.onnx")(*render(FRAMES[0].pose, camera), camera, seed=1)
    assert np.mean(np.abs(fake - np.load(stored / "cut-depth.npy")) < 1e-4) > 0.995


def test_adapting_imports_neither_torch_nor_open3d():
    code = "import sys, bidcd.workflows.adapt as w; w.Adapter(); print({'torch', 'open3d'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_scores_by_hand():
    exact, is_part = np.full((40, 100), 0.5, np.float32), np.zeros((40, 100), bool)
    is_part[:20, :20] = is_part[:20, 30:50] = is_part[:20, 60:80] = True
    exact[is_part] = 0.48
    real, fake = exact + np.float32(0.001), exact.copy()
    real[30:32, :2] = 0
    fake[:20, :20], fake[:20, 30:50] = 0, 0.5  # one object becomes a hole, and another the table
    evaluation = AdaptationEvaluation()
    evaluation.add(
        AdaptationCase(
            np.zeros((40, 100, 3), np.uint8), {REAL: real, UNCHANGED: exact, ADAPTED: fake}, exact > 0, is_part
        )
    )
    tallies = evaluation.tallies
    assert [tallies[name].e_med_mm for name in (REAL, UNCHANGED, ADAPTED)] == pytest.approx([0, 1, 1])
    assert [(tally.erased, tally.objects) for tally in tallies.values()] == [(0, 3), (0, 3), (2, 3)]
    assert tallies[ADAPTED].hole_share("parts") == pytest.approx(1 / 3)
    assert tallies[ADAPTED].holes["all"].tolist() == [0, 0, 400, 0, 0]
    assert tallies[REAL].holes["table"].tolist() == [4, 0, 0, 0, 0]
    assert (tallies[REAL].gross["parts"].share, tallies[ADAPTED].gross["parts"].share) == (0, 0.5)


def test_gross_errors_by_hand():
    truth = np.full(6, 0.5, np.float32)
    real = np.array([0.5, 0.5, 0.53, 0.5, 0, 0.5], np.float32)
    fake = np.array([0, 0.505, 0.507, 0.485, 0.6, 0.5], np.float32)
    gross = GrossErrors.of(fake, real, truth)
    assert (gross.share, gross.by_size.tolist(), gross.too_far) == (0.6, [1, 1, 0, 1], 2)
    assert (gross.shared, gross.comparable) == (1, 2)
