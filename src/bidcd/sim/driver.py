"""What realsense2_camera would publish for a simulated camera."""

import numpy as np

from bidcd.geometry.aligned_depth import to_depth_imager_z
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, invert, rigid
from bidcd.messages import encoding, topics
from bidcd.sim.d415 import COLOUR_FROM_DEPTH

OPTICAL = from_rpy((0, 0, 0), (-np.pi / 2, 0, -np.pi / 2))  # an optical frame, in a frame with x forward
COLOUR_FROM_LINK = COLOUR_FROM_DEPTH @ invert(OPTICAL)  # the link lies at the left infrared imager


def driver_links(camera: str) -> list[tuple[str, str, Transform]]:
    """The driver's static frames, each as parent, child and `parent_from_child`."""
    link_from_colour_frame = invert(OPTICAL @ COLOUR_FROM_LINK)
    return [
        link
        for stream, pose in (("depth", rigid()), ("color", link_from_colour_frame))
        for link in (
            (topics.link_frame(camera), f"{camera}_{stream}_frame", pose),
            (f"{camera}_{stream}_frame", f"{camera}_{stream}_optical_frame", OPTICAL),
        )
    ]


def driver_messages(frame: Frame, stamp_ns: int) -> list[encoding.Message]:
    """A frame's messages, and the `camera_info` that tells a recorder the depth sensor's own size."""
    topic, frame_id = topics.CameraTopics.of(frame.camera).unaligned_depth_info, f"{frame.camera}_depth_optical_frame"
    unaligned_info = encoding.info_message(topic, frame_id, stamp_ns, frame.intrinsics)
    return [unaligned_info, *encoding.camera_messages(frame, stamp_ns)]


def as_published(frame: Frame) -> Frame:
    """The frame with the depth imager's Z in its aligned depth."""
    return frame.with_depth(to_depth_imager_z(frame.depth, frame.intrinsics, COLOUR_FROM_DEPTH))
