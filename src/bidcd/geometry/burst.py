from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Depth

AGREEMENT = 0.01  # of the depth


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
