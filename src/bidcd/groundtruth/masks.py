"""Morphology on boolean images."""

import cv2
import numpy as np

from bidcd.geometry.arrays import Mask

REFERENCE_WIDTH = 1280


def scaled_px(pixels: float, width: int) -> int:
    """A setting's size, for an image of this width."""
    return int(pixels * width / REFERENCE_WIDTH + 0.5)


def _morph(operation: int, mask: Mask, radius: int) -> Mask:
    square = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), operation, square).view(bool))


def eroded(mask: Mask, radius: int) -> Mask:
    return _morph(cv2.MORPH_ERODE, mask, radius)


def dilated(mask: Mask, radius: int) -> Mask:
    return _morph(cv2.MORPH_DILATE, mask, radius)


def opened(mask: Mask, radius: int) -> Mask:
    return _morph(cv2.MORPH_OPEN, mask, radius)


def closed(mask: Mask, radius: int) -> Mask:
    return _morph(cv2.MORPH_CLOSE, mask, radius)


def large_blobs(mask: Mask, min_area: float) -> Mask:
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    large = statistics[:, cv2.CC_STAT_AREA] >= min_area
    large[0] = False
    return np.asarray(large.take(labels))


def blobs_touching(mask: Mask, seeds: Mask) -> Mask:
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    touched = np.bincount(labels[seeds & mask], minlength=count) > 0
    return np.asarray(touched.take(labels))
