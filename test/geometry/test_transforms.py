import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidcd.errors import BidcdError
from bidcd.geometry import transforms as tf
from bidcd.geometry.transform_tree import TransformTree, TransformUnavailableError

vectors = st.tuples(*[st.floats(-1.7, 1.7)] * 6).map(np.array)
poses = vectors.map(tf.from_vector)
SECOND = 10**9


@given(poses)
def test_inverse_is_the_matrix_inverse(pose):
    np.testing.assert_allclose(tf.invert(pose), np.linalg.inv(pose), atol=1e-12)


@given(vectors)
def test_vectors_and_quaternions_round_trip(vector):
    pose = tf.from_vector(vector)
    np.testing.assert_allclose(tf.to_vector(pose), vector, atol=1e-9)
    np.testing.assert_allclose(tf.from_quaternion(pose[:3, 3], tf.to_quaternion(pose)), pose, atol=1e-12)


@given(poses, poses, st.floats(0, 1))
def test_interpolation_moves_straight_and_turns_evenly(start, end, fraction):
    between = tf.interpolate(start, end, fraction)
    np.testing.assert_allclose(between[:3, 3], start[:3, 3] + fraction * (end - start)[:3, 3], atol=1e-9)
    assert tf.separation(start, between)[1] == pytest.approx(fraction * tf.separation(start, end)[1], abs=1e-7)


@given(vectors.filter(lambda vector: np.linalg.norm(vector[3:]) > 0.01))
def test_look_along_points_z_and_keeps_x_level(vector):
    pose = tf.look_along(vector[:3], vector[3:])
    np.testing.assert_allclose(pose[:3, 2], vector[3:] / np.linalg.norm(vector[3:]), atol=1e-9)
    assert pose[2, 0] == pytest.approx(0, abs=1e-9)
    assert pose[2, 1] <= 1e-9


def test_rpy_turns_about_fixed_axes_in_urdf_order():
    pose = tf.from_rpy((1, 0, 0), (np.pi / 2, 0, np.pi / 2))
    np.testing.assert_allclose(tf.transform_points(pose, np.eye(3)), [[1, 1, 0], [1, 0, 1], [2, 0, 0]], atol=1e-12)


@pytest.fixture
def arm():
    tree = TransformTree()
    tree.add("world", "base", tf.rigid(translation=(5, 0, 0)))
    for seconds in (2, 0):
        tree.add("base", "shoulder", tf.from_rpy((0, 0, 1), (0, 0, seconds * np.pi / 2)), seconds * SECOND)
        tree.add("shoulder", "flange", tf.rigid(translation=(1 + seconds, 0, 0)), seconds * SECOND)
    tree.add("flange", "camera", np.eye(4))
    tree.add("world", "tripod", np.eye(4))
    return tree


def test_each_link_is_interpolated_by_itself(arm):
    np.testing.assert_allclose(arm.lookup("base", "camera", SECOND)[:3, 3], (0, 2, 1), atol=1e-12)
    np.testing.assert_allclose(arm.lookup("tripod", "camera", SECOND)[:3, 3], (5, 2, 1), atol=1e-12)


def test_the_base_is_what_carries_the_motion(arm):
    assert arm.fixed_base(["tripod", "camera"]) == "base"
    assert arm.fixed_base(["tripod"]) == "world"


def test_lookups_do_not_extrapolate(arm):
    with pytest.raises(TransformUnavailableError, match=r"not at 3\.000 s"):
        arm.lookup("base", "camera", 3 * SECOND)


def test_a_broken_tree_is_named(arm):
    with pytest.raises(BidcdError, match=r"does not connect 'lost'.*flange"):
        arm.lookup("base", "lost", 0)
    with pytest.raises(BidcdError, match="two parents"):
        arm.add("tripod", "camera", np.eye(4))
    with pytest.raises(BidcdError, match="loop"):
        arm.add("camera", "world", np.eye(4))
