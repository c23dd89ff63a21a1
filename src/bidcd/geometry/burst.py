"""Several images from one place: whether they show the same scene, and their mean depth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.geometry.frame import Frame

AVERAGING_TOLERANCE = 0.01  # as a share of a pixel's median depth: a reading farther from it is not averaged in

COMPARED_WIDTH = 320  # pixels: shrinking takes the noise out of colour
COLOUR_TOLERANCE = 25  # of 255, in any channel
DEPTH_TOLERANCE = 0.015  # as a share of the depth, up to a metre. Beyond that it grows, as the noise of stereo does
# A change counts only if it fills a square of this side, at `COMPARED_WIDTH`. Depth flickers in patches on shiny parts.
COLOUR_PATCH_PX = 2
DEPTH_PATCH_PX = 8

Rgbd: TypeAlias = tuple[Rgb, Depth]


def average_depth(burst: Sequence[Depth]) -> Depth:
    """Average several depth images of a still scene.

    Each pixel gets the mean of the readings near its median, or becomes a hole if under half of the images have such
    a reading. Sensor noise dithers the driver's 1 mm steps, so the mean is finer than they are.
    """
    if len(burst) == 1:
        return burst[0]
    ordered = np.sort(burst, axis=0)  # holes come first
    hole_count = np.count_nonzero(ordered == 0, axis=0)
    median_index = (hole_count + len(burst) - 1) // 2  # midway between the first reading and the last
    median = np.take_along_axis(ordered, median_index[None], axis=0)
    is_inlier = (ordered > 0) & (np.abs(ordered - median) <= AVERAGING_TOLERANCE * median)
    inlier_count = is_inlier.sum(axis=0)
    mean = ordered.sum(axis=0, where=is_inlier) / np.maximum(inlier_count, 1)
    return np.where(2 * inlier_count >= len(burst), mean, 0).astype(np.float32)


def shows_change(first: Rgbd, second: Rgbd) -> bool:
    """Say whether two exposures differ by more than noise. Depth need not be aligned to colour."""
    first_rgb, first_depth = first
    second_rgb, second_depth = second
    colour_differs = colour_change(small_colour(first_rgb), small_colour(second_rgb))
    depth_differs = depth_change(_small_depth(first_depth), _small_depth(second_depth))
    return _holds_square(colour_differs, COLOUR_PATCH_PX) or _holds_square(depth_differs, DEPTH_PATCH_PX)


def changed_share(first: Rgbd, second: Rgbd) -> float:
    """Measure the share that differs, of the pixels with depth in both exposures. Depth must be aligned to colour."""
    first_rgb, first_depth = first
    second_rgb, second_depth = second
    is_measured = (first_depth > 0) & (second_depth > 0)
    differs = colour_change(first_rgb, second_rgb) | depth_change(first_depth, second_depth)
    return float(np.sum(differs & is_measured) / max(is_measured.sum(), 1))


def colour_change(first: Rgb, second: Rgb) -> Mask:
    """Find the pixels that differ by more than a change of exposure explains."""
    gain = _brightness(first) / _brightness(second)
    difference = cv2.absdiff(first, cv2.convertScaleAbs(second, alpha=gain))
    red, green, blue = cv2.split(difference)
    return np.asarray(np.maximum(np.maximum(red, green), blue) > COLOUR_TOLERANCE)


def depth_change(first: Depth, second: Depth) -> Mask:
    """Find the pixels that have a reading in both images, and not the same one."""
    tolerance = DEPTH_TOLERANCE * first * np.maximum(first, 1)
    return np.asarray((first > 0) & (second > 0) & (np.abs(first - second) > tolerance))


def small_colour(rgb: Rgb) -> Rgb:
    """Shrink a colour image to at most `COMPARED_WIDTH`."""
    return _shrunk(rgb, cv2.INTER_AREA)


def small_frame(frame: Frame) -> Frame:
    """Shrink a frame to at most `COMPARED_WIDTH`, and drop its further streams."""
    depth = _small_depth(frame.depth)
    height, width = depth.shape
    intrinsics = frame.intrinsics.resized(width, height)
    return replace(frame, rgb=small_colour(frame.rgb), depth=depth, intrinsics=intrinsics, streams={})


def _small_depth(depth: Depth) -> Depth:
    return _shrunk(depth, cv2.INTER_NEAREST_EXACT)


def _brightness(rgb: Rgb) -> float:
    _, mean_green, _, _ = cv2.mean(rgb)
    return float(mean_green) + 1  # never 0, since it is divided by


def _shrunk(image: Array, interpolation: int) -> Array:
    height, width = image.shape[:2]
    if width <= COMPARED_WIDTH:
        return image
    size = COMPARED_WIDTH, max(round(height * COMPARED_WIDTH / width), 1)
    return np.asarray(cv2.resize(image, size, interpolation=interpolation))


def _holds_square(mask: Mask, side: int) -> bool:
    square = np.ones((side, side), np.uint8)
    eroded = cv2.erode(mask.view(np.uint8), square, borderValue=(0,))
    return bool(eroded.any())
