import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from known_scene import orbit, render, write_bag, write_folder

from bidcd.completion import Completion, Source
from bidcd.completion.evaluation import COMPLETED, RAW, RAW_MEASURED, CompletionCase, CompletionEvaluation
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.complete import add_completion, complete_recording

WHOLE = orbit(2)
HOLE = np.s_[190:215, 40:70]


def holed(frame):
    depth = frame.depth.copy()
    depth[HOLE] = 0
    return replace(frame, depth=depth)


FRAMES = [holed(frame) for frame in WHOLE]


def test_a_bag_becomes_a_scene_with_dense_depth_that_evaluate_scores(bidcd, tmp_path):
    write_bag(FRAMES, tmp_path / "bag")
    bidcd("complete", tmp_path / "bag", "-o", tmp_path / "out")
    scene = SceneFolder(tmp_path / "out")
    for frame in WHOLE:
        assert np.abs(scene.read(Layer.DEPTH_COMPLETED, frame.id) - frame.depth)[HOLE].mean() < 0.002
        assert np.median(scene.read(Layer.CONFIDENCE, frame.id)) > 230
        assert not scene.frame(frame.id).depth[HOLE].any()
        SceneWriter(scene.path).add_image(Layer.DEPTH_GT, frame.id, render(frame.pose)[1])
        SceneWriter(scene.path).add_image(Layer.MASK_PARTS, frame.id, frame.depth < 0.35)
    table = bidcd("evaluate", tmp_path, "-o", tmp_path / "pictures", "--every", 2, expect=1).stderr
    assert "bag has no ground truth" in table
    table = bidcd("evaluate", scene.path, "-o", tmp_path / "pictures").stdout
    assert all(word in table for word in ("RMSE", "holes", "parts", "raw", "plain filling", "completed"))
    assert sorted(path.name for path in (tmp_path / "pictures").iterdir()) == ["out_000000.png", "out_000001.png"]


def test_an_earlier_result_is_not_overwritten(tmp_path):
    source = write_folder(FRAMES, tmp_path / "scene")
    complete_recording(source, tmp_path / "out")
    with pytest.raises(BidcdError, match="already exists"):
        complete_recording(source, tmp_path / "out")


def test_in_place_keeps_the_scenes_own_unit_and_can_be_repeated(tmp_path):
    write_folder(FRAMES[:1], tmp_path)
    records = json.loads((tmp_path / "scene_camera.json").read_text())
    (tmp_path / "scene_camera.json").write_text(json.dumps({"0": records["0"] | {"depth_scale": 1.0}}))
    cv2.imwrite(str(tmp_path / "depth/000000.png"), np.rint(1000 * FRAMES[0].depth).astype(np.uint16))
    for _ in range(2):
        completed = complete_recording(tmp_path, tmp_path).read(Layer.DEPTH_COMPLETED, 0)
        assert np.median(np.abs(completed - WHOLE[0].depth)) < 1e-5
    assert not list(tmp_path.glob(".*"))


def test_the_cameras_depth_correction_is_applied(tmp_path):
    mount = {"parent": "flange", "xyz": [0, 0, 0], "rpy_deg": [0, 0, 0]}
    cell = Cell.checked({"cameras": {"wrist": {"mount": mount, "depth_correction": 1.02}}}, "test")
    scene = add_completion(write_folder(WHOLE[:1], tmp_path), cell=cell)
    assert np.median(scene.read(Layer.DEPTH_COMPLETED, 0) / WHOLE[0].depth) == pytest.approx(1.02, abs=3e-4)


def test_scores_by_hand():
    truth, raw, depth = np.float32([[[0.4, 0.4, 0.4, 0]], [[0.4, 0, 0.45, 0.3]], [[0.4, 0.41, 0.402, 0.3]]])
    source = np.uint8([[Source.MEASURED, Source.FILLED, Source.CORRECTED, Source.MEASURED]])
    completion = Completion(depth, np.ones_like(depth), source)
    evaluation = CompletionEvaluation()
    evaluation.add(
        CompletionCase(np.zeros((1, 4, 3), np.uint8), raw, truth, np.array([[0, 0, 1, 1]], bool), completion, raw)
    )
    expected = {
        (RAW, "all"): 150,
        (RAW_MEASURED, "all"): 25,
        (COMPLETED, "all"): 4,
        (COMPLETED, "holes"): 10,
        (COMPLETED, "parts"): 2,
        (COMPLETED, "background"): 5,
    }
    assert {key: evaluation.scores[key].mae_mm for key in expected} == pytest.approx(expected, abs=1e-3)
    assert evaluation.too_far == 0.5
