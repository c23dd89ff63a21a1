"""The plane that the parts rest on, and whether the views allow outlines against it."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.transforms import invert, look_along, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import View

TRIALS = 200
MAX_POINTS = 20_000
MIN_SHARE = 0.25  # of the readings in the workspace
MAX_BEHIND = 0.1  # likewise: with more behind it, it is a wall, a shelf's front or the top of a part
THICKNESS = 2.0  # readings this close are on the plane
MIN_VIEWS = 12
MIN_VIEWS_IN_CLUTTER, CLUTTERED_SHARE = 24, 0.8  # with less on the plane, too few views see the floor between things
MIN_LEAN_DEG = 10  # of the views from their mean direction, on the axis where they differ least


class NoFootingError(Exception):
    """Outlines would do more harm than good. The message says why."""


def find_support(views: Sequence[View], bounds: Workspace, unit: float) -> Transform:
    """`base_from_support`, with z towards the cameras."""
    if len(views) < MIN_VIEWS:
        raise NoFootingError(f"fewer than {MIN_VIEWS} frames")
    points = np.concatenate([view.points(8) for view in views])
    points, cameras = points[bounds.contains(points)], np.array([view.pose[:3, 3] for view in views])
    if len(points) < TRIALS:
        raise NoFootingError("too little depth")
    if _least_lean_deg(cameras - points.mean(axis=0)) < MIN_LEAN_DEG:
        raise NoFootingError("the views do not surround the scene")
    pose = _largest_plane(points, cameras.mean(axis=0), THICKNESS * unit)
    heights = _heights(pose, points) / unit
    share = np.mean(np.abs(heights) < THICKNESS)
    if share < MIN_SHARE or np.mean(heights < -2 * THICKNESS) > MAX_BEHIND:
        raise NoFootingError("no flat support surface in view")
    if share < CLUTTERED_SHARE and len(views) < MIN_VIEWS_IN_CLUTTER:
        raise NoFootingError(f"a crowded scene with fewer than {MIN_VIEWS_IN_CLUTTER} frames")
    return pose


def _least_lean_deg(offsets: Points) -> float:
    directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    across = transform_points(invert(look_along((0, 0, 0), directions.mean(axis=0))), directions)[:, :2]
    return float(np.degrees(np.sqrt(max(np.linalg.eigvalsh(np.cov(across.T))[0], 0))))


def _largest_plane(points: Points, facing: Points, thickness: float) -> Transform:
    """RANSAC with a generator of its own: Open3D's gives another plane on every run."""
    rng = np.random.default_rng(0)
    points = rng.permutation(points)[:MAX_POINTS].astype(float)
    first, second, third = points[rng.integers(len(points), size=(3, TRIALS))]
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    near = np.abs(points[::8] @ normals.T - np.sum(first * normals, axis=1)) < thickness
    best = np.argmax(near.sum(axis=0) * normals.any(axis=1))
    pose = look_along(first[best], normals[best])
    for reach in (1, 1, 0.5):
        pose = _fitted(points[np.abs(_heights(pose, points)) < reach * thickness], facing)
    return pose


def _heights(base_from_support: Transform, points: Points) -> Points:
    return transform_points(invert(base_from_support), points)[:, 2]


def _fitted(points: Points, facing: Points) -> Transform:
    centre = points.mean(axis=0)
    normal = np.linalg.svd(points - centre, full_matrices=False)[2][-1]
    return look_along(centre, normal * np.sign(normal @ (facing - centre)))
