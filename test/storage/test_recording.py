"""The one interface to bags and scene folders."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_scene import (
    CAMERA,
    MOUNT_RPY,
    MOUNT_XYZ,
    assert_same_frames,
    cell_of,
    orbit,
    write_bag,
    write_folder,
)

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.recordings import open_recording
from bidcd.sampling import sample_evenly, sample_every
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.complete import complete_recording
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(4, CAMERA.resized(64, 48))
CALIBRATED = cell_of(xyz=(0.04, 0.01, 0.05), depth_correction=1.02)
MOUNT_CHANGE = invert(from_rpy(MOUNT_XYZ, MOUNT_RPY)) @ from_rpy((0.04, 0.01, 0.05), MOUNT_RPY)


def folder_with_cell(frames, path, cell=None):
    SceneFolder(write_folder(frames, path)).update_info(cell=cell or cell_of())
    return path


either_kind = pytest.mark.parametrize("write", [write_bag, folder_with_cell])


@either_kind
def test_a_recording_is_sized_and_can_be_read_again_and_in_part(write, tmp_path):
    recording = open_recording(write(FRAMES, tmp_path / "scene"))
    assert (len(recording), recording.name, recording.truth) == (4, "scene", None)
    for _ in range(2):
        assert_same_frames(recording, FRAMES)
    assert_same_frames(recording.read([3, 1]), [FRAMES[3], FRAMES[1]])


def test_a_bag_gives_the_mean_of_a_stop_one_image_of_it_or_every_image(tmp_path):
    burst = [
        replace(FRAMES[0], depth=np.full_like(FRAMES[0].depth, metres), stamp_ns=FRAMES[0].stamp_ns + index * 10**7)
        for index, metres in enumerate((0.400, 0.402))
    ]
    write_bag(burst, tmp_path / "bag")
    for exposures, expected in {"averaged": [0.401], "single": [0.402], "every": [0.400, 0.402]}.items():
        frames = open_recording(tmp_path / "bag", exposures=exposures)
        assert [frame.depth.mean() for frame in frames] == pytest.approx(expected, abs=1e-5)


def test_a_bags_truth_goes_by_camera_and_stamp(tmp_path):
    writer = SceneWriter(write_bag(FRAMES[1:], tmp_path / "bag") / "truth")
    for frame in FRAMES:
        writer.add_camera(frame)
        writer.add_image(Layer.DEPTH_TRUE, frame.id, frame.depth)
    writer.finish({})
    truth = open_recording(tmp_path / "bag").truth
    np.testing.assert_allclose(truth.read(Layer.DEPTH_TRUE, 0), FRAMES[1].depth, atol=1e-6)


@given(cameras=st.integers(1, 5), stops=st.integers(1, 30), number=st.integers(1, 40))
def test_samples_share_the_frames_among_the_cameras(cameras, stops, number):
    names = {frame_id: str(frame_id % cameras) for frame_id in range(cameras * stops)}
    spread = sample_evenly(names, number)
    assert len(spread) == len(set(spread)) == min(number, len(names))
    for chosen in (spread, sample_every(names, number)):
        shares = Counter(names[frame_id] for frame_id in chosen)
        assert len(shares) == min(cameras, len(chosen))
        assert max(shares.values()) - min(shares.values()) <= 1


def test_eight_frames_of_three_cameras_show_them_all_and_the_whole_scene(tmp_path):
    frames = [replace(FRAMES[0], id=number, camera="abc"[number % 3]) for number in range(24)]
    recording = open_recording(write_folder(frames, tmp_path))
    for chosen in (recording.spread_ids(8), SceneFolder(tmp_path).spread_ids(8), recording.every_usable(3)):
        assert {recording.cameras[frame_id] for frame_id in chosen} == set("abc")
        assert min(chosen) < 6 < 18 <= max(chosen)


@either_kind
def test_a_calibration_is_applied_whole_and_only_once(write, tmp_path, fusion):
    fused = make_ground_truth(write(FRAMES, tmp_path / "scene"), tmp_path / "dataset", cell=CALIBRATED)
    again = make_ground_truth(fused.path, tmp_path / "again", cell=CALIBRATED)
    expected = [replace(one, depth=1.02 * one.depth, base_from_camera=one.pose @ MOUNT_CHANGE) for one in FRAMES]
    for scene in (fused, again):
        assert scene.cell.cameras == CALIBRATED.cameras
        assert_same_frames(scene, expected)
        np.testing.assert_allclose(scene.records[1].kinematic_base_from_camera, expected[1].pose, atol=1e-9)


def test_a_cell_without_cameras_leaves_the_recordings_calibration(tmp_path):
    source = folder_with_cell(FRAMES, tmp_path, cell_of(depth_correction=1.02))
    recording = open_recording(source, Cell.checked({"groundtruth": {"min_views": 2}}, "test"))
    assert_same_frames(recording, [replace(frame, depth=1.02 * frame.depth) for frame in FRAMES])


@pytest.mark.parametrize(
    ("write", "cell", "cause"),
    [
        (write_bag, cell_of("left"), "recorded with wrist, but the cell lists left"),
        (folder_with_cell, cell_of("left"), "recorded with wrist, but the cell lists left"),
        (write_bag, cell_of(parent="tool0"), "mounts wrist on 'tool0'.*wrist_flange"),
        (write_bag, cell_of(parent="base"), "not fixed to that frame"),
        (folder_with_cell, cell_of(parent="tool0"), "recorded on 'wrist_flange'"),
        (write_folder, cell_of(), "which mount the poses of wrist"),
        (lambda *place: folder_with_cell(*place, cell_of(serial="11")), cell_of(serial="22"), "serial 11 as wrist"),
    ],
)
def test_a_calibration_that_does_not_fit_is_refused_by_name(write, cell, cause, tmp_path):
    with pytest.raises(BidcdError, match=cause):
        make_ground_truth(write(FRAMES, tmp_path / "scene"), tmp_path / "dataset", cell=cell)
    assert not list((tmp_path / "dataset").iterdir())


def test_completion_needs_no_mount_and_records_none_that_it_did_not_apply(tmp_path, caplog):
    scene = complete_recording(write_folder(FRAMES[:1], tmp_path / "scene"), tmp_path / "out", cell=CALIBRATED)
    assert_same_frames(scene, [replace(FRAMES[0], depth=1.02 * FRAMES[0].depth)])
    assert (scene.cell.cameras, "only the cell's depth corrections" in caplog.text) == ({}, True)


def test_the_known_parts_mask_wins_over_the_one_that_gt_found(tmp_path):
    writer, found, known = SceneWriter(write_folder(FRAMES, tmp_path)), FRAMES[0].depth < 0.35, FRAMES[0].depth < 0.33
    for frame_id in (0, 1):
        writer.add_image(Layer.MASK_PARTS, frame_id, found)
    writer.add_image(Layer.MASK_OBJECTS, 1, known)
    scene = SceneFolder(tmp_path)
    assert [scene.parts_mask(0).sum(), scene.parts_mask(1).sum()] == [found.sum(), known.sum()] != [known.sum()] * 2
    assert scene.parts_mask(2) is None
