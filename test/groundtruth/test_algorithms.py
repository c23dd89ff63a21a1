"""Each step against plain loops or closed-form geometry."""

import numpy as np
import pytest
from known_scene import BALLS, CAMERA, WORKSPACE, orbit, render

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import look_along
from bidcd.groundtruth.edges import snapped_to_colour
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.fusion import TsdfVolume, integrate
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.model import Rendering
from bidcd.groundtruth.views import Observation
from bidcd.groundtruth.workspace import project_workspace
from bidcd.sim.shapes import box

SETTINGS = GroundTruthSettings()
EVERYWHERE = np.ones((200, 1280), bool)


@pytest.mark.parametrize("position", [(0.3, 0.2, 0.5), (0.1, 0.0, 0.05), (0.0, 0.14, 0.12)])
def test_the_workspace_mask_is_the_rays_that_meet_the_box(position):
    pose = look_along(position, (-0.2, -0.3, -1), roll=0.4)
    slabs = (WORKSPACE.limits.T[:, None, None] - pose[:3, 3]) / (CAMERA.rays @ pose[:3, :3].T)
    meets = np.maximum(slabs.min(axis=0).max(axis=-1), 0) < slabs.max(axis=0).min(axis=-1)
    assert np.mean(project_workspace(WORKSPACE, CAMERA, pose) != meets) < 0.008


def test_a_camera_that_faces_away_sees_no_workspace():
    assert not project_workspace(WORKSPACE, CAMERA, look_along((0, 0, 0.5), (0, 0, 1))).any()


def test_filtering_removes_specks_tethered_blobs_and_outliers_but_keeps_parts():
    depth = np.zeros((200, 1280), np.float32)
    depth[:, :600] = 0.4
    depth[50:70, 100:120] = 0.33  # a part
    depth[125:135, 205:215] = 0.9  # an outlier
    depth[20:30, 900:910] = 0.4  # a speck
    depth[100:112, 610:622] = depth[105:107, 600:610] = 0.4  # a blob on a thread
    expected = np.zeros_like(depth)
    expected[:, :599] = np.where(depth < 0.9, depth, 0)[:, :599]
    np.testing.assert_array_equal(clean_depth(depth, EVERYWHERE, SETTINGS), expected)


def test_filtering_survives_a_one_pixel_grid_of_holes():
    depth = np.full((200, 1280), 0.4, np.float32)
    depth[1::3], depth[:, 1::3] = 0, 0
    assert np.count_nonzero(clean_depth(depth, EVERYWHERE, SETTINGS)) > 0.98 * np.count_nonzero(depth)


def test_filling_is_equation_1_under_the_50_percent_rule():
    rng = np.random.default_rng(0)
    settings = GroundTruthSettings(fill_radius_px=2, fill_sigma_px=1.5, fill_sigma_rgb=60)
    depth = (rng.uniform(0.3, 0.5, (8, 1280)) * (rng.random((8, 1280)) < 0.6)).astype(np.float32)
    rgb = rng.integers(256, size=(8, 1280, 3), dtype=np.uint8)
    expected = depth.copy()
    for i, j in np.argwhere(depth == 0):
        window = [(u, v) for u in range(i - 2, i + 3) for v in range(j - 2, j + 3) if 0 <= u < 8 and 0 <= v < 1280]
        u, v = np.transpose([pixel for pixel in window if depth[pixel] > 0] or [(i, j)])
        if len(u) >= 0.5 * 25:
            colour = np.exp(-0.5 * np.sum((rgb[u, v].astype(float) - rgb[i, j]) ** 2, axis=1) / 60**2)
            weights = colour * np.exp(-0.5 * ((u - i) ** 2 + (v - j) ** 2) / 1.5**2)
            expected[i, j] = weights @ depth[u, v] / weights.sum()
    assert 0 < np.count_nonzero(expected == 0) < np.count_nonzero(depth == 0)
    np.testing.assert_allclose(fill_holes(depth, rgb, settings), expected, atol=1e-6)


def test_filling_does_not_underflow_where_no_colour_matches():
    depth, rgb = np.full((30, 1280), 0.4, np.float32), np.zeros((30, 1280, 3), np.uint8)
    depth[15, 15], rgb[15, 15] = 0, 255
    assert fill_holes(depth, rgb, GroundTruthSettings(fill_sigma_rgb=1))[15, 15] == pytest.approx(0.4)


def fused_points(poses, balls=BALLS):
    lattice, no_obstacles = Lattice.on(look_along((0, 0, 0), (0.1, 0.2, 1)), 0.002), np.zeros(CAMERA.shape, bool)
    views = [Observation(CAMERA, pose, *render(pose, balls=balls), no_obstacles) for pose in poses]
    volume = TsdfVolume.around(views, lattice, WORKSPACE.grown(0.1).contains)
    integrate(views, [volume])
    return volume.field().mesh(lattice).vertices


def test_fusion_finds_the_true_surface():
    points = fused_points(frame.pose for frame in orbit(8))
    points = points[WORKSPACE.contains(points)]
    distances = [points[:, 2], *(np.linalg.norm(points - centre, axis=1) - radius for centre, radius in BALLS)]
    assert np.percentile(np.min(np.abs(distances), axis=0), 95) < 0.0005


def test_fusing_one_slanted_view_has_no_half_pixel_bias():
    points = fused_points([look_along((0, -0.3, 0.3), (0, 1, -1))], balls=())
    assert abs(points[:, 2].mean()) < 0.0001


def test_small_clusters_are_removed_by_area():
    large, small = box((0, 0, 0), (0.02, 0.02, 0.02)), box((1, 1, 1), (1.003, 1.003, 1.003))
    kept = Mesh.joined([small, large]).without_small_pieces(min_area=1e-4)
    np.testing.assert_array_equal(kept.vertices[kept.triangles], large.vertices[large.triangles])


def test_a_depth_edge_moves_to_the_colour_edge_beside_it_and_nowhere_else():
    columns = np.tile(np.arange(40), (9, 1))
    seen = Rendering(np.where(columns < 20, 0.4, 0.45).astype(np.float32), (columns < 20).astype(np.int32))
    for colour_edge, expected_edge in ((19, 19), (20, 20), (21, 21), (30, 20)):
        rgb = np.dstack([np.where(columns < colour_edge, 60, 160).astype(np.uint8)] * 3)
        snapped = snapped_to_colour(seen, rgb, is_clear=np.array([False, False]))
        assert np.count_nonzero(snapped.depth[4] < 0.42) == snapped.vertex[4].sum() == expected_edge
        np.testing.assert_array_equal(snapped_to_colour(seen, rgb, is_clear=np.array([False, True])).depth, seen.depth)
