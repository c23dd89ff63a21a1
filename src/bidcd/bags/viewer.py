"""The ROS 1 bags that RealSense Viewer and librealsense record, as the messages of a ROS driver.

The layout is that of librealsense's `src/media/ros/ros_writer.cpp`, from file version 2 on.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rosbags import rosbag1

from bidcd.geometry.transforms import invert
from bidcd.messages import decoding, encoding, topics
from bidcd.messages.encoding import TYPES, Message

CAMERA = "camera"  # a file holds one device
STREAM_TOPIC = re.compile(r"/device_\d+/sensor_\d+/(?P<stream>\w+)/(?P<part>image/data|info/camera_info|tf/\d+)")
UNIT_TOPIC = re.compile(r"/device_\d+/sensor_\d+/option/Depth[ _]Units/value")
STREAMS = {"Depth_0": "depth", "Color_0": "color", "Infrared_0": "infra", "Infrared_1": "infra1"}
ENCODINGS = {"mono16": "16UC1", "8UC1": "mono8", "YUYV": "yuv422_yuy2"}
INFRARED_ENCODING = "8UC1"  # infrared stands in for colour where there is none; its other forms would pass for more
# librealsense projects with all three kinds of Brown-Conrady as plumb_bob does, to well under a pixel.
DISTORTIONS = {"Kannala Brandt4": "equidistant"} | {
    f"{kind}Brown Conrady": "plumb_bob" for kind in ("", "Modified ", "Inverse ")
}
TRANSFORM_TYPE = "geometry_msgs/msg/Transform"


def is_viewer_bag(reader: rosbag1.Reader) -> bool:
    return any(STREAM_TOPIC.fullmatch(link.topic) for link in reader.connections)


def viewer_messages(reader: rosbag1.Reader) -> Iterator[Message]:
    """Translate the images, their intrinsics and extrinsics, and the depth unit. The rest is left out."""
    for link, arrival_ns, data in reader.messages():
        if UNIT_TOPIC.fullmatch(link.topic):
            yield _unit(data, arrival_ns)
        elif (match := STREAM_TOPIC.fullmatch(link.topic)) and match["stream"] in STREAMS:
            yield from _translated(STREAMS[match["stream"]], match["part"], data, arrival_ns)


def _translated(stream: str, part: str, data: bytes, arrival_ns: int) -> Iterator[Message]:
    namespace, frame = f"/{CAMERA}/{stream}", f"{CAMERA}_{stream}_optical_frame"
    if part == "image/data":
        end = _image_end(data)
        image = _decoded(data[:end], topics.IMAGE_TYPE)
        if any(data[end:]):  # newer releases append the depth unit, or 0
            yield _unit(data[end:], arrival_ns)
        if not stream.startswith("infra") or image.encoding == INFRARED_ENCODING:
            pixels = ENCODINGS.get(image.encoding, image.encoding)
            yield _in_frame(f"{namespace}/image_raw", frame, arrival_ns, replace(image, encoding=pixels))
    elif part == "info/camera_info":
        info = _decoded(data, topics.INFO_TYPE)
        model = DISTORTIONS.get(info.distortion_model, info.distortion_model)
        yield _in_frame(f"{namespace}/camera_info", frame, arrival_ns, replace(info, distortion_model=model))
    else:
        stream_from_reference = decoding.decode_transform(_decoded(data, TRANSFORM_TYPE))
        reference = f"{CAMERA}_reference_{part.removeprefix('tf/')}"
        yield encoding.tf_message(topics.TF_STATIC, arrival_ns, [(reference, frame, invert(stream_from_reference))])


def _image_end(data: bytes) -> int:
    """Find where a ROS 1 Image ends. Its frame, encoding and pixels each have their length before them."""
    end = 0
    for fixed_bytes in (12, 8, 5):  # sequence number and stamp; height and width; byte order and step
        (length,) = struct.unpack_from("<I", data, end + fixed_bytes)
        end += fixed_bytes + 4 + length
    return end


def _decoded(data: bytes, type_name: str) -> Any:
    return TYPES.deserialize_cdr(TYPES.ros1_to_cdr(data, type_name), type_name)


def _in_frame(topic: str, frame: str, arrival_ns: int, content: Any) -> Message:
    return encoding.serialised(topic, arrival_ns, replace(content, header=replace(content.header, frame_id=frame)))


def _unit(data: bytes, arrival_ns: int) -> Message:
    return encoding.serialised(topics.DEPTH_UNIT, arrival_ns, _decoded(data, topics.FLOAT_TYPE))
