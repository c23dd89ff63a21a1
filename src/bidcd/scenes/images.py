"""Finding, encoding and decoding a layer's images."""

from pathlib import Path

import cv2
import numpy as np

from bidcd.depth_units import depth_from_units, depth_to_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.image_files import decode_image, encode_png
from bidcd.scenes.layout import ID_DIGITS, MM_PER_UNIT, Layer
from bidcd.user_files import list_folder, require_size

SUFFIXES = (".png", ".jpg", ".jpeg")
MAX_IMAGE_MB = 250


def numbered_images(folder: Path) -> dict[int, Path]:
    """Find the images in a layer's folder, by frame id."""
    paths = sorted(filter(_is_numbered_image, list_folder(folder)), key=_preference)
    return {int(path.stem): path for path in paths}


def _preference(path: Path) -> tuple[bool, bool]:
    """Rank the images of one frame: a PNG wins over a JPEG, and then 000001 over 1."""
    return path.suffix.lower() == ".png", len(path.stem) == ID_DIGITS


def frame_id_of(entry: Path) -> int | None:
    """Return the frame whose image a path is, if it is one. The path is relative to the scene."""
    is_in_layer = len(entry.parts) == 2 and entry.parts[0] in list(Layer)
    return int(entry.stem) if is_in_layer and _is_numbered_image(entry) else None


def _is_numbered_image(path: Path) -> bool:
    return path.stem.isdecimal() and path.suffix.lower() in SUFFIXES


def encode(layer: Layer, image: Array, mm_per_unit: float = MM_PER_UNIT) -> bytes:
    """Encode an image as a PNG: depth from metres, a mask from bool, and any other layer as it is."""
    if layer.is_depth:
        image = depth_to_units(image, mm_per_unit)
    elif layer.is_mask:
        image = image.astype(bool) * np.uint8(255)
    return encode_png(image)


def read(layer: Layer, path: Path, mm_per_unit: float = MM_PER_UNIT) -> Array:
    """Read an image file: depth as float32 metres, a mask as bool, and colour as RGB."""
    require_size(path, MAX_IMAGE_MB, "an image")
    # Turning an image by its EXIF tag would take it out of line with depth.
    flags = (cv2.IMREAD_COLOR if layer is Layer.RGB else cv2.IMREAD_ANYDEPTH) | cv2.IMREAD_IGNORE_ORIENTATION
    image = decode_image(path.read_bytes(), flags, path)
    if layer is Layer.RGB:
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    if layer.is_depth:
        if image.dtype != np.uint16:
            raise BidcdError(
                f"{path} holds {image.dtype} values. Depth must be a 16-bit PNG, and not a picture of depth "
                "such as RealSense Viewer's snapshot. The Viewer's own recording can be read as it is."
            )
        return depth_from_units(image, mm_per_unit)
    return np.asarray(image > 0 if layer.is_mask else image)
