"""What RealSense Viewer and librealsense record, as the messages of a ROS driver.

Older releases write a ROS 1 bag. Newer ones write a .db3 with similar topics, in which all but the images is text.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import invert, rigid
from bidcd.messages import decoding, encoding, topics
from bidcd.messages.encoding import TYPES, Message

CAMERA_NAME = "camera"  # a file holds one device
VIEWER_TOPIC = re.compile(r"/device_\d+/sensor_\d+/(?P<stream>\w+)/(?P<part>.+)")
UNIT_PARTS = "Depth Units/value", "Depth_Units/value"
INFO_PARTS = "info/camera_info", "camera_info"
TRANSFORM_TYPE = "geometry_msgs/msg/Transform"

STREAMS = {"Depth_0": "depth", "Color_0": "color", "Infrared_0": "infra", "Infrared_1": "infra1"}
ENCODINGS = {"mono16": "16UC1", "8UC1": "mono8", "YUYV": "yuv422_yuy2"}
# librealsense projects with all three kinds of Brown-Conrady as plumb_bob does, to well under a pixel.
DISTORTIONS = {
    "Brown Conrady": "plumb_bob",
    "Modified Brown Conrady": "plumb_bob",
    "Inverse Brown Conrady": "plumb_bob",
    "Kannala Brandt4": "equidistant",
}


def is_viewer_topic(topic: str) -> bool:
    return VIEWER_TOPIC.fullmatch(topic) is not None


def from_ros1(topic: str, type_name: str, arrival_ns: int, data: bytes) -> Iterator[Message]:
    """Convert one of the Viewer's ROS 1 messages, if it is of a type that is read."""
    if type_name == topics.IMAGE_TYPE:
        end = _image_end(data)
        if any(data[end:]):  # later releases append the depth unit, or 0
            (metres,) = struct.unpack("<f", data[end:])
            yield _depth_unit_message(metres, arrival_ns)
        data = data[:end]
    if type_name in (topics.IMAGE_TYPE, topics.INFO_TYPE, topics.FLOAT_TYPE, TRANSFORM_TYPE):
        yield Message(topic, type_name, arrival_ns, bytes(TYPES.ros1_to_cdr(data, type_name)))


def translated(message: Message) -> Message | None:
    """Translate an image, its intrinsics or extrinsics, or the depth unit. The Viewer's other topics give None."""
    match = VIEWER_TOPIC.fullmatch(message.topic)
    if match is None:
        return message
    stream, part = STREAMS.get(match["stream"]), match["part"]
    if part in UNIT_PARTS:
        return _depth_unit_message(float(message.decoded().data), message.stamp_ns)
    if stream is None:
        return None

    namespace, frame = f"/{CAMERA_NAME}/{stream}", f"{CAMERA_NAME}_{stream}_optical_frame"
    if part.startswith("image/data"):
        topic = f"{namespace}/image_raw{part.removeprefix('image/data')}"
        return _image_message(message, topic, frame, is_infrared=stream.startswith("infra"))
    if part in INFO_PARTS:
        return _in_frame(f"{namespace}/camera_info", frame, message.stamp_ns, _camera_info(message))
    if part.startswith("tf/"):
        reference_frame = f"{CAMERA_NAME}_reference_{part.removeprefix('tf/')}"
        reference_from_stream = invert(_stream_from_reference(message))
        link = reference_frame, frame, reference_from_stream
        return encoding.tf_message(topics.TF_STATIC, message.stamp_ns, [link])
    return None


def _image_message(message: Message, topic: str, frame: str, *, is_infrared: bool) -> Message | None:
    image = message.decoded()
    if message.type == topics.IMAGE_TYPE:
        image = replace(image, encoding=ENCODINGS.get(image.encoding, image.encoding))
    # Infrared stands in for colour where there is none. In its other forms it would pass for depth, or for colour.
    if is_infrared and not decoding.image_encoding(image).startswith(("mono8", "8UC1")):
        return None
    return _in_frame(topic, frame, message.stamp_ns, image)


def _camera_info(message: Message) -> Any:
    info = message.decoded()
    if message.type == topics.STRING_TYPE:
        values = _key_values(info.data)
        width, height = int(values["width"]), int(values["height"])
        fx, fy, cx, cy = (float(values[key]) for key in ("fx", "fy", "ppx", "ppy"))
        intrinsics = Intrinsics(width, height, fx, fy, cx, cy)
        info = encoding.info_message(message.topic, "", 0, intrinsics).decoded()
        info = replace(info, distortion_model=values["model"], d=_numbers(values["coeffs"]))
    return replace(info, distortion_model=DISTORTIONS.get(info.distortion_model, info.distortion_model))


def _stream_from_reference(message: Message) -> Transform:
    if message.type == TRANSFORM_TYPE:
        return decoding.decode_transform(message.decoded())
    values = _key_values(message.decoded().data)
    rotation = _numbers(values["rotation"]).reshape(3, 3).T  # stored by columns
    return rigid(rotation, _numbers(values["translation"]))


def _key_values(text: str) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in text.split(";") if entry)


def _numbers(text: str) -> Array:
    return np.array(text.split(","), float)


def _image_end(data: bytes) -> int:
    """Find where a ROS 1 Image ends. Its frame, encoding and pixels each have their length before them."""
    end = 0
    for fixed_bytes in (12, 8, 5):  # sequence number and stamp; height and width; byte order and step
        (length,) = struct.unpack_from("<I", data, end + fixed_bytes)
        end += fixed_bytes + struct.calcsize("<I") + length
    return end


def _in_frame(topic: str, frame: str, arrival_ns: int, content: Any) -> Message:
    header = replace(content.header, frame_id=frame)
    return encoding.serialised(topic, arrival_ns, replace(content, header=header))


def _depth_unit_message(metres: float, arrival_ns: int) -> Message:
    return encoding.serialised(topics.DEPTH_UNIT, arrival_ns, TYPES.types[topics.FLOAT_TYPE](metres))
