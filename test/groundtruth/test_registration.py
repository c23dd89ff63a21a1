"""Poses, mounts and depth errors, against a scene whose depth has a closed form."""

from dataclasses import replace

import numpy as np
import pytest
from known_scene import CAMERA, WORKSPACE, orbit, render, reposed

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.transforms import from_vector, invert, rigid, separation
from bidcd.groundtruth.preprocessing import filtered_thumbnails
from bidcd.groundtruth.registration import depth_prior
from bidcd.groundtruth.registration.features import BRIGHTNESS_WEIGHT, Features
from bidcd.groundtruth.registration.pairing import choose_partners
from bidcd.groundtruth.registration.register import register
from bidcd.groundtruth.views import Thumbnail, View

FRAMES = orbit(12)
TRUE_POSES = np.array([frame.pose for frame in FRAMES])
WRONG_MOUNT = from_vector(np.array([0.02, -0.015, 0.01, 0.004, -0.006, 0.005]))
SETTINGS = GroundTruthSettings()
DISTANCE = 0.38


def registered(frames, settings=SETTINGS):
    views = [View.of(frame) for frame in frames]
    images = filtered_thumbnails(views, WORKSPACE, DISTANCE, settings)
    registration = register(views, images, choose_partners(views, DISTANCE, settings.neighbours), DISTANCE, settings)
    return np.array([view.pose for view in registration.views]), registration


def assert_close(found, expected, millimetres, degrees):
    shift, turn = separation(found, expected)
    assert 1000 * np.max(shift) < millimetres
    assert np.degrees(np.max(turn)) < degrees


def warped(frame, scale=1.0, offset=0.0, tilt=0.0):
    """As a stereo camera errs: in inverse depth."""
    inverse = 1 / (scale * np.maximum(frame.depth, 1e-6)) + offset + tilt * frame.intrinsics.rays[..., 0]
    return replace(frame, depth=(frame.depth > 0) / inverse.astype(np.float32))


def test_a_wrong_mount_is_recovered_whatever_the_exposure():
    exposed = [replace(frame, rgb=((1 - 0.2 * (frame.id % 3)) * frame.rgb).astype(np.uint8)) for frame in FRAMES]
    poses, registration = registered(reposed(exposed, lambda pose: pose @ WRONG_MOUNT))
    assert_close(invert(poses[0]) @ poses, invert(TRUE_POSES[0]) @ TRUE_POSES, 0.3, 0.05)
    assert_close(registration.cameras["wrist"].hand_eye, invert(WRONG_MOUNT), 0.5, 0.05)


def test_registration_stays_in_the_base_frame_under_a_wrong_mount():
    rng = np.random.default_rng(0)
    sloppy = reposed(FRAMES, lambda pose: pose @ WRONG_MOUNT @ from_vector(rng.normal(0, [0.001] * 3 + [0.0004] * 3)))
    poses, _ = registered(sloppy)
    assert_close(invert(poses[0]) @ poses, invert(TRUE_POSES[0]) @ TRUE_POSES, 0.3, 0.05)
    assert_close(poses, TRUE_POSES, 1.5, 0.1)


def test_frames_after_a_hard_knock_find_their_true_poses():
    knock = from_vector(np.array([0.035, -0.03, 0.02, 0.005, 0.005, -0.003]))
    frames = [replace(frame, base_from_camera=frame.pose @ knock) if frame.id >= 9 else frame for frame in FRAMES]
    assert_close(registered(frames)[0], TRUE_POSES, 1.5, 0.15)


def test_each_camera_has_its_own_depth_error_taken_out_and_the_poses_are_not_blamed():
    errors = {"left": {"scale": 1.015, "tilt": 0.05}, "right": {"scale": 0.99, "offset": 0.02, "tilt": -0.03}}
    exact = [replace(frame, camera=["left", "right"][frame.id % 2]) for frame in orbit(20)]
    frames = [warped(frame, **errors[frame.camera]) for frame in exact]
    poses, registration = registered(frames)
    assert_close(poses, np.array([frame.pose for frame in exact]), 1.0, 0.1)
    for view, frame, truth in zip(registration.views, frames, exact, strict=True):
        assert np.median(np.abs(frame.depth - truth.depth)) > 0.003
        assert np.median(np.abs(view.corrected_depth(frame) - truth.depth)) < 0.0007


