"""What gt, complete and adapt pass on from their input."""

import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from known_scene import CAMERA, cell_of, orbit, write_folder

from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.adapt import adapt_scene
from bidcd.workflows.complete import add_completion, complete_recording
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(2, CAMERA.resized(128, 96))
OTHERS = "scene_gt.json", "mask_visib/000000_000001.png", "notes/depth/000001.png", "depth/about.txt", "rgb/000009.png"
WARP = DepthCorrection(1.02, 0.01, (0.02, -0.01))

COPIERS = {
    "gt": lambda source, output: make_ground_truth(source, output.parent),
    "complete": complete_recording,
    "adapt": adapt_scene,
}


def kill_while_writing(target):
    program = (
        "import os, pathlib, sys; from bidcd.atomic import scratch_beside\n"
        "with scratch_beside(pathlib.Path(sys.argv[1])) as work: (work / 'half').touch(); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program, target])
    assert list(target.parent.glob(".partial-*"))


@pytest.fixture
def source(tmp_path):
    path = write_folder(FRAMES, tmp_path / "scene")
    for name in OTHERS:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(name)
    return path


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_has_the_inputs_other_files_and_keys_and_its_very_images(copier, source, tmp_path, fusion):
    (source / "rgb/000001.png").unlink()
    cv2.imwrite(str(source / "rgb/000001.jpg"), FRAMES[1].rgb)
    records = json.loads((source / "scene_camera.json").read_text())
    (source / "scene_camera.json").write_text(json.dumps({key: own | {"elev": 45} for key, own in records.items()}))
    SceneFolder(source).update_info(operator="Kim")

    scene = COPIERS[copier](source, tmp_path / "out" / "scene")
    for name in (*OTHERS, "rgb/000001.jpg"):
        assert (scene.path / name).read_bytes() == (source / name).read_bytes()
    assert (scene.records[1].values["elev"], scene.info.own_entries) == (45, {"operator": "Kim"})


@pytest.mark.parametrize("copier", COPIERS)
def test_what_a_killed_run_left_is_cleared_away_and_never_copied(copier, source, tmp_path, fusion):
    output = tmp_path / "out" / "scene"
    kill_while_writing(output)
    kill_while_writing(source / Layer.DEPTH_COMPLETED)
    COPIERS[copier](source, output)
    assert not list(output.parent.rglob(".partial-*"))


def test_completing_in_place_clears_up_and_keeps_the_users_files_in_its_folders(source):
    add_completion(source)
    (source / "depth_completed/about.txt").write_text("mine")
    kill_while_writing(source / Layer.DEPTH_COMPLETED)
    add_completion(source)
    assert (source / "depth_completed/about.txt").read_text() == "mine"
    assert not list(source.rglob(".partial-*"))


def test_an_output_inside_the_input_is_not_copied_into_itself(source, fusion):
    complete_recording(source, source / "results" / "completed")
    assert not (source / "results/completed/results").exists()


def test_depth_in_another_unit_is_converted(source, tmp_path, fusion):
    records = json.loads((source / "scene_camera.json").read_text())
    (source / "scene_camera.json").write_text(json.dumps({"0": records["0"] | {"depth_scale": 1.0}}))
    cv2.imwrite(str(source / "depth/000000.png"), np.rint(1000 * FRAMES[0].depth).astype(np.uint16))
    scene = make_ground_truth(source, tmp_path / "dataset")
    assert scene.records[0].mm_per_unit == 0.1
    np.testing.assert_allclose(scene.frame(0).depth, FRAMES[0].depth, atol=1e-6)


def test_a_fitted_correction_takes_the_place_of_the_cells_and_is_applied_once(source, tmp_path, fusion):
    SceneFolder(source).update_info(cell=cell_of(depth_correction=1.01))
    fusion.results = {"depth_corrections": {"wrist": WARP}}
    fused = make_ground_truth(source, tmp_path / "dataset")
    completed = complete_recording(fused.path, tmp_path / "completed")
    corrected = WARP.apply(FRAMES[0].depth, FRAMES[0].intrinsics)
    for frame in (fused.frame(0), completed.frame(0), next(iter(open_recording(completed.path)))):
        np.testing.assert_allclose(frame.reading, FRAMES[0].depth, atol=1e-6)
        np.testing.assert_allclose(frame.depth, corrected, atol=1e-6)
    assert np.median(completed.read(Layer.DEPTH_COMPLETED, 0) - corrected) == pytest.approx(0, abs=2e-4)


@pytest.mark.parametrize(
    "entry", [{"cell": cell_of(depth_correction=0.98)}, {"depth_corrections": {"wrist": DepthCorrection(0.98)}}]
)
def test_adapted_depth_needs_no_correction_and_gets_none(entry, tmp_path):
    source = write_folder([replace(frame, depth=frame.depth / 0.98) for frame in FRAMES], tmp_path / "scene")
    SceneFolder(source).update_info(**entry)
    for frame in FRAMES:
        SceneWriter(source).add_image(Layer.DEPTH_TRUE, frame.id, frame.depth)
    depth = next(iter(open_recording(adapt_scene(source, tmp_path / "adapted").path))).depth
    assert np.median((depth - FRAMES[0].depth)[depth > 0]) == pytest.approx(0, abs=0.001)


def test_a_scene_adapted_in_version_1_gets_no_correction_either(source):
    cell, adapted = cell_of(depth_correction=0.98).to_values(), {"model": "sim-d415", "seed": 0}
    (source / "scene.json").write_text(json.dumps({"version": 1, "cell": cell, "adapted": adapted}))
    SceneFolder(source).curate(decision="accepted")  # which saves it as version 2
    np.testing.assert_allclose(next(iter(open_recording(source))).depth, FRAMES[0].depth, atol=1e-6)
