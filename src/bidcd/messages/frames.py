"""A frame from a camera's live messages."""

from typing import Any

from bidcd.geometry.aligned_depth import to_colour_z
from bidcd.geometry.arrays import Transform
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.messages.decoding import decode_colour, decode_depth, decode_intrinsics, stamp_ns


def decode_frame(
    colour: Any,
    depth: Any,
    info: Any,
    correction: DepthCorrection,
    colour_from_depth: Transform | None,
    depth_unit_mm: float | None = None,
) -> Frame:
    """Make a corrected frame from a colour image, the depth that is aligned to it, and their camera_info.

    Give `colour_from_depth` if the depth holds the depth imager's Z. As for a bag, that is converted first.
    Give `depth_unit_mm` if the depth is not in the standard unit of its encoding.
    """
    metres = decode_depth(depth, depth_unit_mm)
    frame = Frame(0, decode_colour(colour), metres, decode_intrinsics(info), stamp_ns=stamp_ns(depth))
    if colour_from_depth is not None:
        frame = frame.with_depth(to_colour_z(frame.depth, frame.intrinsics, colour_from_depth))
    return frame.corrected(correction)
