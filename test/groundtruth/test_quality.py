from dataclasses import replace

import numpy as np
import pytest
from known_scene import BALLS, WORKSPACE, orbit, render, write_folder

from bidcd.config.viewpoints import aim_at
from bidcd.geometry.transforms import from_rpy
from bidcd.groundtruth.measures import _floating_share
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(20)
KNOCK = from_rpy((0.004, 0, 0), (0.02, 0.02, 0))


def fused(frames, tmp_path):
    return make_ground_truth(write_folder(frames, tmp_path / "scene"), tmp_path / "dataset", workspace=WORKSPACE)


def seeing(frame, balls):
    rgb, depth = render(frame.pose, balls=balls)
    return replace(frame, rgb=rgb, depth=depth)


def with_hand(ids):
    return [seeing(frame, (*BALLS, ((0, -0.05, 0.1), 0.04))) if frame.id in ids else frame for frame in FRAMES]


def knocked(first):
    return [replace(frame, base_from_camera=frame.pose @ KNOCK) if frame.id >= first else frame for frame in FRAMES]


def test_a_sound_scene_passes_whole(tmp_path):
    scene = fused(FRAMES, tmp_path)
    assert (scene.verdict, scene.info.preset, scene.usable_ids) == ("passed", "lenient", scene.ids)
    assert scene.info.method == "outlines"


def test_a_frame_with_a_hand_is_rejected_and_keeps_its_files(tmp_path):
    scene = fused(with_hand({7}), tmp_path)
    assert (scene.verdict, scene.rejected_ids) == ("passed", {7})
    assert scene.ids == list(range(20))
    assert (scene.path / "rgb" / "000007.png").exists()
    assert 7 not in scene.usable_ids


def test_no_more_than_a_tenth_is_rejected(tmp_path):
    scene = fused(with_hand({2, 7, 11}), tmp_path)
    assert (scene.verdict, len(scene.rejected_ids), scene.usable_ids) == ("failed", 2, [])
    scene.curate(decision="accepted")
    assert len(scene.usable_ids) == 18


def test_a_moved_part_fails_the_scene(tmp_path):
    moved = BALLS[0], ((-0.06, -0.02, 0.01), 0.025)
    scene = fused([seeing(frame, moved) if frame.id >= 11 else frame for frame in FRAMES], tmp_path)
    assert scene.verdict == "failed"
    assert "moved" in scene.quality.findings
    assert abs(scene.quality.change.frame - 11) <= 1
    assert scene.quality.change.place[:2] == pytest.approx((-0.06, 0.015), abs=0.02)  # between where it was and is


def test_what_the_last_views_are_too_near_to_measure_has_not_moved(tmp_path):
    high_ball, near_limit = ((-0.06, -0.05, 0.075), 0.015), 0.24

    def frame_from(frame_id, distance):
        pose = aim_at(np.array([-0.06, -0.05, 0]), distance, np.radians(80), 2.4 * frame_id)
        frame = seeing(replace(FRAMES[0], id=frame_id, stamp_ns=None, base_from_camera=pose), (*BALLS, high_ball))
        _, behind = render(pose, balls=())
        return replace(frame, depth=np.where(frame.depth < near_limit, behind, frame.depth))

    frames = [frame_from(index, 0.4 if index < 8 else 0.29) for index in range(13)]
    assert "moved" not in fused(frames, tmp_path).quality.findings


def test_a_wrong_mount_is_measured_and_the_scene_stays_usable(tmp_path):
    scene = fused(knocked(0), tmp_path)
    assert (scene.verdict, list(scene.quality.findings)) == ("suspect", ["hand_eye"])
    np.testing.assert_allclose(scene.quality.hand_eye["wrist"].rotation_deg, (-1.15, -1.15, 0), atol=0.15)
    assert scene.usable_ids == scene.ids


def test_a_bumped_camera_is_noticed(tmp_path):
    assert "poses" in fused(knocked(12), tmp_path).quality.findings


def test_strict_is_kept_when_it_cures_a_scene(tmp_path, monkeypatch):
    shares = iter([0.5, 0.0])
    monkeypatch.setattr("bidcd.groundtruth.measures._floating_share", lambda *_: next(shares))
    scene = fused(FRAMES, tmp_path)
    assert (scene.info.preset, scene.info.settings["min_views"]) == ("strict", 3)
    assert scene.verdict != "failed"


def test_floating_fragments_are_measured_by_their_share():
    table = np.random.default_rng(0).uniform(0, (0.2, 0.2, 0.001), (18_000, 3))
    specks = np.add(np.outer(np.arange(10), (0.02, 0, 0)).repeat(200, axis=0), (0, 0, 0.05))
    assert _floating_share(np.vstack([table, specks]), 0.008) == pytest.approx(0.1)
    assert _floating_share(np.vstack([table, np.add(table, (0, 0, 0.05))]), 0.008) == 0
