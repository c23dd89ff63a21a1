"""The support plane: the table or the floor of the bin that the parts rest on."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import invert, look_along
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import View, random_subset

MAX_VIEWS = 64
MAX_POINTS = 20_000
RANSAC_TRIALS = 200
SCORING_STEP = 8  # every so many points are enough to rank the trials
REFIT_BANDS = 1, 1, 0.5  # in thicknesses: the inliers of each least-squares fit after RANSAC

# Shares of the readings in the workspace.
MIN_ON_PLANE = 0.15
MAX_BEHIND = 0.3  # with more behind it, a plane is a shelf's front or the top of a part


def find_support(views: Sequence[View], bounds: Workspace, thickness: float) -> Transform | None:
    """Find `base_from_support`, with z towards the cameras, if there is such a plane.

    Readings within `thickness` metres of the plane lie on it.
    """
    points = np.concatenate([view.points(step=8) for view in random_subset(views, MAX_VIEWS)])
    points = points[bounds.contains(points)]
    if len(points) < RANSAC_TRIALS:
        return None
    mean_camera_position = np.mean([view.pose[:3, 3] for view in views], axis=0)
    base_from_support = _largest_plane(points, mean_camera_position, thickness)
    heights = heights_above(base_from_support, points)
    share_on_plane = np.mean(np.abs(heights) < thickness)
    share_behind = np.mean(heights < -2 * thickness)
    return base_from_support if share_on_plane >= MIN_ON_PLANE and share_behind <= MAX_BEHIND else None


def heights_above(base_from_support: Transform, points: Points) -> Array:
    """Measure how many metres points of the base frame lie above the support."""
    *normal, offset = invert(base_from_support)[2]
    return np.asarray(points @ np.array(normal, points.dtype) + float(offset))


def _largest_plane(points: Points, facing: Points, thickness: float) -> Transform:
    """Find a plane by RANSAC, and turn its z towards the point `facing`. Every run finds the same plane."""
    rng = np.random.default_rng(0)
    points = rng.permutation(points)[:MAX_POINTS].astype(float)
    first, second, third = points[rng.integers(len(points), size=(3, RANSAC_TRIALS))]
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    offsets = np.sum(first * normals, axis=1)
    is_inlier = np.abs(points[::SCORING_STEP] @ normals.T - offsets) < thickness
    spans_plane = normals.any(axis=1)
    best = np.argmax(is_inlier.sum(axis=0) * spans_plane)

    base_from_plane = look_along(first[best], normals[best])
    for band in REFIT_BANDS:
        inliers = points[np.abs(heights_above(base_from_plane, points)) < band * thickness]
        base_from_plane = _least_squares_plane(inliers, facing)
    return base_from_plane


def _least_squares_plane(points: Points, facing: Points) -> Transform:
    centre = points.mean(axis=0)
    _, _, principal_axes = np.linalg.svd(points - centre, full_matrices=False)
    normal = principal_axes[-1]
    return look_along(centre, normal * np.sign(normal @ (facing - centre)))
