"""Decoding PNG and JPEG images, and encoding PNG."""

import io
import struct

import cv2
import numpy as np
from isal import isal_zlib
from PIL import Image

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import MAX_IMAGE_SIDE

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_GREY, PNG_RGB = 0, 2  # colour types
PNG_UP_FILTER = 2  # each byte is stored as its difference from the one above
COMPRESSION_LEVEL = 1


def encode_png(image: Array) -> bytes:
    """Encode a grey or RGB image of uint8 or uint16. ISA-L compresses several times faster than OpenCV's zlib."""
    if image.dtype not in (np.uint8, np.uint16) or image.shape[2:] not in ((), (3,)):
        raise ValueError(f"A PNG cannot hold {image.dtype} values in the shape {image.shape}.")
    height, width = image.shape[:2]
    big_endian = np.ascontiguousarray(image, image.dtype.newbyteorder(">"))
    rows = big_endian.reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = PNG_UP_FILTER  # each row starts with its filter
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])

    colour_type = PNG_GREY if image.ndim == 2 else PNG_RGB
    bit_depth = 8 * image.itemsize
    header = struct.pack(">IIBBxxx", width, height, bit_depth, colour_type)
    pixels = isal_zlib.compress(filtered.data, COMPRESSION_LEVEL)
    return b"".join([PNG_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", pixels), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, content: bytes) -> bytes:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def decode_image(content: bytes, flags: int, source: object) -> Array:
    """Decode an image file's content as `cv2.imdecode` does with these flags. `source` names it in errors."""
    too_large = BidcdError(f"{source} is past the limit of {MAX_IMAGE_SIDE} pixels a side.")
    damaged = BidcdError(f"{source} is damaged, or not a PNG or JPEG image.")
    # Pillow looks first: OpenCV would unpack an image of any size, and print its own complaints.
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "TIFF")) as header:
            if max(header.size) > MAX_IMAGE_SIDE:
                raise too_large
            header.verify()
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError):
        raise damaged from None
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        raise damaged
    return np.asarray(pixels)
