"""PNG and JPEG bytes as pixels."""

import io

import cv2
import numpy as np
from PIL import Image

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import MAX_IMAGE_SIDE


def decode_image(content: bytes, flags: int, source: object) -> Array:
    """Pillow looks first: OpenCV would unpack an image of any size, and print its own complaints."""
    too_large = BidcdError(f"{source} is past the limit of {MAX_IMAGE_SIDE} pixels a side.")
    damaged = BidcdError(f"{source} is damaged, or not a PNG or JPEG image.")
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