def test_a_sound_camera_keeps_its_mount_and_its_depth():
    _, registration = registered(FRAMES)
    assert_close(registration.cameras["wrist"].hand_eye, np.eye(4), 0.001, 0.001)
    assert np.median(np.abs(registration.views[0].corrected_depth(FRAMES[0]) - FRAMES[0].depth)) < 0.0002


def test_brightness_is_compared_at_a_parts_edge_and_not_on_the_bare_table_around_it():
    rgb = np.full((*CAMERA.shape, 3), 160, np.uint8)
    rgb[:, 150:170] = 10
    image = Thumbnail(CAMERA, rgb, np.full(CAMERA.shape, 0.4, np.float32))
    features = Features.of(image, NO_CORRECTION, 1600, uses_brightness=True)
    columns = features.samples[features.weights[:, BRIGHTNESS_WEIGHT] > 0, 1]
    assert len(columns) > 500
    assert np.abs(columns[:, None] - [149.5, 169.5]).min(axis=1).max() < 3


@pytest.mark.parametrize(
    ("scales", "offset", "is_believed"),
    [
        ((0.0045, 0.0045), 0, False),  # no more than the bias that all views share
        ((0.01, 0.01), 0, True),
        ((0.003, -0.003), 0, True),  # that bias cannot make the cameras differ
        ((0.002, 0.002), 0.011, False),  # an offset within its own noise is no sign of an uncalibrated camera
        ((0.002, 0.002), 0.03, True),
    ],
)
def test_a_scale_is_believed_only_beyond_what_the_fit_gets_wrong(scales, offset, is_believed):
    parameters = np.zeros((2, len(depth_prior.SIGMAS)))
    parameters[:, depth_prior.SCALE] = scales
    parameters[0, depth_prior.OFFSET] = offset
    deviations = np.tile([0.002, 0.007, 0.004, 0.004, 0.006, 0.004, 0.007], 2)  # as on a bare table
    covariance = depth_prior.with_scale_bias(np.diag(deviations**2))
    is_fixed = depth_prior.parameters_to_fix(parameters, covariance, were_calibrated=False)
    assert (~is_fixed[:, depth_prior.SCALE]).tolist() == [is_believed] * 2


def test_what_the_views_cannot_tell_is_left_alone_and_named():
    poses = [FRAMES[0].pose @ rigid(translation=(0.002 * step, 0, 0)) for step in range(4)]
    frames = [replace(FRAMES[step], base_from_camera=pose) for step, pose in enumerate(poses)]
    frames = [replace(frame, rgb=render(frame.pose)[0], depth=1.01 * render(frame.pose)[1]) for frame in frames]
    _, registration = registered(frames)
    assert "scale" in registration.cameras["wrist"].undetermined
    assert registration.cameras["wrist"].depth.scale == pytest.approx(1)


@pytest.mark.parametrize("gate", [{"max_edge_shift": 0.0005}, {"max_edge_turn_deg": 0.05}])
def test_edges_far_from_kinematics_are_pruned(gate):
    sloppy = reposed(FRAMES[:4], lambda pose: pose @ WRONG_MOUNT)
    poses, registration = registered(sloppy, GroundTruthSettings(**gate))
    assert (registration.pairs, registration.edges) == (6, 0)
    np.testing.assert_allclose(poses, [frame.pose for frame in sloppy], atol=1e-6)


def test_the_pairs_grow_in_proportion_to_the_views():
    partners = choose_partners([View.of(frame) for frame in FRAMES * 5], DISTANCE, 8)
    assert all(len(set(others) - {own}) == 8 for own, others in enumerate(partners))
