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
    is_valid = depth > 0
    valid_in_window = cv2.boxFilter(
        is_valid.view(np.uint8), cv2.CV_16U, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    holes = np.flatnonzero(~is_valid & (valid_in_window >= side * side / 2))
    sigma_px = settings.fill_sigma_px * depth.shape[1] / REFERENCE_WIDTH
    return _joint_bilateral_filter(depth, rgb, holes, radius, sigma_px, settings.fill_sigma_rgb)


@kernel
def _joint_bilateral_filter(
    depth: Depth, rgb: Rgb, holes: Array, radius: int, sigma_px: float, sigma_rgb: float
) -> Depth:
    """Give each hole, by flat index, the mean of the depths around it, weighted by nearness in place and colour."""
    height, width = depth.shape
    filled = depth.copy()
    window_area = (2 * radius + 1) ** 2
    exponents, depths = np.empty(window_area), np.empty(window_area)
    for hole in holes:
        row, column = hole // width, hole % width
        count = 0
        for y in range(max(row - radius, 0), min(row + radius + 1, height)):
            for x in range(max(column - radius, 0), min(column + radius + 1, width)):
                if depth[y, x] > 0:
                    colour_squared = 0.0
                    for channel in range(3):
                        colour_squared += (np.float64(rgb[y, x, channel]) - rgb[row, column, channel]) ** 2
                    pixels_squared = (y - row) ** 2 + (x - column) ** 2
                    exponents[count] = colour_squared / sigma_rgb**2 + pixels_squared / sigma_px**2
                    depths[count] = depth[y, x]
                    count += 1

        # Measured from the best match, so that the weights cannot all underflow to zero.
        least_exponent = exponents[:count].min()
        weighted_sum = total_weight = 0.0
        for index in range(count):
            weight = np.exp(-0.5 * (exponents[index] - least_exponent))
            weighted_sum += weight * depths[index]
            total_weight += weight
        filled[row, column] = weighted_sum / total_weight
    return filled
