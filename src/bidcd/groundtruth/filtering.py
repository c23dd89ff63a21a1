"""Algorithm 1: depth filtering, one frame at a time."""

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Depth, Mask
from bidcd.groundtruth import masks
from bidcd.groundtruth.masks import scaled_px
from bidcd.parallel import kernel


def clean_depth(depth: Depth, allowed: Mask, settings: GroundTruthSettings) -> Depth:
    width = depth.shape[1]
    valid = allowed & (depth > 0)
    # Some sensors leave a one-pixel grid of holes, which erosion alone would grow over the whole image.
    solid = masks.closed(valid, 1)
    solid = masks.eroded(solid, scaled_px(settings.erosion_px, width))
    solid = masks.opened(solid, scaled_px(settings.opening_px, width))
    solid = masks.large_blobs(solid, settings.min_blob_px * (width / masks.REFERENCE_WIDTH) ** 2)
    cleaned = depth * (valid & solid)
    _remove_cell_outliers(cleaned, max(scaled_px(settings.grid_cell_px, width), 2), settings.max_cell_deviation)
    return np.asarray(cleaned)


@kernel
def _remove_cell_outliers(depth: Depth, side: int, max_deviation: float) -> None:
    readings = np.empty(side * side, np.float32)
    for top in range(0, depth.shape[0], side):
        for left in range(0, depth.shape[1], side):
            cell = depth[top : top + side, left : left + side]
            count, nearest, farthest = 0, 1e9, 0.0
            for value in cell.flat:
                if value > 0:
                    readings[count] = value
                    count, nearest, farthest = count + 1, min(nearest, value), max(farthest, value)
            if farthest - nearest <= max_deviation:
                continue
            median = np.median(readings[:count])
            for row, column in np.ndindex(cell.shape):
                if abs(cell[row, column] - median) > max_deviation:
                    cell[row, column] = 0
