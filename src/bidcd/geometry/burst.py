"""Several images from one place: whether they show the same scene, and their mean depth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.geometry.frame import Frame

AGREEMENT = 0.01  # of the depth

COMPARED_WIDTH = 320  # pixels: shrinking takes the noise out of colour
COLOUR_CHANGE = 25  # of 255, in any channel
DEPTH_CHANGE = 0.015  # of the depth, up to a metre. Beyond, it grows as the noise of stereo does
# The side of the least square that must change, in pixels at that width. Depth flickers in patches, on shiny parts.
COLOUR_PATCH, DEPTH_PATCH = 2, 8

Rgbd: TypeAlias = tuple[Rgb, Depth]


def average_depth(burst: Sequence[Depth]) -> Depth:
    """One image from several of a still scene: the mean of the readings near each pixel's median, where at
    least half of the images have one. Sensor noise dithers the driver's 1 mm steps, so the mean is finer."""
    if len(burst) == 1:
        return burst[0]
    ordered = np.sort(burst, axis=0)
    missing = np.count_nonzero(ordered == 0, axis=0)
    median = np.take_along_axis(ordered, (missing + len(burst) - 1)[None] // 2, axis=0)
    agrees = (ordered > 0) & (np.abs(ordered - median) <= AGREEMENT * median)
    count = agrees.sum(axis=0)
    mean = ordered.sum(axis=0, where=agrees) / np.maximum(count, 1)
    return np.where(2 * count >= len(burst), mean, 0).astype(np.float32)


def shows_change(first: Rgbd, second: Rgbd) -> bool:
    """Whether something has moved between two exposures, as against noise. Depth need not be aligned to colour."""
    colour = colour_change(small_colour(first[0]), small_colour(second[0]))
    depth = depth_change(small_depth(first[1]), small_depth(second[1]))
    return _holds_square(colour, COLOUR_PATCH) or _holds_square(depth, DEPTH_PATCH)


def changed_share(first: Rgbd, second: Rgbd) -> float:
    """Measure the share of the pixels with depth in both exposures that differ. Depth must be aligned to colour."""
    is_measured = (first[1] > 0) & (second[1] > 0)
    differs = colour_change(first[0], second[0]) | depth_change(first[1], second[1])
    return float(np.sum(differs & is_measured) / max(is_measured.sum(), 1))


def colour_change(first: Rgb, second: Rgb) -> Mask:
    """Find the pixels that differ by more than a change of exposure explains."""
    gain = (cv2.mean(first)[1] + 1) / (cv2.mean(second)[1] + 1)
    red, green, blue = cv2.split(cv2.absdiff(first, cv2.convertScaleAbs(second, alpha=gain)))
    return np.asarray(np.maximum(np.maximum(red, green), blue) > COLOUR_CHANGE)


def depth_change(first: Depth, second: Depth) -> Mask:
    """Find the pixels that have a reading in both images, and not the same one."""
    tolerance = DEPTH_CHANGE * first * np.maximum(first, 1)
    return np.asarray((first > 0) & (second > 0) & (np.abs(first - second) > tolerance))


def small_colour(rgb: Rgb) -> Rgb:
    return _shrunk(rgb, cv2.INTER_AREA)


def small_depth(depth: Depth) -> Depth:
    return _shrunk(depth, cv2.INTER_NEAREST_EXACT)


def small_frame(frame: Frame) -> Frame:
    """The frame at no more than `COMPARED_WIDTH`, without its further streams."""
    rgb, depth = small_colour(frame.rgb), small_depth(frame.depth)
    return replace(frame, rgb=rgb, depth=depth, intrinsics=frame.intrinsics.resized(*depth.shape[::-1]), streams={})


def _shrunk(image: Array, interpolation: int) -> Array:
    height, width = image.shape[:2]
    if width <= COMPARED_WIDTH:
        return image
    size = COMPARED_WIDTH, max(round(height * COMPARED_WIDTH / width), 1)
    return np.asarray(cv2.resize(image, size, interpolation=interpolation))


def _holds_square(mask: Mask, side: int) -> bool:
    return bool(cv2.erode(mask.view(np.uint8), np.ones((side, side), np.uint8), borderValue=(0,)).any())
