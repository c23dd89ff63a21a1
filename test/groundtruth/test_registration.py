from dataclasses import replace

import numpy as np
import pytest
from known_scene import orbit, reposed

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.transforms import from_vector, invert, separation
from bidcd.groundtruth import icp
from bidcd.groundtruth.pairing import choose_partners
from bidcd.groundtruth.pose_graph import Edge, optimise
from bidcd.groundtruth.registration import register
from bidcd.groundtruth.views import View

FRAMES = orbit(12)
TRUE_POSES = np.array([frame.pose for frame in FRAMES])
WRONG_MOUNT = from_vector(np.array([0.02, -0.015, 0.01, 0.004, -0.006, 0.005]))
SETTINGS = GroundTruthSettings()


def registered(frames, spool, settings=SETTINGS):
    views = [View(frame, spool) for frame in frames]
    registration = register(views, choose_partners(views, 0.38, settings.neighbours), settings)
    return np.array([view.pose for view in views]), registration


def assert_close(found, expected, millimetres, degrees):
    shift, turn = separation(found, expected)
    assert 1000 * np.max(shift) < millimetres
    assert np.degrees(np.max(turn)) < degrees


def test_icp_recovers_a_motion_whatever_the_exposure(tmp_path):
    source = View(FRAMES[0], tmp_path)
    target = View(replace(FRAMES[3], rgb=(0.6 * FRAMES[3].rgb).astype(np.uint8)), tmp_path)
    truth = invert(target.pose) @ source.pose
    result = icp.align(icp.sample_pyramid(source.small), icp.Level.pyramid(target.small), truth @ WRONG_MOUNT)
    assert_close(result.target_from_source, truth, 0.3, 0.05)


def test_the_pose_graph_recovers_poses_and_mount_despite_a_false_edge():
    pairs = [(source, target) for target in range(12) for source in range(target)]
    edges = [Edge(a, b, invert(TRUE_POSES[b]) @ TRUE_POSES[a], 1e9 * np.eye(6)) for a, b in pairs]
    edges[5] = replace(edges[5], target_from_source=edges[5].target_from_source @ WRONG_MOUNT)
    poses, (correction,) = optimise(TRUE_POSES @ WRONG_MOUNT, np.zeros(12, int), edges)
    assert_close(invert(poses[0]) @ poses, invert(TRUE_POSES[0]) @ TRUE_POSES, 0.01, 0.002)
    assert_close(correction, invert(WRONG_MOUNT), 0.5, 0.03)


def test_registration_stays_in_the_base_frame_under_a_wrong_mount(tmp_path):
    rng = np.random.default_rng(0)
    sloppy = reposed(FRAMES, lambda pose: pose @ WRONG_MOUNT @ from_vector(rng.normal(0, [0.001] * 3 + [0.0004] * 3)))
    poses, _ = registered(sloppy, tmp_path)
    assert_close(invert(poses[0]) @ poses, invert(TRUE_POSES[0]) @ TRUE_POSES, 0.3, 0.05)
    assert_close(poses, TRUE_POSES, 1.5, 0.1)


@pytest.mark.parametrize("gate", [{"max_edge_shift": 0.0005}, {"max_edge_turn_deg": 0.05}])
def test_edges_far_from_kinematics_are_pruned(tmp_path, gate):
    sloppy = reposed(FRAMES[:4], lambda pose: pose @ WRONG_MOUNT)
    poses, registration = registered(sloppy, tmp_path, GroundTruthSettings(**gate))
    assert (registration.pairs, registration.edges) == (6, 0)
    np.testing.assert_allclose(poses, [frame.pose for frame in sloppy])


def test_the_pairs_grow_in_proportion_to_the_views(tmp_path):
    partners = choose_partners([View(frame, tmp_path) for frame in FRAMES * 5], 0.38, 8)
    assert all(len(set(others) - {own}) == 8 for own, others in enumerate(partners))
