"""Where the cameras look, and where the workspace lies in each image."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Mask, Points, Transform
from bidcd.geometry.blocks import Blocks
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import View, random_subset

# Depths in metres.
MIN_DISTANCE = 0.06
MAX_DISTANCE = 3.0
NEAR_PLANE = 0.01

FAR_SIDE_ALLOWANCE = 1.5  # times the depth of the box's farthest corner, for the table that is seen through the box

# For inferring a workspace. Lengths are in viewing distances.
MAX_SCENE_DEPTH = 1.5
MAX_SIZE = 12
MARGIN = 0.05
HEADROOM = 0.5
CELL_SIZE = 0.02  # of an occupancy grid: a cell holds a surface if enough views have a reading in it
MIN_VOTES, MIN_VOTE_SHARE = 3, 0.15
FRINGE_PERCENT = 2  # of the readings, at each end of each axis
MAX_VIEWS = 48


def viewing_distance(views: Sequence[View]) -> float:
    """Find the typical depth in the middle of the images, in metres."""
    medians = []
    for view in views:
        height, width = view.thumbnail.depth.shape
        middle = view.thumbnail.depth[height // 4 : -(height // 4), width // 4 : -(width // 4)]
        if middle.any():
            medians.append(np.median(middle[middle > 0]))
    if not medians:
        raise BidcdError("No frame has depth in its middle. Is the scene within the camera's range?")
    distance = float(np.median(medians))
    if not MIN_DISTANCE <= distance <= MAX_DISTANCE:
        raise BidcdError(
            f"The scene is {distance:.4g} m from the cameras, outside {MIN_DISTANCE}–{MAX_DISTANCE} m. "
            "Check the depth unit: depth_scale is millimetres per unit, and 16UC1 is millimetres."
        )
    return distance


def box_around_readings(views: Sequence[View], distance: float) -> Workspace:
    """Find the box around what lies at about the viewing distance, without the fringe that few views reach."""
    max_depth = MAX_SCENE_DEPTH * distance
    points = np.concatenate([view.points(step=4, max_depth=max_depth) for view in random_subset(views, MAX_VIEWS)])
    if len(points):
        lower, upper = np.percentile(points, (FRINGE_PERCENT, 100 - FRINGE_PERCENT), axis=0)
        if np.max(upper - lower) <= MAX_SIZE * distance:
            return _box_around(np.array([lower, upper]), MARGIN * distance)
    raise BidcdError(
        "The views do not look at one place. Check the poses' unit (cam_t_w2c is millimetres, tf is metres) "
        "and direction (cam_R_w2c and cam_t_w2c map the world into the camera)."
    )


def with_headroom(
    box: Workspace, views: Sequence[View], base_from_support: Transform | None, distance: float
) -> Workspace:
    """Extend a box as far as a part may reach: along the support's normal, or else towards the cameras."""
    if base_from_support is None:
        up = -np.mean([view.pose[:3, 2] for view in views], axis=0)
    else:
        up = base_from_support[:3, 2]
    raised_corners = box.corners + HEADROOM * distance * up
    return _box_around(np.vstack([box.corners, raised_corners]))


def with_whole_parts(
    box: Workspace, searched: Workspace, views: Sequence[View], unmeasured: Sequence[Points], distance: float
) -> Workspace:
    """Grow a box, within `searched`, around every surface that several views read, however small it is.

    `unmeasured` are points of parts that give no depth, which it takes in too.
    """
    views = random_subset(views, MAX_VIEWS)
    cell_size = CELL_SIZE * distance
    cells_by_view = []
    for view in views:
        points = view.points(step=1, max_depth=MAX_SCENE_DEPTH * distance)
        outside = points[searched.contains(points) & ~box.contains(points)]
        cells_by_view.append(Blocks.at(np.floor(outside / cell_size)).coordinates)
    cells, votes = np.unique(np.concatenate(cells_by_view), axis=0, return_counts=True)
    is_occupied = votes >= max(MIN_VOTE_SHARE * len(views), MIN_VOTES)
    occupied_centres = (cells[is_occupied] + 0.5) * cell_size

    part_points = np.vstack([occupied_centres, *unmeasured])
    if not len(part_points):
        return box
    around_parts = _box_around(part_points, MARGIN * distance)
    return _box_around(np.vstack([box.corners, around_parts.corners]))


def _box_around(points: Points, margin: float = 0) -> Workspace:
    """Find the bounding box of some points, in whole millimetres."""
    limits = np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
    return Workspace.from_limits(limits.round(3))


def project_workspace(workspace: Workspace, intrinsics: Intrinsics, base_from_camera: Transform) -> Mask:
    """Mark the pixels whose ray meets the box."""
    corners = transform_points(invert(base_from_camera), workspace.corners)
    is_ahead = corners[:, 2] > NEAR_PLANE
    mask = np.zeros(intrinsics.shape, np.uint8)
    if is_ahead.any():
        cuts = [_on_near_plane(ahead, behind) for ahead in corners[is_ahead] for behind in corners[~is_ahead]]
        pixels = intrinsics.project(np.vstack([corners[is_ahead], *cuts]))
        outline = cv2.convexHull(np.rint(pixels).astype(np.int32))
        cv2.fillPoly(mask, [outline], 1)
    return mask.view(bool)


def _on_near_plane(ahead: Points, behind: Points) -> Points:
    """Find where the line between two points in the camera's frame crosses the near plane."""
    return np.asarray(ahead + (behind - ahead) * (ahead[2] - NEAR_PLANE) / (ahead[2] - behind[2]))


def farthest_depth(workspace: Workspace, base_from_camera: Transform) -> float:
    """Give the depth in metres beyond which a camera's readings are not of the scene."""
    corners = transform_points(invert(base_from_camera), workspace.corners)
    return FAR_SIDE_ALLOWANCE * float(corners[:, 2].max())
