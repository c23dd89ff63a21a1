"""What realsense2_camera would publish for a simulated camera."""

import numpy as np

from bidcd.geometry.aligned_depth import to_depth_imager_z
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, invert, rigid
from bidcd.messages import encoding, topics
from bidcd.sim.d415 import COLOUR_FROM_DEPTH

BODY_FROM_OPTICAL = from_rpy((0, 0, 0), (-np.pi / 2, 0, -np.pi / 2))  # a body frame has x forward
COLOUR_FROM_LINK = COLOUR_FROM_DEPTH @ invert(BODY_FROM_OPTICAL)  # the link lies at the left infrared imager


def driver_links(camera: str) -> list[tuple[str, str, Transform]]:
    """List the driver's static frames, each as parent, child and `parent_from_child`."""
    link_from_colour_frame = invert(BODY_FROM_OPTICAL @ COLOUR_FROM_LINK)
    links = []
    for stream, link_from_stream in (("depth", rigid()), ("color", link_from_colour_frame)):
        stream_frame = f"{camera}_{stream}_frame"
        links.append((topics.link_frame(camera), stream_frame, link_from_stream))
        links.append((stream_frame, f"{camera}_{stream}_optical_frame", BODY_FROM_OPTICAL))
    return links


def driver_messages(frame: Frame, stamp_ns: int) -> list[encoding.Message]:
    """Make a frame's messages, and the `camera_info` that tells a recorder the depth sensor's own size."""
    topic = topics.CameraTopics.of(frame.camera).unaligned_depth_info
    frame_id = f"{frame.camera}_depth_optical_frame"
    unaligned_info = encoding.info_message(topic, frame_id, stamp_ns, frame.intrinsics)
    return [unaligned_info, *encoding.camera_messages(frame, stamp_ns)]


def as_published(frame: Frame) -> Frame:
    """Convert a frame's aligned depth to the depth imager's Z, which is what the driver publishes."""
    return frame.with_depth(to_depth_imager_z(frame.depth, frame.intrinsics, COLOUR_FROM_DEPTH))
