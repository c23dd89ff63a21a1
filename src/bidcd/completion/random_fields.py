"""Random images and masks, from which augmentations are made. A pair of numbers is a range to draw from."""

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Mask
from bidcd.learning.grid import smooth_noise

MIN_SPOT_PX, MAX_SPOT_PX = 4, 52


def undulation(
    shape: tuple[int, ...], focal: float, rng: Generator, *, size_px: tuple[float, float], max_footprints: float
) -> Array:
    """Draw a smooth factor on depth, whose deviation is up to `max_footprints` widths of a pixel."""
    noise = smooth_noise(shape, rng.uniform(*size_px), rng)
    deviation = np.float32(rng.uniform(0, max_footprints) / focal)
    return np.asarray(1 + noise * deviation)


def random_blobs(
    shape: tuple[int, ...], rng: Generator, *, size_px: tuple[float, float], threshold: tuple[float, float]
) -> Mask:
    """Mark where smooth noise is above a threshold, which is in standard deviations."""
    noise = smooth_noise(shape, rng.uniform(*size_px), rng)
    return np.asarray(noise > rng.uniform(*threshold))


def random_spots(shape: tuple[int, ...], rng: Generator) -> Mask:
    """Draw holes that say nothing of what is there, as glare makes. Their shapes vary, or they would be recognised."""
    spots = np.zeros(shape, np.uint8)
    count = rng.integers(1, 5)
    least, most = (0, 0, MIN_SPOT_PX, MIN_SPOT_PX), (*shape, MAX_SPOT_PX, MAX_SPOT_PX)
    for row, column, height, width in rng.integers(least, most, (count, 4)).tolist():
        angle_deg = rng.choice([0, rng.uniform(0, 180)])
        box = (column, row), (width, height), angle_deg
        if rng.random() < 0.5:
            cv2.ellipse(spots, box, 1, cv2.FILLED)
        else:
            cv2.fillConvexPoly(spots, cv2.boxPoints(box).astype(np.int32), 1)
    return spots.view(bool)


def distance_from_random_line(shape: tuple[int, ...], rng: Generator) -> Array:
    """Give each pixel's signed distance, in pixels, from a random line across the image."""
    angle = rng.uniform(0, 2 * np.pi)
    row, column = rng.uniform(0, shape)
    rows, columns = np.indices(shape, np.float32, sparse=True)
    return np.asarray((rows - row) * np.sin(angle) + (columns - column) * np.cos(angle), np.float32)
