import json
import shutil

import cv2
import numpy as np
import pytest
from known_scene import CAMERA, WORKSPACE, write_folder
from part_scene import BASE_FROM_BUSHES, KNOWN, STEP_POSE, UNKNOWN, frames, write_cad, write_library

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.rasterising import rasterise
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, rigid, separation, transform_points
from bidcd.review.summary import summarise
from bidcd.scenes.bop_models import read_entries
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer, TruthSource
from bidcd.scenes.meshes import read_mesh
from bidcd.sim.shapes import box
from bidcd.workflows.complete import add_completion
from bidcd.workflows.groundtruth import make_ground_truth, remove_placements

FRAMES = frames()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    return write_folder(FRAMES, folder / "table"), write_library(folder / "cad")


@pytest.fixture(scope="module")
def scene(inputs):
    source, cad = inputs
    return make_ground_truth(source, cad.parent / "dataset", parts=cad, workspace=WORKSPACE)


@pytest.fixture
def copy(scene, tmp_path):
    return SceneFolder(shutil.copytree(scene.path.parent, tmp_path / "dataset") / scene.path.name)


def instance_of(scene, name):
    return [part.name for part in scene.placed_parts].index(name)


def true_view(frame, mesh):
    """The true depth of the solids, and which pixels show this one."""
    depth = Raycaster(Mesh.joined([KNOWN, UNKNOWN])).view(CAMERA, frame.pose).distance
    return depth, (depth > 0) & np.isclose(Raycaster(mesh).view(CAMERA, frame.pose).distance, depth)


def test_every_copy_is_placed_and_nothing_else(scene):
    assert sorted(part.name for part in scene.placed_parts) == ["bush.obj", "bush.obj", "step.STL"]
    step = scene.placed_parts[instance_of(scene, "step.STL")]
    true_centre = transform_points(STEP_POSE @ invert(step.pose), np.array(step.centre))
    assert np.linalg.norm(true_centre - step.centre) < 0.001
    assert np.degrees(separation(step.pose, STEP_POSE)[1]) < 1
    for pose in BASE_FROM_BUSHES:
        middle = transform_points(pose, np.array([0, 0, 0.0175]))
        assert min(np.linalg.norm(middle - part.centre) for part in scene.placed_parts) < 0.001


def test_truth_is_the_models_where_they_are_and_fused_elsewhere(scene):
    frame = FRAMES[3]
    source, ground_truth = scene.truth_source(frame.id), scene.read(Layer.DEPTH_GT, frame.id)
    depth, is_known = true_view(frame, KNOWN)
    is_cad = source == TruthSource.CAD
    assert np.sum(is_cad & is_known) > 0.96 * np.sum(is_cad | is_known)
    assert np.mean(np.abs(ground_truth - depth)[is_known] < 0.002) > 0.96
    _, is_unknown = true_view(frame, UNKNOWN)
    assert np.mean(source[is_unknown] == TruthSource.MEASURED) > 0.8
    assert np.median(np.abs(ground_truth - depth)[is_unknown]) < 0.001
    mesh, _ = read_mesh(scene.path / "mesh.ply")
    assert Raycaster(mesh).distances(KNOWN.vertices).max() < 0.0015


def test_bop_files_describe_one_scene(scene):
    poses, infos = (json.loads((scene.path / name).read_text()) for name in ("scene_gt.json", "scene_gt_info.json"))
    assert list(poses) == list(infos) == [str(frame.id) for frame in FRAMES]
    entries = read_entries(scene.path.parent / "models")
    assert [entry["name"] for entry in entries.values()] == ["absent.ply", "bush.obj", "bush_again.ply", "step.STL"]
    for frame in FRAMES[::3]:
        for instance, (pose, info) in enumerate(zip(poses[str(frame.id)], infos[str(frame.id)], strict=True)):
            model, _ = read_mesh(scene.path.parent / "models" / f"obj_{pose['obj_id']:06d}.ply")
            in_camera = model.moved(rigid(np.reshape(pose["cam_R_m2c"], (3, 3)), pose["cam_t_m2c"]))
            depth_mm, _ = rasterise(in_camera, CAMERA, np.eye(4))
            whole = cv2.imread(str(scene.path / f"mask/{frame.id:06d}_{instance:06d}.png"), cv2.IMREAD_GRAYSCALE) > 0
            visible = scene.visible_mask(frame.id, instance)
            assert np.sum(whole != (depth_mm > 0)) <= 2
            assert np.median(np.abs(1000 * scene.read(Layer.DEPTH_GT, frame.id) - depth_mm)[visible]) < 0.06
            rows, columns = np.nonzero(visible)
            assert info["bbox_visib"] == [columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)]
            assert info["px_count_all"] >= whole.sum() >= info["px_count_visib"] == visible.sum()


def test_residuals_tell_how_far_each_depth_is_off(copy):
    completed = add_completion(copy.path)
    residuals = completed.placed_parts[instance_of(completed, "step.STL")].residuals
    assert residuals["raw"].holes == pytest.approx(0.25, abs=0.04)
    assert residuals["fused"].holes < 0.01
    assert residuals["completed"].holes == 0
    assert 0 < residuals["raw"].mae_mm < 1.5
    assert f"fused {residuals['fused'].mae_mm:.1f} mm, completed" in summarise(completed)


def test_a_removed_placement_stays_removed(copy, inputs):
    source, cad = inputs
    with pytest.raises(BidcdError, match="no placed part 3"):
        remove_placements(copy, [3])
    step = instance_of(copy, "step.STL")
    was_step = copy.visible_mask(0, step)
    without = remove_placements(copy, [step])
    assert [part.name for part in without.placed_parts] == ["bush.obj", "bush.obj"]
    assert np.mean(np.isin(without.truth_source(0)[was_step], (TruthSource.MEASURED, TruthSource.INFERRED))) > 0.99
    assert len(list((without.path / "mask").iterdir())) == 2 * len(FRAMES)
    with pytest.raises(BidcdError, match="has changed since"):
        remove_placements(copy, [0])

    made = (without.path / "mesh.ply").stat().st_mtime_ns
    again = make_ground_truth(source, without.path.parent, parts=cad, workspace=WORKSPACE)
    assert (again.path / "mesh.ply").stat().st_mtime_ns == made
    plain = make_ground_truth(source, without.path.parent, workspace=WORKSPACE)
    assert plain.curation.removed_parts == without.curation.removed_parts != ()
    assert not {"mask", "mask_cad", "scene_gt.json", "kept"} & {path.name for path in plain.path.iterdir()}


def test_a_model_that_is_too_short_is_not_placed(inputs, tmp_path):
    """The cell names the folder here."""
    cad = write_cad(tmp_path / "cad" / "short.stl", box((0, 0, 0), (0.055, 0.06, 0.04))).parent
    cell = Cell.checked({"parts": str(cad)}, "test")
    scene = make_ground_truth(inputs[0], tmp_path / "dataset", cell=cell, workspace=WORKSPACE)
    assert not scene.placed_parts
    assert "short.stl at" in summarise(scene)
    assert json.loads((scene.path / "scene_gt.json").read_text())["0"] == []


def test_training_trusts_cad_pixels_that_no_view_measured(copy):
    pytest.importorskip("torch")
    from bidcd.completion.samples import _whole_sample

    cv2.imwrite(str(copy.path / "gt_support/000000.png"), np.zeros(CAMERA.shape, np.uint8))
    sample, is_cad = _whole_sample(copy, copy.frame(0)), copy.read(Layer.MASK_CAD, 0)
    np.testing.assert_array_equal(sample.is_inferred, (sample.truth > 0) & ~is_cad)
