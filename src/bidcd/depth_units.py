"""Depth as stored in 16-bit images."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth


def depth_to_units(depth: Depth, mm_per_unit: float) -> Array:
    """Metres as uint16. What does not fit becomes 0."""
    with np.errstate(over="ignore"):
        units = np.rint(depth * np.float32(1000 / mm_per_unit))
    return np.where((units > 0) & (units <= np.iinfo(np.uint16).max), units, 0).astype(np.uint16)


def depth_from_units(units: Array, mm_per_unit: float) -> Depth:
    return np.asarray(units.astype(np.float32) / np.float32(1000 / mm_per_unit))
