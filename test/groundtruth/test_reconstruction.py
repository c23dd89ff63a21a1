"""`reconstruct`, as a Python user calls it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from known_scene import BALLS, WORKSPACE, orbit, render, write_folder

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.errors import BidcdError
from bidcd.groundtruth import key_frames
from bidcd.groundtruth.masks import dilated, eroded
from bidcd.groundtruth.reconstruction import reconstruct

FRAMES = orbit(16)


def quality_of(frames, settings=None, workspace=WORKSPACE):
    reconstruction = reconstruct(frames, settings, workspace)
    return reconstruction.quality({frame.id: reconstruction.measure(reconstruction.label(frame)) for frame in frames})


def seeing(frame, balls):
    rgb, depth = render(frame.pose, balls=balls)
    return replace(frame, rgb=rgb, depth=depth)


def test_it_labels_depth_and_parts_and_leaves_its_frames_alone():
    before = FRAMES[0].depth.copy(), FRAMES[0].pose.copy()
    labels = reconstruct(FRAMES, workspace=WORKSPACE).label(FRAMES[0])
    truth = render(FRAMES[0].pose)[1]
    on_balls = truth < render(FRAMES[0].pose, balls=())[1]
    assert np.mean(np.abs(labels.depth_gt - truth)[labels.in_workspace] < 0.002) > 0.95
    assert labels.is_part[eroded(on_balls, 2)].mean() > 0.97
    assert labels.is_part[~dilated(on_balls, 3)].mean() < 0.001
    np.testing.assert_array_equal(FRAMES[0].depth, before[0])
    np.testing.assert_array_equal(FRAMES[0].pose, before[1])


def test_frames_beyond_the_key_frames_are_fused_too(monkeypatch):
    monkeypatch.setattr(key_frames, "KEY_FRAMES", 2)
    reconstruction = reconstruct(FRAMES, workspace=WORKSPACE)
    for frame in FRAMES[:3]:
        labels = reconstruction.label(frame)
        assert np.mean(np.abs(labels.depth_gt - frame.depth)[labels.in_workspace] < 0.003) > 0.93


def test_frames_that_share_an_id_are_refused():
    with pytest.raises(BidcdError, match="share an id"):
        reconstruct([FRAMES[0], replace(FRAMES[1], id=0)])


def test_depth_with_nan_for_holes_is_refused_by_name():
    with pytest.raises(BidcdError, match="Frame 1 has NaN"):
        reconstruct([FRAMES[0], replace(FRAMES[1], depth=np.where(FRAMES[1].depth > 0.4, np.nan, FRAMES[1].depth))])


def test_the_inferred_workspace_holds_a_tall_part_that_fills_little_of_the_image():
    post = [((0.02, 0.01, height), 0.008) for height in np.arange(0, 0.125, 0.004)]
    assert reconstruct([seeing(frame, post) for frame in FRAMES]).workspace.z[1] > 0.132


def test_a_scale_error_is_named_and_never_passed():
    quality = quality_of([replace(frame, depth=1.01 * frame.depth) for frame in FRAMES])
    assert (quality.verdict, list(quality.findings)) == ("suspect", ["depth_scale"])
    assert quality.depth_errors["wrist"].scale_percent == pytest.approx(1, abs=0.2)


def test_a_tilt_is_named_and_blamed_neither_on_the_mount_nor_on_movement():
    tilted = [replace(one, depth=one.depth / (1 + 0.07 * one.depth * one.intrinsics.rays[..., 0])) for one in FRAMES]
    assert list(quality_of(tilted).findings) == ["depth_tilt"]


def test_a_stray_patch_in_one_view_leaves_no_surface():
    ghost = seeing(FRAMES[5], (*BALLS, ((-0.08, -0.07, 0.06), 0.01)))
    frames = [replace(ghost, rgb=frame.rgb) if frame.id == ghost.id else frame for frame in FRAMES]
    vertices = reconstruct(frames, workspace=WORKSPACE).model.mesh.vertices
    assert np.linalg.norm(vertices - (-0.08, -0.07, 0.06), axis=1).min() > 0.03


def test_a_part_that_goes_dark_and_gives_no_depth_in_one_view_keeps_its_ground_truth():
    first = FRAMES[0]
    on_balls = render(first.pose)[1] < render(first.pose, balls=())[1]
    is_dark = dilated(on_balls, 5)  # with the strip of table beside them, which one imager cannot see
    dark = replace(first, rgb=np.where(is_dark[..., None], first.rgb // 4, first.rgb), depth=first.depth * ~is_dark)
    assert reconstruct([dark, *FRAMES[1:]], workspace=WORKSPACE).label(dark).depth_gt[on_balls].all()


def test_something_too_near_to_measure_gets_no_ground_truth():
    cable = np.zeros(FRAMES[0].depth.shape, bool)
    cable[:, 60:85] = True
    hidden = replace(FRAMES[0], rgb=FRAMES[0].rgb * ~cable[..., None], depth=FRAMES[0].depth * ~cable)
    labels = reconstruct([hidden, *FRAMES[1:]], workspace=WORKSPACE).label(hidden)
    assert np.mean(labels.depth_gt[cable] > 0) < 0.05


def test_what_moves_outside_the_workspace_is_no_finding():
    passer_by = *BALLS, ((0.23, 0.0, 0.01), 0.03)
    assert quality_of([seeing(frame, passer_by) if frame.id >= 8 else frame for frame in FRAMES]).verdict == "passed"


def test_ground_truth_that_is_worse_than_the_raw_depth_fails():
    quality = quality_of(FRAMES, GroundTruthSettings(voxel=0.03))
    assert quality.verdict == "failed"
    assert "worse_than_raw" in quality.findings


def test_the_estimate_falls_with_the_true_accuracy():
    fine, coarse = (quality_of(FRAMES, GroundTruthSettings(voxel=voxel)).estimate for voxel in (0.002, 0.008))
    assert 1 > fine.parts_within_2mm > coarse.parts_within_2mm + 0.05


def test_ground_truth_needs_neither_torch_nor_open3d(tmp_path):
    program = (
        "import sys;"
        "from bidcd.workflows.groundtruth import make_ground_truth;"
        "print(make_ground_truth(*sys.argv[1:]).info.method, *{'torch', 'open3d'} & set(sys.modules))"
    )
    command = sys.executable, "-c", program, write_folder(FRAMES, tmp_path / "scene"), tmp_path / "dataset"
    assert subprocess.check_output(command, text=True).strip() == "outlines"
