"""The Z that a RealSense's aligned depth holds.

librealsense moves each depth pixel to its place in the colour image, but copies its value (`src/proc/align.cpp`).
So the value is Z in the depth imager's frame.
With the imagers turned 0.3° from each other, it is 1.5 mm off at the image's edge at 0.4 m.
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
    """`colour_from_depth` for the camera that has this colour optical frame, or None if tf does not give it."""
    depth_frame = depth_imager_frame(colour_frame)
    if not tree.connects(depth_frame, colour_frame):
        return None
    return tree.lookup(colour_frame, depth_frame, stamp_ns)


def to_colour_z(aligned: Depth, colour: Intrinsics, colour_from_depth: Transform) -> Depth:
    """Z in the colour optical frame, from the driver's aligned depth. Both are in metres, and holes stay holes."""
    z_per_colour_z, z_of_colour_imager = _depth_imager_z(colour, colour_from_depth)
    converted = aligned - z_of_colour_imager
    converted /= z_per_colour_z
    converted *= aligned > max(z_of_colour_imager, 0)
    return np.abs(converted, out=converted)  # a hole would otherwise be -0


def to_depth_imager_z(depth: Depth, colour: Intrinsics, colour_from_depth: Transform) -> Depth:
    """The driver's aligned depth, from Z in the colour optical frame: the inverse of `to_colour_z`."""
    z_per_colour_z, z_of_colour_imager = _depth_imager_z(colour, colour_from_depth)
    return np.where(depth > 0, depth * z_per_colour_z + z_of_colour_imager, np.float32(0))


def _depth_imager_z(colour: Intrinsics, colour_from_depth: Transform) -> tuple[Array, np.float32]:
    """Along each colour pixel's ray, the depth imager's Z is a slope times the colour frame's Z, plus a constant."""
    *z_axis, constant = invert(colour_from_depth)[2]
    return _slopes(colour, tuple(z_axis)), np.float32(constant)


@lru_cache(maxsize=8)
def _slopes(colour: Intrinsics, z_axis: tuple[float, ...]) -> Array:
    return np.asarray(colour.rays @ np.array(z_axis, np.float32))
