"""Converting a RealSense's aligned depth to and from Z in the colour optical frame.

librealsense moves each depth pixel to its place in the colour image, but copies its value (`src/proc/align.cpp`).
So the value is Z in the depth imager's frame. With the imagers turned 0.3° from each other, that is 1.5 mm off at the
image's edge at 0.4 m.
"""

from functools import lru_cache

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transform_tree import TransformTree
from bidcd.geometry.transforms import invert

# How realsense2_camera ends the names of its frames.
COLOUR_FRAME_ENDING = "color_optical_frame"
DEPTH_FRAME_ENDING = "depth_optical_frame"


def depth_imager_frame(colour_frame: str) -> str:
    """Name the depth optical frame of the camera that has this colour optical frame."""
    return colour_frame.removesuffix(COLOUR_FRAME_ENDING) + DEPTH_FRAME_ENDING


def depth_imager_pose(tree: TransformTree, colour_frame: str, stamp_ns: int = 0) -> Transform | None:
    """Look up `colour_from_depth` for the camera that has this colour optical frame. It is None if tf lacks it."""
    depth_frame = depth_imager_frame(colour_frame)
    if not tree.connects(depth_frame, colour_frame):
        return None
    return tree.lookup(colour_frame, depth_frame, stamp_ns)


def to_colour_z(aligned: Depth, colour: Intrinsics, colour_from_depth: Transform) -> Depth:
    """Convert the driver's aligned depth to Z in the colour optical frame. Both are metres, and holes stay holes."""
    slopes, intercept = _slopes_and_intercept(colour, colour_from_depth)
    converted = aligned - intercept
    converted /= slopes
    converted *= aligned > max(intercept, 0)
    return np.abs(converted, out=converted)  # a hole would otherwise be -0


def to_depth_imager_z(depth: Depth, colour: Intrinsics, colour_from_depth: Transform) -> Depth:
    """Convert Z in the colour optical frame to the driver's aligned depth. This undoes `to_colour_z`."""
    slopes, intercept = _slopes_and_intercept(colour, colour_from_depth)
    return np.where(depth > 0, depth * slopes + intercept, np.float32(0))


def _slopes_and_intercept(colour: Intrinsics, colour_from_depth: Transform) -> tuple[Array, np.float32]:
    """Find the line along each colour pixel's ray: depth imager's Z = slope · colour frame's Z + intercept."""
    depth_from_colour = invert(colour_from_depth)
    z_axis = tuple(depth_from_colour[2, :3])  # a tuple, since it is a cache key
    return _slopes(colour, z_axis), np.float32(depth_from_colour[2, 3])


@lru_cache(maxsize=8)
def _slopes(colour: Intrinsics, z_axis: tuple[float, ...]) -> Array:
    return np.asarray(colour.rays @ np.array(z_axis, np.float32))
