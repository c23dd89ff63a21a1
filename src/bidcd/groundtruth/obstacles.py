"""Obstacles that depth alone shows: fingers and cables on the camera, or a hand passing by.

An obstacle is in a view but not part of the scene. It must stay out of fusion, and its pixels must not be labelled
with whatever lies behind it. All of this works on thumbnails, and adds to `View.obstacles`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.projection import is_inside, project
from bidcd.geometry.transforms import separation, transform_points
from bidcd.groundtruth import masks
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import View, random_subset
from bidcd.parallel import kernel, parallel_map

CLEARANCE = 0.04  # share of its depth by which an obstacle stands in front of the scene
MIN_AREA = 0.004  # share of the image; smaller patches are the sensor's errors, which training needs labelled

# A camera moves if it has so many views, and half of them are so many metres from its first.
MIN_MOVING_VIEWS, MIN_TRAVEL = 3, 0.01

MAX_SAMPLED_VIEWS = 48
MAX_CARRIED_DEPTH = 0.6  # in viewing distances
MAX_CARRIED_JITTER = 0.03  # share of its depth
MIN_CARRIED_SHARE = 0.6  # of a camera's views
MIN_CARRIED_AREA = 0.1 * MIN_AREA

# A reading is of a passing obstacle if so many views see through it, and over so many for each that confirms it.
MIN_SEEING_THROUGH, SEEING_THROUGH_RATIO = 2, 2


def mark_carried_obstacles(views: Sequence[View], distance: float) -> list[View]:
    """Mark the readings that stay put while their camera moves, and are much nearer than the viewing distance."""
    carried: dict[View, Mask] = {}
    for camera_views in views_by_moving_camera(views):
        carried |= dict.fromkeys(camera_views, _steady_and_near(camera_views, distance))
    return [view.with_obstacles(carried[view]) if view in carried else view for view in views]


def mark_passing_obstacles(views: Sequence[View], partners: list[list[int]], setup: SceneSetup) -> list[View]:
    """Mark the readings in space that other views see straight through, except where that may be glass."""

    def marked(index: int) -> View:
        view = views[index]
        points = transform_points(view.pose, view.thumbnail.intrinsics.unproject(view.thumbnail.depth))
        depth = view.thumbnail.depth * setup.could_be_moving(points)
        confirming, seeing_through = np.zeros((2, *depth.shape), np.int32)
        for partner in partners[index]:
            other = views[partner]
            _vote(points, depth, other.thumbnail_projection, other.thumbnail.depth, confirming, seeing_through)
        is_passing = (seeing_through >= MIN_SEEING_THROUGH) & (seeing_through > SEEING_THROUGH_RATIO * confirming)
        return view.with_obstacles(solid_patches(is_passing))

    return list(parallel_map(marked, range(len(views))))


def views_by_moving_camera(views: Sequence[View]) -> Iterator[list[View]]:
    """Yield the views of each camera that moves. To a fixed one, the scene itself would look carried."""
    by_camera = defaultdict(list)
    for view in views:
        by_camera[view.camera, view.intrinsics].append(view)
    for camera_views in by_camera.values():
        poses = np.array([view.kinematic_pose for view in camera_views])
        travel, _ = separation(poses[0], poses)
        if len(camera_views) >= MIN_MOVING_VIEWS and np.mean(travel > MIN_TRAVEL) >= 0.5:
            yield camera_views


def solid_patches(mask: Mask) -> Mask:
    """Turn a ragged mask into the patches that are large enough to be obstacles, filled in and with a margin."""
    despeckled = masks.opened(masks.closed(mask, 1), 1)
    large = masks.large_blobs(despeckled, MIN_AREA * mask.size)
    return masks.dilated(masks.closed(large, 4), 2)


def _steady_and_near(views: Sequence[View], distance: float) -> Mask:
    depths = np.sort([view.thumbnail.depth for view in random_subset(views, MAX_SAMPLED_VIEWS)], axis=0)
    typical_depth = depths[(len(depths) - 1) * 2 // 3]  # a median, but holes sort first and may take up a third
    is_typical = np.abs(depths - typical_depth) < MAX_CARRIED_JITTER * typical_depth
    is_steady = np.mean(is_typical, axis=0) >= MIN_CARRIED_SHARE
    is_near = typical_depth < MAX_CARRIED_DEPTH * distance
    patches = masks.large_blobs(masks.closed(is_steady & is_near, 2), MIN_CARRIED_AREA * typical_depth.size)
    return masks.dilated(patches, 2)


@kernel
def _vote(
    points: Points, depth: Depth, projection: Array, other: Depth, confirming: Array, seeing_through: Array
) -> None:
    """Count the other view's depth as confirming each point, or as seeing through it and all around it."""
    for row, column in np.ndindex(depth.shape):
        if depth[row, column] == 0:
            continue
        u, v, z = project(projection, points[row, column, 0], points[row, column, 1], points[row, column, 2])
        if is_inside(other, u, v):
            y, x = int(v), int(u)
            reading = other[int(v + 0.5), int(u + 0.5)]
            nearest_around = min(other[y, x], other[y, x + 1], other[y + 1, x], other[y + 1, x + 1])
            confirming[row, column] += abs(reading - z) < CLEARANCE * z / 2
            seeing_through[row, column] += nearest_around > (1 + CLEARANCE) * z
