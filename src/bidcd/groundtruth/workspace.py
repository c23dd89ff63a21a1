"""Where the cameras look, and where the workspace lies in each image."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Mask, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.views import View

MIN_DISTANCE = 0.06
MAX_DISTANCE = 3.0
NEAR_PLANE = 0.01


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


def infer_workspace(views: Sequence[View], distance: float) -> Workspace:
    """The box around what lies at about the viewing distance, without the fringe that few views reach."""
    points = np.concatenate([view.points(4, 1.5 * distance) for view in views])
    lower, upper = np.percentile(points, (2, 98), axis=0) if len(points) else np.zeros((2, 3))
    if not len(points) or np.max(upper - lower) > 12 * distance:
        raise BidcdError(
            "The views do not look at one place. Check the poses' unit (cam_t_w2c is millimetres, tf is metres) "
            "and direction (cam_R_w2c and cam_t_w2c map the world into the camera)."
        )
    return Workspace.from_limits(np.column_stack([lower - 0.05 * distance, upper + 0.05 * distance]).round(3))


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
