"""The plane that the parts rest on."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import invert, look_along
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import View, spread

MAX_VIEWS = 64
TRIALS = 200
MAX_POINTS = 20_000
MIN_SHARE = 0.15  # of the readings in the workspace
MAX_BEHIND = 0.3  # likewise: with more behind it, it is a shelf's front or the top of a part


def find_support(views: Sequence[View], bounds: Workspace, thickness: float) -> Transform | None:
    """Find `base_from_support`, with z towards the cameras, if there is such a plane.

    Readings within `thickness` metres of the plane lie on it.
    """
    points = np.concatenate([view.points(8) for view in spread(views, MAX_VIEWS)])
    points = points[bounds.contains(points)]
    if len(points) < TRIALS:
        return None
    cameras = np.array([view.pose[:3, 3] for view in views])
    base_from_support = _largest_plane(points, cameras.mean(axis=0), thickness)
    heights = heights_above(base_from_support, points)
    share_on_plane = np.mean(np.abs(heights) < thickness)
    share_behind = np.mean(heights < -2 * thickness)
    return base_from_support if share_on_plane >= MIN_SHARE and share_behind <= MAX_BEHIND else None


def heights_above(base_from_support: Transform, points: Points) -> Array:
    *normal, offset = invert(base_from_support)[2]
    return np.asarray(points @ np.array(normal, points.dtype) + float(offset))


def _largest_plane(points: Points, facing: Points, thickness: float) -> Transform:
    """RANSAC with a generator of its own, so that every run finds the same plane."""
    rng = np.random.default_rng(0)
    points = rng.permutation(points)[:MAX_POINTS].astype(float)
    first, second, third = points[rng.integers(len(points), size=(3, TRIALS))]
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    near = np.abs(points[::8] @ normals.T - np.sum(first * normals, axis=1)) < thickness
    best = np.argmax(near.sum(axis=0) * normals.any(axis=1))
    pose = look_along(first[best], normals[best])
    for reach in (1, 1, 0.5):
        pose = _fitted(points[np.abs(heights_above(pose, points)) < reach * thickness], facing)
    return pose


def _fitted(points: Points, facing: Points) -> Transform:
    centre = points.mean(axis=0)
    normal = np.linalg.svd(points - centre, full_matrices=False)[2][-1]
    return look_along(centre, normal * np.sign(normal @ (facing - centre)))
