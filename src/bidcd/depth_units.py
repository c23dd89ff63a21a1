"""Depth as stored in 16-bit images."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth


def depth_to_units(depth: Depth, mm_per_unit: float) -> Array:
    """Convert depth in metres to uint16. What does not fit becomes 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = depth * np.float32(1000 / mm_per_unit)
        units = np.rint(scaled, out=scaled).astype(np.uint16)
    units *= (scaled > 0) & (scaled <= np.iinfo(np.uint16).max)
    return np.asarray(units)


def depth_from_units(units: Array, mm_per_unit: float) -> Depth:
    """Convert stored integers to depth in float32 metres."""
    return np.asarray(np.divide(units, np.float32(1000 / mm_per_unit), dtype=np.float32))
