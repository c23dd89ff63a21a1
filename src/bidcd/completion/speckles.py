"""Telling patches of depth from stray readings."""

import cv2
import numpy as np

from bidcd.geometry.arrays import Depth, Mask

SPECKLE_PX = 30
SPECKLE_STEP = 0.01  # of the depth


def without_speckles(depth: Depth, size_px: int = SPECKLE_PX) -> Mask:
    """The readings that belong to a patch of some size, if any do. Cracks of a pixel or two do not divide one."""
    valid = depth > 0
    levels = (cv2.log(np.maximum(depth, np.float32(0.01)) * np.float32(100)) * (4 / SPECKLE_STEP)).astype(np.int16)
    levels = np.where(valid, levels, cv2.dilate(levels, None))
    cv2.filterSpeckles(levels, 0, size_px, 4)
    kept = valid & (levels > 0)
    return np.asarray(kept if kept.any() else valid)
