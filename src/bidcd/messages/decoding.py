"""From ROS messages to arrays. A message may come from rosbags or from rclpy."""

import math
from typing import Any

import cv2
import numpy as np

from bidcd.depth_units import depth_from_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transform_tree import TransformTree
from bidcd.geometry.transforms import from_quaternion, rigid
from bidcd.image_files import decode_image

# encoding: (channels, conversion to RGB)
COLOUR_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
}
COMPRESSED_DEPTH_HEADER_BYTES = 12  # a format code, then two floats that turn the PNG's levels into 32FC1
MAX_TRANSLATION = 1e9  # metres
MIN_QUATERNION_NORM, MAX_QUATERNION_NORM = 1e-3, 1e3
MAX_IMAGER_OFFSET = 1  # metres between a camera's depth and colour imagers, along any axis


def stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 1_000_000_000 + int(message.header.stamp.nanosec)


def _is_compressed(image: Any) -> bool:
    return hasattr(image, "format")


def decode_colour(image: Any) -> Rgb:
    """Decode an Image or a CompressedImage into 8-bit RGB."""
    if _is_compressed(image):
        return np.asarray(cv2.cvtColor(_decompress(image.data, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB))
    if image.encoding not in COLOUR_ENCODINGS:
        raise BidcdError(f"Colour is encoded as '{image.encoding}'. Use one of: {', '.join(COLOUR_ENCODINGS)}.")
    channels, conversion = COLOUR_ENCODINGS[image.encoding]
    pixels = np.ascontiguousarray(_pixels(image, "u1", channels))
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion))


def image_encoding(image: Any) -> str:
    """Give the encoding of an Image, or the format of a CompressedImage, which starts with one."""
    return str(image.format if _is_compressed(image) else image.encoding)


def standard_unit_mm(encoding: str) -> float:
    """Give the millimetres that a depth pixel of 1 stands for. By REP 118, integers are mm and floats are metres."""
    return 1000.0 if encoding.startswith("32FC1") else 1.0


def decode_depth(image: Any, unit_mm: float | None = None) -> Depth:
    """Decode depth into metres. `unit_mm` is what a pixel of 1 stands for, if that is not the standard."""
    depth = _depth_in_standard_unit(image)
    standard_mm = standard_unit_mm(image_encoding(image))
    return depth if unit_mm is None or unit_mm == standard_mm else depth * np.float32(unit_mm / standard_mm)


def _depth_in_standard_unit(image: Any) -> Depth:
    if _is_compressed(image):
        return _compressed_depth(image.format, np.frombuffer(image.data, np.uint8))
    if image.encoding in ("16UC1", "mono16"):
        return depth_from_units(_pixels(image, "u2", 1)[..., 0], mm_per_unit=1.0)
    if image.encoding == "32FC1":
        metres = _pixels(image, "f4", 1)[..., 0]
        return np.where(np.isfinite(metres) & (metres > 0), metres, 0).astype(np.float32)
    raise BidcdError(f"Depth is encoded as '{image.encoding}'. Use 16UC1 or 32FC1.")


def _compressed_depth(form: str, data: Array) -> Depth:
    """Decode image_transport's compressedDepth, which is a header and a PNG, or a PNG by itself."""
    if "rvl" in form:
        raise BidcdError("Depth is compressed as RVL. Record it raw, or with compressedDepth's format set to png.")
    is_bare_png = data[1:4].tobytes() == b"PNG"
    png = data if is_bare_png else data[COMPRESSED_DEPTH_HEADER_BYTES:]
    levels = _decompress(png, cv2.IMREAD_UNCHANGED)
    if levels.dtype != np.uint16 or levels.ndim != 2:
        raise BidcdError(f"Depth was compressed as '{form}', which loses it. Record it raw or as compressedDepth.")
    if not form.startswith("32FC1"):
        return depth_from_units(levels, mm_per_unit=1.0)
    # The levels are quantised inverse depth.
    _, scale, offset = data[:COMPRESSED_DEPTH_HEADER_BYTES].view("<f4")
    return np.asarray(np.divide(scale, levels - offset, out=np.zeros(levels.shape, np.float32), where=levels > 0))


def _decompress(data: Array, flags: int) -> Array:
    if not len(data):
        raise BidcdError("A compressed image is empty. Depth needs the compressedDepth transport.")
    return decode_image(bytes(data), flags, "A compressed image")


def _pixels(image: Any, kind: str, channels: int) -> Array:
    """View an Image's data as (height, width, channels), without the padding of its rows."""
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    data = np.frombuffer(image.data, np.uint8)
    row_bytes = image.width * channels * dtype.itemsize
    if data.size != image.height * image.step or image.step < row_bytes or not data.size:
        raise BidcdError(
            f"A {image.width}×{image.height} {image.encoding} image with step {image.step} holds {data.size} bytes."
        )
    rows = data.reshape(image.height, image.step)[:, :row_bytes]
    return rows.view(dtype).reshape(image.height, image.width, channels)


def decode_intrinsics(info: Any) -> Intrinsics:
    return Intrinsics.from_matrix(info.k, info.width, info.height)


def decode_transform(transform: Any) -> Transform:
    """Decode a geometry_msgs/Transform into a 4×4 matrix, in metres."""
    position, rotation = transform.translation, transform.rotation
    xyz = position.x, position.y, position.z
    xyzw = rotation.x, rotation.y, rotation.z, rotation.w
    is_valid = math.hypot(*xyz) < MAX_TRANSLATION and MIN_QUATERNION_NORM < math.hypot(*xyzw) < MAX_QUATERNION_NORM
    if not is_valid:  # NaN fails every comparison
        raise BidcdError(f"tf holds an invalid transform: translation {xyz}, rotation {xyzw}.")
    return from_quaternion(xyz, xyzw)


def decode_extrinsics(extrinsics: Any) -> Transform:
    """Decode realsense2_camera's extrinsics/depth_to_color into `colour_from_depth`, in metres."""
    rotation = np.reshape(extrinsics.rotation, (3, 3)).T  # stored by columns
    is_orthonormal = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3)
    if not (is_orthonormal and np.abs(extrinsics.translation).max() < MAX_IMAGER_OFFSET):
        raise BidcdError(f"The driver's extrinsics are invalid: {extrinsics}.")
    return rigid(rotation, extrinsics.translation)


def frame_name(frame_id: str) -> str:
    """Drop the leading slash that ROS 1 allowed in a frame's name."""
    return frame_id.lstrip("/")


def add_transform(tree: TransformTree, stamped: Any, *, static: bool) -> None:
    """Add a TransformStamped to a tree. A static one holds for all time."""
    parent, child = frame_name(stamped.header.frame_id), frame_name(stamped.child_frame_id)
    tree.add(parent, child, decode_transform(stamped.transform), None if static else stamp_ns(stamped))
