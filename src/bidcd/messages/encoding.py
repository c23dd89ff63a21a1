"""From arrays to serialised ROS messages, which a bag can store and rclpy can publish as they are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bidcd.config.cell import Cell
from bidcd.depth_units import depth_to_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import to_quaternion
from bidcd.messages import topics

TYPES = get_typestore(Stores.ROS2_JAZZY)
EXTRINSICS_FIELDS = "float64[9] rotation\nfloat64[3] translation"
TYPES.register(get_types_from_msg(EXTRINSICS_FIELDS, topics.EXTRINSICS_TYPE))
TYPES.register(get_types_from_msg(f"std_msgs/Header header\n{EXTRINSICS_FIELDS}", topics.ROS1_EXTRINSICS_TYPE))
POINT_FIELD_FLOAT32 = 7


@dataclass(frozen=True)
class Message:
    """A serialised ROS 2 message, as a bag stores it."""

    topic: str
    type: str
    stamp_ns: int  # when it was recorded, which may differ from its header's stamp
    cdr: bytes

    def decoded(self) -> Any:
        try:
            return TYPES.deserialize_cdr(self.cdr, self.type)
        except Exception as error:  # whatever the generated parser runs into
            raise BidcdError(f"A message on {self.topic} is damaged, or no {self.type}: {error}") from None


def camera_messages(frame: Frame, stamp_ns: int) -> list[Message]:
    """Encode what realsense2_camera publishes for one frame: colour, depth in millimetres, and camera_info."""
    names, frame_id = topics.CameraTopics.of(frame.camera), topics.optical_frame(frame.camera)
    return [
        info_message(names.colour_info, frame_id, stamp_ns, frame.intrinsics),
        info_message(names.depth_info, frame_id, stamp_ns, frame.intrinsics),
        image_message(names.colour, frame_id, stamp_ns, frame.rgb, "rgb8"),
        image_message(names.depth, frame_id, stamp_ns, depth_to_units(frame.depth, mm_per_unit=1.0), "16UC1"),
    ]


def image_message(topic: str, frame_id: str, stamp_ns: int, pixels: Array, encoding: str) -> Message:
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    height, width = pixels.shape[:2]
    return _message(
        topic,
        topics.IMAGE_TYPE,
        stamp_ns,
        header=_header(frame_id, stamp_ns),
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=0,
        step=data.size // height,
        data=data,
    )


def cloud_message(topic: str, frame_id: str, stamp_ns: int, xyz: Sequence[Array], rgb: Rgb) -> Message:
    """Encode an organised point cloud from float32 images of x, y and z in metres, and one of colour."""
    packed_colour = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).view(np.float32)  # as PCL and RViz expect
    points = cv2.merge([*xyz, packed_colour])
    fields = [
        _new("sensor_msgs/msg/PointField", name=name, offset=4 * index, datatype=POINT_FIELD_FLOAT32, count=1)
        for index, name in enumerate(("x", "y", "z", "rgb"))
    ]
    return _message(
        topic,
        topics.CLOUD_TYPE,
        stamp_ns,
        header=_header(frame_id, stamp_ns),
        height=points.shape[0],
        width=points.shape[1],
        fields=fields,
        is_bigendian=False,
        point_step=points.strides[1],
        row_step=points.strides[0],
        data=points.view(np.uint8).ravel(),
        is_dense=not np.isnan(xyz[2]).any(),
    )


def info_message(topic: str, frame_id: str, stamp_ns: int, intrinsics: Intrinsics) -> Message:
    return _message(
        topic,
        topics.INFO_TYPE,
        stamp_ns,
        header=_header(frame_id, stamp_ns),
        height=intrinsics.height,
        width=intrinsics.width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=intrinsics.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(intrinsics.matrix @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=_new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
    )


def tf_message(topic: str, stamp_ns: int, links: Iterable[tuple[str, str, Transform]]) -> Message:
    """Encode a TFMessage. Each link is a parent, a child and `parent_from_child`."""
    transforms = [
        _new("geometry_msgs/msg/TransformStamped", _header(parent, stamp_ns), child, _transform(pose))
        for parent, child, pose in links
    ]
    return _message(topic, topics.TF_TYPE, stamp_ns, transforms)


def joints_message(stamp_ns: int, names: Iterable[str], positions: Array) -> Message:
    return _message(
        topics.JOINT_STATES,
        topics.JOINTS_TYPE,
        stamp_ns,
        header=_header("", stamp_ns),
        name=list(names),
        position=np.asarray(positions, float),
        velocity=np.zeros(0),
        effort=np.zeros(0),
    )


def text_message(topic: str, stamp_ns: int, text: str) -> Message:
    return _message(topic, topics.STRING_TYPE, stamp_ns, text)


def cell_message(cell: Cell, stamp_ns: int) -> Message:
    return text_message(topics.CELL, stamp_ns, cell.to_yaml())


def serialised(topic: str, stamp_ns: int, content: Any) -> Message:
    """Serialise an instance of one of `TYPES`."""
    type_name = content.__msgtype__
    return Message(topic, type_name, stamp_ns, bytes(TYPES.serialize_cdr(content, type_name)))


def _transform(pose: Transform) -> Any:
    translation = _new("geometry_msgs/msg/Vector3", *pose[:3, 3])
    rotation = _new("geometry_msgs/msg/Quaternion", *to_quaternion(pose))
    return _new("geometry_msgs/msg/Transform", translation, rotation)


def _header(frame_id: str, stamp_ns: int) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    stamp = _new("builtin_interfaces/msg/Time", seconds, nanoseconds)
    return _new("std_msgs/msg/Header", stamp, frame_id)


def _new(type_name: str, *fields: Any, **named: Any) -> Any:
    return TYPES.types[type_name](*fields, **named)


def _message(topic: str, type_name: str, stamp_ns: int, *fields: Any, **named: Any) -> Message:
    return serialised(topic, stamp_ns, _new(type_name, *fields, **named))
