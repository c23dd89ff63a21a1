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
from bidcd.groundtruth.views import View, spread

MIN_DISTANCE = 0.06
MAX_DISTANCE = 3.0
NEAR_PLANE = 0.01

# Of an inferred workspace, in viewing distances.
MAX_SCENE_DEPTH = 1.5
MAX_SIZE = 12
MARGIN = 0.05
HEADROOM = 0.5
CUBE = 0.02  # a cube holds a surface if enough views have a reading in it
MIN_VOTES, MIN_VOTE_SHARE = 3, 0.15
MAX_VIEWS = 48


def viewing_distance(views: Sequence[View]) -> float:
    """The typical depth in the middle of the images."""
    medians = []
    for view in views:
        height, width = view.small.depth.shape
        middle = view.small.depth[height // 4 : -(height // 4), width // 4 : -(width // 4)]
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
    """The box around what lies at about the viewing distance, without the fringe that few views reach."""
    points = np.concatenate([view.points(4, MAX_SCENE_DEPTH * distance) for view in spread(views, MAX_VIEWS)])
    lower, upper = np.percentile(points, (2, 98), axis=0) if len(points) else np.zeros((2, 3))
    if not len(points) or np.max(upper - lower) > MAX_SIZE * distance:
        raise BidcdError(
            "The views do not look at one place. Check the poses' unit (cam_t_w2c is millimetres, tf is metres) "
            "and direction (cam_R_w2c and cam_t_w2c map the world into the camera)."
        )
    return _box_around(np.array([lower, upper]), MARGIN * distance)


def with_headroom(
    box: Workspace, views: Sequence[View], base_from_support: Transform | None, distance: float
) -> Workspace:
    """The box, drawn out along the support's normal, or else towards the cameras, as far as a part may reach."""
    if base_from_support is None:
        up = -np.mean([view.pose[:3, 2] for view in views], axis=0)
    else:
        up = base_from_support[:3, 2]
    return _box_around(np.vstack([box.corners, box.corners + HEADROOM * distance * up]), 0)


def with_whole_parts(
    box: Workspace, searched: Workspace, views: Sequence[View], unmeasured: Sequence[Points], distance: float
) -> Workspace:
    """The box, grown within `searched` around every surface that several views read, however small it is.

    `unmeasured` are points of parts that give no depth.
    """
    views = spread(views, MAX_VIEWS)
    cube = CUBE * distance
    cubes_by_view = []
    for view in views:
        points = view.points(1, MAX_SCENE_DEPTH * distance)
        outside = points[searched.contains(points) & ~box.contains(points)]
        cubes_by_view.append(Blocks.at(np.floor(outside / cube)).coordinates)
    cubes, votes = np.unique(np.concatenate(cubes_by_view), axis=0, return_counts=True)
    shared = (cubes[votes >= max(MIN_VOTE_SHARE * len(views), MIN_VOTES)] + 0.5) * cube
    parts = np.vstack([shared, *unmeasured])
    if not len(parts):
        return box
    return _box_around(np.vstack([box.corners, _box_around(parts, MARGIN * distance).corners]), 0)


def _box_around(points: Points, margin: float) -> Workspace:
    return Workspace.from_limits(np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin]).round(3))


def project_workspace(workspace: Workspace, intrinsics: Intrinsics, base_from_camera: Transform) -> Mask:
    """The pixels whose ray meets the box."""
    corners = transform_points(invert(base_from_camera), workspace.corners)
    ahead, behind = corners[corners[:, 2] > NEAR_PLANE], corners[corners[:, 2] <= NEAR_PLANE]
    cuts = [a + (b - a) * (a[2] - NEAR_PLANE) / (a[2] - b[2]) for a in ahead for b in behind]
    mask = np.zeros(intrinsics.shape, np.uint8)
    if len(ahead):
        outline = cv2.convexHull(np.rint(intrinsics.project(np.vstack([ahead, *cuts]))).astype(np.int32))
        cv2.fillPoly(mask, [outline], 1)
    return mask.view(bool)


def farthest_depth(workspace: Workspace, base_from_camera: Transform) -> float:
    """Readings beyond this are not of the scene. It leaves room for the table seen through the box's far side."""
    return 1.5 * float(transform_points(invert(base_from_camera), workspace.corners)[:, 2].max())
