"""The visual hull and its trimming, against shapes whose silhouettes are known in closed form."""

import numpy as np
import pytest

from bidcd.config.viewpoints import aim_at
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, invert, transform_points
from bidcd.groundtruth.clear.hull_fit import HullFit
from bidcd.groundtruth.clear.lids import cut_at_lid
from bidcd.groundtruth.clear.revolution import revolved
from bidcd.groundtruth.clear.trimming import trimmed
from bidcd.groundtruth.clear.visual_hull import PartSilhouette, VoxelSolid, carve_hull
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid

CAMERA = Intrinsics(200, 200, 600.0, 600.0, 99.5, 99.5)
CENTRE = np.array([0.0, 0.0, 0.04])
RADIUS = 0.025
GRID = VoxelGrid.around(CENTRE[None], np.eye(4), margin=0.045, voxel=0.0015, max_voxels=10**6)
VOXELS = GRID.centres(np.ones(GRID.shape, bool))
NO_OCCLUDERS = np.full(CAMERA.shape, np.inf, np.float32)
AROUND = [aim_at(CENTRE, 0.4, np.radians(10 + 15 * (index % 4)), 2.4 * index) for index in range(24)]
FROM_ABOVE = [aim_at(CENTRE, 0.4, np.radians(35), 2.4 * index) for index in range(16)]


def ball_depth(pose, centre=CENTRE, radius=RADIUS):
    rays, offset = CAMERA.rays @ pose[:3, :3].T, pose[:3, 3] - centre
    a, b, c = np.sum(rays**2, -1), rays @ offset, offset @ offset - radius**2
    root = b * b - a * c
    return np.where(root > 0, (-b - np.sqrt(np.abs(root))) / a, 0)


def cube_depth(pose):
    rays, offset = CAMERA.rays @ pose[:3, :3].T + 1e-12, pose[:3, 3] - CENTRE
    crossings = np.stack([(-RADIUS - offset) / rays, (RADIUS - offset) / rays])
    entry, leaving = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    return np.where(entry < leaving, entry, 0)


def silhouette(pose, depth, occluders=NO_OCCLUDERS):
    frame = Frame(0, np.zeros((*CAMERA.shape, 3), np.uint8), depth.astype(np.float32), CAMERA, pose)
    return PartSilhouette(frame, depth > 0, occluders)


def radii(solid):
    return np.linalg.norm(solid.mesh.vertices - CENTRE, axis=1)


def trimmed_hull(silhouettes):
    hull = HullFit(carve_hull(silhouettes, GRID, outlier_share=0), silhouettes)
    without_depth = [view.frame.with_depth(np.zeros_like(view.frame.depth)) for view in silhouettes]
    return trimmed(hull, without_depth, neighbours=[])


def test_the_hull_of_a_ball_is_the_ball():
    hull = carve_hull([silhouette(pose, ball_depth(pose)) for pose in AROUND], GRID, outlier_share=0)
    assert np.median(radii(hull)) == pytest.approx(RADIUS, abs=0.0002)
    np.testing.assert_allclose(radii(hull), RADIUS, atol=0.001)
    np.testing.assert_allclose(hull.mesh.area_vectors.sum(axis=0), 0, atol=1e-8)  # so it is closed


def test_a_wrong_mask_is_outvoted():
    silhouettes = [silhouette(pose, ball_depth(pose)) for pose in AROUND]
    silhouettes[3] = silhouette(AROUND[3], ball_depth(AROUND[3], radius=RADIUS / 3))
    assert radii(carve_hull(silhouettes, GRID, outlier_share=0)).min() < RADIUS / 2
    np.testing.assert_allclose(radii(carve_hull(silhouettes, GRID, outlier_share=0.07)), RADIUS, atol=0.0015)


def test_nothing_is_carved_behind_an_occluder():
    is_hidden = np.indices(CAMERA.shape)[1] < 95
    occluders = np.where(is_hidden, np.float32(0.2), NO_OCCLUDERS)
    silhouettes = [silhouette(pose, ball_depth(pose) * ~is_hidden, occluders) for pose in AROUND]
    assert carve_hull(silhouettes, GRID, outlier_share=0).distance_at(CENTRE + 0.9 * RADIUS * np.eye(3)[:2]).min() > 0


def test_masks_of_different_things_do_not_agree():
    places = CENTRE + np.random.default_rng(0).uniform(-0.02, 0.02, (len(AROUND), 3))
    silhouettes = [silhouette(pose, ball_depth(pose, place)) for pose, place in zip(AROUND, places, strict=True)]
    assert HullFit(carve_hull(silhouettes, GRID, outlier_share=0.1), silhouettes).iou < 0.5


def test_a_dent_in_a_leaning_cylinder_is_rounded_away():
    x, y, z = transform_points(invert(from_rpy(CENTRE, (0.7, 0.3, 0))), VOXELS).T
    cylinder = np.minimum(0.015 - np.hypot(x, y), 0.03 - np.abs(z))
    dent = np.linalg.norm([x - 0.015, y, z], axis=0) - 0.008
    restored = revolved(VoxelSolid(GRID, np.minimum(cylinder, dent).reshape(GRID.shape)))
    near_surface = np.abs(cylinder) < 0.002
    np.testing.assert_allclose(restored.distance.ravel()[near_surface], cylinder[near_surface], atol=0.001)


def test_a_cube_is_not_rounded():
    solid = trimmed_hull([silhouette(pose, cube_depth(pose)) for pose in AROUND]).solid
    corners = CENTRE + 0.9 * RADIUS * (2 * np.array(list(np.ndindex(2, 2, 2))) - 1)
    beside_faces = CENTRE + 1.15 * RADIUS * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    assert solid.distance_at(corners).min() > 0
    assert solid.distance_at(beside_faces).max() < 0


def test_a_spout_survives_rounding():
    spouts = CENTRE + np.array([(0.026, 0, 0), (0, 0.02, 0.017)])
    depths = [ball_depth(pose) + sum(ball_depth(pose, spout, 0.005) for spout in spouts) for pose in AROUND]
    solid = trimmed_hull([silhouette(pose, depth) for pose, depth in zip(AROUND, depths, strict=True)]).solid
    assert solid.distance_at(CENTRE + 1.1 * (spouts - CENTRE)).min() > 0


@pytest.mark.parametrize(("reading_error", "is_cut"), [(0, True), (0.04, False)])
def test_readings_cut_the_cone_off_a_lid_unless_they_went_through_it(reading_error, is_cut):
    depths = [cube_depth(pose) for pose in FROM_ABOVE]
    readings = [(depth + reading_error) * (depth > 0) for depth in depths]
    silhouettes = [silhouette(pose, depth) for pose, depth in zip(FROM_ABOVE, readings, strict=True)]
    solid = cut_at_lid(carve_hull(silhouettes, GRID, outlier_share=0), [view.frame for view in silhouettes])
    below, above = solid.distance_at(CENTRE + np.array([(0, 0, RADIUS - 0.001), (0, 0, RADIUS + 0.003)]))
    assert below > 0
    assert (above < 0) == is_cut
