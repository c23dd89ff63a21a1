"""Equation 1: bilateral filling of the holes in a projected mesh."""

import cv2
import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.groundtruth.masks import REFERENCE_WIDTH, scaled_px
from bidcd.parallel import kernel


def fill_holes(depth: Depth, rgb: Rgb, settings: GroundTruthSettings) -> Depth:
    """Fill each hole pixel whose window is at least half valid. Valid pixels stay as they are."""
    radius = scaled_px(settings.fill_radius_px, depth.shape[1])
    side = 2 * radius + 1
    valid = depth > 0
    count = cv2.boxFilter(
        valid.view(np.uint8), cv2.CV_16U, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    holes = np.flatnonzero(~valid & (count >= side * side / 2))
    sigma_px = settings.fill_sigma_px * depth.shape[1] / REFERENCE_WIDTH
    return _bilateral(depth, rgb, holes, radius, sigma_px, settings.fill_sigma_rgb)


@kernel
def _bilateral(depth: Depth, rgb: Rgb, holes: Array, radius: int, sigma_px: float, sigma_rgb: float) -> Depth:
    height, width = depth.shape
    filled = depth.copy()
    exponents, readings = np.empty((2 * radius + 1) ** 2), np.empty((2 * radius + 1) ** 2)
    for hole in holes:
        row, column, count = hole // width, hole % width, 0
        for y in range(max(row - radius, 0), min(row + radius + 1, height)):
            for x in range(max(column - radius, 0), min(column + radius + 1, width)):
                if depth[y, x] > 0:
                    colour = 0.0
                    for channel in range(3):
                        colour += (np.float64(rgb[y, x, channel]) - rgb[row, column, channel]) ** 2
                    exponents[count] = colour / sigma_rgb**2 + ((y - row) ** 2 + (x - column) ** 2) / sigma_px**2
                    readings[count] = depth[y, x]
                    count += 1
        # Measured from the best match, so that the weights cannot all underflow to zero.
        best, total, weights = exponents[:count].min(), 0.0, 0.0
        for index in range(count):
            weight = np.exp(-0.5 * (exponents[index] - best))
            total, weights = total + weight * readings[index], weights + weight
        filled[row, column] = total / weights
    return filled
