import numpy as np
import pytest
from known_scene import CAMERA, orbit, render

from bidcd.errors import BidcdError
from bidcd.geometry.burst import average_depth
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.projection import align_depth
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.geometry.workspace import Workspace
from bidcd.sim.shapes import box


def test_unprojected_pixels_project_to_whole_coordinates():
    depth = np.random.default_rng(0).uniform(0.2, 2, CAMERA.shape).astype(np.float32)
    pixels = CAMERA.project(CAMERA.unproject(depth))
    np.testing.assert_allclose(pixels, np.dstack(np.meshgrid(range(320), range(240))), atol=1e-3)


def test_a_shrunk_pixel_looks_through_the_middle_of_its_block():
    np.testing.assert_allclose(CAMERA.resized(80, 60).rays[3, 5], CAMERA.rays[12:16, 20:24].mean((0, 1)), atol=1e-6)


def test_ray_casting_a_slanted_plane_has_no_half_pixel_shift():
    pose = orbit(1)[0].pose
    depth = Raycaster(box((-5, -5, -1), (5, 5, 0))).view(CAMERA, pose).distance
    np.testing.assert_allclose(depth, render(pose, balls=())[1], atol=2e-5)


def test_aligned_depth_is_what_the_other_camera_sees():
    pose, other = orbit(1)[0].pose, Intrinsics(400, 300, 420.0, 420.0, 200.0, 150.0)
    other_pose = pose @ from_rpy((0.015, 0, 0), (0, 0.01, 0))
    aligned = align_depth(render(pose)[1], CAMERA, other, invert(other_pose) @ pose)
    assert np.mean(np.abs(aligned - render(other_pose, other)[1]) < 0.0015) > 0.96


def test_a_burst_wins_back_fractions_of_a_millimetre_and_drops_outliers():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0.35, 0.45, (50, 50))
    burst = [(truth + rng.normal(0, 0.0003, truth.shape)).round(3).astype(np.float32) for _ in range(9)]
    burst[0][:10], burst[1][:20] = 0.9, 0
    for image in burst[:5]:
        image[-1] = 0
    averaged = average_depth(burst)
    assert np.std((averaged - truth)[:-1]) < 0.00018
    assert not averaged[-1].any()


@pytest.mark.parametrize(("limits", "cause"), [((300, 700, -200, 200, 0, 150), "millimetres"), ((1, 0) * 3, "lower")])
def test_an_impossible_workspace_is_refused(limits, cause):
    with pytest.raises(BidcdError, match=cause):
        Workspace.from_limits(limits)
