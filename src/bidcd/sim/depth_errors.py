"""What a real camera gets wrong and a block matcher on perfect images does not: a systematic error, and ripple."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.geometry.depth_correction import DepthCorrection

# The least and the most of each term, in either direction. A D435 on an arm had an offset of 0.027 and tilts of
# 0.066 and 0.02 per metre.
SCALE_ERROR = (0.01, 0.02)
OFFSET = (0.01, 0.03)
TILT_X = (0.02, 0.06)
TILT_Y = (0.01, 0.03)
CURVATURE = (0.0, 0.015)

# Ripple, in pixels of an infrared image 1280 wide: bench/depth_noise.py compares it with real cameras'.
RIPPLE_WIDTH = 1280
CHANGING_DEVIATION_PX, CHANGING_GRAIN_PX = 0.12, 5.0
FIXED_DEVIATION_PX, FIXED_GRAIN_PX = 0.05, 12.0
RIPPLE_STEP_PX = 4  # it is smooth, so it is drawn on a coarser grid


def draw_depth_error(rng: Generator, multiplier: float = 1.0) -> DepthCorrection:
    """Draw the correction that a random camera needs. Every term is `multiplier` times a real camera's."""
    least, most = np.transpose([SCALE_ERROR, OFFSET, TILT_X, TILT_Y, CURVATURE, CURVATURE, CURVATURE])
    signs = rng.choice([-1, 1], len(least))
    return DepthCorrection.from_vector(multiplier * signs * rng.uniform(least, most))


def reading_long_by(error: DepthCorrection, share: float) -> DepthCorrection:
    """Give `error` the scale of a camera that reads long by `share`, or short if that is negative."""
    return replace(error, scale=1 / (1 + share))


def draw_ripple(shape: tuple[int, int], camera_seed: int, rng: Generator) -> Array:
    """Draw one view's smooth noise in disparity, in pixels. The part that `camera_seed` gives is in every view.

    It scales with the image, so that it is as many millimetres at any width.
    """
    height, width = shape
    columns = RIPPLE_WIDTH // RIPPLE_STEP_PX
    grid = round(columns * height / width), columns
    changing = CHANGING_DEVIATION_PX * _smooth_noise(grid, CHANGING_GRAIN_PX, rng)
    ripple = (changing + _fixed_ripple(grid, camera_seed)) * (width / RIPPLE_WIDTH)
    return np.asarray(cv2.resize(ripple, (width, height)))


@lru_cache(maxsize=8)
def _fixed_ripple(grid: tuple[int, int], camera_seed: int) -> Array:
    return FIXED_DEVIATION_PX * _smooth_noise(grid, FIXED_GRAIN_PX, np.random.default_rng(camera_seed))


def _smooth_noise(grid: tuple[int, int], grain_px: float, rng: Generator) -> Array:
    """Draw noise with a deviation of 1, blurred by a Gaussian of `grain_px`."""
    blurred = cv2.GaussianBlur(rng.standard_normal(grid, np.float32), (0, 0), grain_px / RIPPLE_STEP_PX)
    return np.asarray(blurred / blurred.std())
