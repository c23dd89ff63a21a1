import json
from dataclasses import replace

import numpy as np
import pytest
from known_scene import (
    BALLS,
    CAMERA,
    WORKSPACE,
    cell_of,
    orbit,
    render,
    reposed,
    write_bag,
    write_folder,
)

from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy, invert, rigid, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.meshes import read_mesh
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(10)


def ground_truth(frames, tmp_path, **options):
    return make_ground_truth(write_folder(frames, tmp_path / "scene"), tmp_path / "dataset", **options)


def share_right(scene, frame):
    truth = render(frame.pose)[1]
    inside = WORKSPACE.contains(transform_points(frame.pose, CAMERA.unproject(truth)))
    return np.mean(np.abs(scene.read(Layer.DEPTH_GT, frame.id) - truth)[inside] < 0.002)


def test_a_bag_becomes_a_whole_scene_folder(bidcd, tmp_path):
    holed = replace(FRAMES[0], depth=FRAMES[0].depth.copy())
    holed.depth[100:150, 60:110] = 0
    bag = write_bag([holed, *FRAMES[1:]], tmp_path / "<b>é & co")
    assert "inferred" in bidcd("gt", bag, "-o", tmp_path / "dataset").stdout
    (path,) = (tmp_path / "dataset").iterdir()
    scene = SceneFolder(path)
    assert path.name == bag.name
    assert share_right(scene, holed) > 0.97
    np.testing.assert_allclose(scene.read(Layer.DEPTH, 0), holed.depth, atol=1e-6)
    np.testing.assert_allclose(scene.records[0].kinematic_base_from_camera, holed.pose, atol=1e-9)
    assert np.median(scene.read(Layer.GT_SUPPORT, 0)[100:150, 60:110]) >= 6
    assert not scene.read(Layer.DEPTH_GT, 0)[~scene.read(Layer.MASK_WORKSPACE, 0)].any()
    mesh, colours = read_mesh(path / "mesh.ply")
    assert mesh.vertices[:, 2].max() == pytest.approx(0.07, abs=0.002)
    np.testing.assert_allclose(np.median(colours, axis=0), (150, 140, 120), atol=10)
    report = (path / "report.html").read_text()
    assert "&lt;b&gt;é &amp; co" in report
    assert all(title in report for title in ("Colour", "Raw", "Cleaned", "Ground truth"))


def test_up_may_be_any_direction_and_the_table_anywhere(tmp_path):
    tilted = from_rpy((2, -1, -0.7), (2.0, 0.6, 0.3))
    scene = ground_truth(reposed(FRAMES, lambda pose: tilted @ pose), tmp_path)
    assert scene.workspace.contains(transform_points(tilted, np.array(BALLS[0][0])))
    assert share_right(scene, FRAMES[4]) > 0.97


def test_four_fixed_cameras_are_enough(tmp_path):
    fixed = [replace(frame, camera=f"corner_{frame.id}") for frame in FRAMES[:4]]
    scene = ground_truth(fixed, tmp_path)
    assert share_right(scene, fixed[1]) > 0.96
    assert scene.info.method == "paper (fewer than 12 frames)"


def test_a_cells_depth_correction_is_applied(tmp_path):
    long = [replace(frame, depth=frame.depth * np.float32(1.02)) for frame in FRAMES]
    cell = cell_of(depth_correction=1 / 1.02)
    scene = make_ground_truth(write_bag(long, tmp_path / "bag"), tmp_path / "dataset", cell=cell)
    assert share_right(scene, FRAMES[2]) > 0.97


def test_strict_keeps_less_than_lenient(tmp_path):
    labelled = [
        np.count_nonzero(ground_truth(FRAMES, tmp_path / preset, preset=preset).read(Layer.DEPTH_GT, 0))
        for preset in ("strict", "lenient")
    ]
    assert 0.7 * labelled[1] < labelled[0] < labelled[1]


@pytest.mark.parametrize("reading", [0.12, 0.0], ids=["measured", "too near to measure"])
def test_fingers_get_no_ground_truth(tmp_path, reading):
    finger = np.s_[170:, 140:170]
    frames = [replace(frame, rgb=frame.rgb.copy(), depth=frame.depth.copy()) for frame in FRAMES]
    for frame in frames:
        frame.rgb[finger], frame.depth[finger] = 40, reading
        frame.depth[:, :30] = 0  # a stereo camera's blind band, which does get ground truth
    scene = ground_truth(frames, tmp_path, workspace=WORKSPACE)
    assert not any(scene.read(Layer.DEPTH_GT, frame.id)[finger].any() for frame in frames)
    assert np.mean(scene.read(Layer.DEPTH_GT, 0)[80:160, :30] > 0) > 0.9
    assert read_mesh(scene.path / "mesh.ply")[0].vertices[:, 2].max() < 0.075


@pytest.mark.parametrize("measured", [True, False])
def test_something_passing_through_one_view_gets_no_ground_truth(tmp_path, measured):
    rgb, depth = render(FRAMES[3].pose, balls=(*BALLS, ((-0.02, -0.05, 0.09), 0.03)))
    hand = depth < render(FRAMES[3].pose)[1]
    rgb[hand], depth[hand] = (230, 120, 60), depth[hand] * measured
    scene = ground_truth([*FRAMES[:3], replace(FRAMES[3], rgb=rgb, depth=depth), *FRAMES[4:]], tmp_path)
    assert np.mean(scene.read(Layer.DEPTH_GT, 3)[hand] > 0) < 0.01
    assert min(share_right(scene, frame) for frame in FRAMES[4:]) > 0.97


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (reposed(FRAMES, invert), {}, "direction"),
        (reposed(FRAMES, lambda pose: rigid(pose[:3, :3], pose[:3, 3] / 1000)), {}, "unit"),
        (reposed(FRAMES, lambda pose: rigid(pose[:3, :3], pose[:3, 3] * 1000)), {}, "unit"),
        ([replace(frame, depth=frame.depth / 10) for frame in FRAMES], {}, "depth unit"),
        ([replace(frame, depth=0 * frame.depth) for frame in FRAMES], {}, "No frame has depth"),
        ([replace(frame, base_from_camera=None) for frame in FRAMES], {}, "no camera pose"),
        (FRAMES, {"workspace": Workspace((3, 3.2), (3, 3.2), (3, 3.2))}, "workspace"),
    ],
)
def test_a_failed_fusion_names_the_cause_and_leaves_nothing(tmp_path, frames, options, cause):
    with pytest.raises(BidcdError, match=cause):
        ground_truth(frames, tmp_path, **options)
    assert not list((tmp_path / "dataset").glob("*"))


def test_nothing_of_the_users_is_overwritten(bidcd, tmp_path):
    source = write_folder(FRAMES[:3], tmp_path / "scene")
    assert "its own input" in bidcd("gt", source, "-o", tmp_path, expect=1).stderr
    result = make_ground_truth(source, tmp_path / "dataset").path
    (result / "notes.txt").write_text("mine")
    make_ground_truth(source, tmp_path / "dataset", preset="strict")
    assert (result / "notes.txt").read_text() == "mine"
    assert json.loads((result / "scene.json").read_text())["preset"] == "strict"
    with pytest.raises(BidcdError, match="already exists"):
        make_ground_truth(write_folder(FRAMES[3:6], tmp_path / "other" / "scene"), tmp_path / "dataset")
