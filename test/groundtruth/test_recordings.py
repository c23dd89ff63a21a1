"""Recordings that were made apart from this code."""

import numpy as np
import pytest
from known_scene import write_bag, write_folder
from real_checks import disagreement_mm, recovery, without_patches

from bidcd.geometry.workspace import Workspace
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import score_layers
from bidcd.workflows.groundtruth import make_ground_truth


def test_ray_traced_metal_parts_come_out_right(test_data, tmp_path):
    workspace = Workspace((0.3, 0.7), (-0.2, 0.2), (-0.02, 0.15))
    scene = make_ground_truth(test_data / "metal-synthetic", tmp_path, workspace=workspace)
    scores = score_layers(scene, [Layer.DEPTH_GT], workspace, scene.ids[::5])[Layer.DEPTH_GT]
    assert scores["all"].within_2mm >= 0.97
    assert scores["parts"].within_2mm >= 0.87
    assert scores["parts"].mae_mm <= 1.4
    assert (scene.verdict, scene.rejected_ids) == ("passed", set())
    assert scores["all"].holes < 0.01
    assert scene.quality.inner_holes < 0.01


def test_depth_cut_from_a_real_wrist_camera_comes_back(test_data, tmp_path):
    frames, removed = without_patches(list(SceneFolder(test_data / "wrist-d435i")))
    share, error_mm = recovery(make_ground_truth(write_bag(frames, tmp_path / "bag"), tmp_path / "out"), removed)
    assert share >= 0.8
    assert error_mm <= 2


@pytest.mark.parametrize("write", [write_folder, write_bag])
def test_a_real_tote_with_poor_kinematics_and_a_gripper(test_data, tmp_path, write):
    original = list(SceneFolder(test_data / "tote-f200"))
    frames, removed = without_patches(original)
    scene = make_ground_truth(write(frames, tmp_path / "tote"), tmp_path / "out")
    assert disagreement_mm(original) > 19
    assert disagreement_mm(list(scene)) < 5
    assert recovery(scene, removed)[0] >= 0.8
    assert scene.verdict == "suspect"
    for frame in original:
        gripper = (frame.depth > 0) & (frame.depth < 0.13)
        assert np.mean(scene.read(Layer.DEPTH_GT, frame.id)[gripper] > 0) < 0.01
