"""Telling patches of depth from stray readings."""

import cv2
import numpy as np

from bidcd.geometry.arrays import Depth, Mask

SPECKLE_PX = 30
SPECKLE_STEP = 0.01  # of the depth
LEVELS_PER_STEP = 4


def without_speckles(depth: Depth, size_px: int = SPECKLE_PX) -> Mask:
    """Mark the readings in smooth patches of over `size_px` pixels, or all readings if there is no such patch.

    Cracks of a pixel or two do not divide a patch.
    """
    valid = depth > 0
    # OpenCV filters integers by a fixed step. In the logarithm, that is a fixed share of the depth.
    centimetres = np.maximum(depth, np.float32(0.01)) * np.float32(100)
    levels = (cv2.log(centimetres) * (LEVELS_PER_STEP / SPECKLE_STEP)).astype(np.int16)
    levels = np.where(valid, levels, cv2.dilate(levels, None))
    cv2.filterSpeckles(levels, 0, size_px, LEVELS_PER_STEP)
    kept = valid & (levels > 0)
    return np.asarray(kept if kept.any() else valid)
