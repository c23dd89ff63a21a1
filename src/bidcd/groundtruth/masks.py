"""Morphology on boolean images."""

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask
from bidcd.parallel import kernel

REFERENCE_WIDTH = 1280  # of the image that sizes in pixels are given for


def scaled_px(pixels: float, width: int) -> int:
    """Scale a size in pixels from the reference width to an image of this width."""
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
    """Keep the connected components that have at least `min_area` pixels."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    return _in_large_component(labels.ravel(), count, float(min_area)).reshape(mask.shape)


def blobs_touching(mask: Mask, seeds: Mask) -> Mask:
    """Keep the connected components that hold a seed pixel."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    touched = np.bincount(labels[seeds & mask], minlength=count) > 0
    return np.asarray(touched.take(labels))


@kernel
def _in_large_component(labels: Array, count: int, min_area: float) -> Mask:
    """Measure the components by runs of one label, which is several times quicker than OpenCV's statistics."""
    areas = np.zeros(count, np.int64)
    run_start = 0
    for index in range(1, len(labels)):
        if labels[index] != labels[index - 1]:
            areas[labels[index - 1]] += index - run_start
            run_start = index
    areas[labels[-1]] += len(labels) - run_start
    is_large = areas >= min_area
    is_large[0] = False  # the background
    in_large: Mask = np.empty(len(labels), np.bool_)
    for index in range(len(labels)):
        in_large[index] = is_large[np.uint32(labels[index])]
    return in_large
