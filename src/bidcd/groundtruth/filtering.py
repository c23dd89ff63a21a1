"""Algorithm 1: depth filtering, one frame at a time."""

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Depth, Mask
from bidcd.groundtruth import masks
from bidcd.groundtruth.masks import scaled_px
from bidcd.parallel import kernel


def clean_depth(depth: Depth, allowed: Mask, settings: GroundTruthSettings) -> Depth:
    """Keep the readings that are in the `allowed` mask, in large blobs, and near their grid cell's median."""
    width = depth.shape[1]
    min_blob_area = settings.min_blob_px * (width / masks.REFERENCE_WIDTH) ** 2
    cell_side = max(scaled_px(settings.grid_cell_px, width), 2)

    is_valid = allowed & (depth > 0)
    # Some sensors leave a one-pixel grid of holes, which erosion alone would grow over the whole image.
    blobs = masks.closed(is_valid, 1)
    blobs = masks.eroded(blobs, scaled_px(settings.erosion_px, width))
    blobs = masks.opened(blobs, scaled_px(settings.opening_px, width))
    blobs = masks.large_blobs(blobs, min_blob_area)
    cleaned = depth * (is_valid & blobs)
    _remove_cell_outliers(cleaned, cell_side, settings.max_cell_deviation)
    return np.asarray(cleaned)


@kernel
def _remove_cell_outliers(depth: Depth, side: int, max_deviation: float) -> None:
    """Clear, in place, the readings that are over `max_deviation` metres from the median of their square cell."""
    readings = np.empty(side * side, np.float32)
    for top in range(0, depth.shape[0], side):
        for left in range(0, depth.shape[1], side):
            cell = depth[top : top + side, left : left + side]
            count = 0
            nearest, farthest = 1e9, 0.0
            for reading in cell.flat:
                if reading > 0:
                    readings[count] = reading
                    count += 1
                    nearest, farthest = min(nearest, reading), max(farthest, reading)
            if farthest - nearest <= max_deviation:
                continue  # nothing can be an outlier, which saves the median
            median = np.median(readings[:count])
            for row, column in np.ndindex(cell.shape):
                if abs(cell[row, column] - median) > max_deviation:
                    cell[row, column] = 0
