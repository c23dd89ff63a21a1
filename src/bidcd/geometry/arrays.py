"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Transform: TypeAlias = Array  # (4, 4) float64, rigid
Points: TypeAlias = Array  # (..., 3)
Depth: TypeAlias = Array  # (H, W) float32 distance along the optical axis; 0 for none
Rgb: TypeAlias = Array  # (H, W, 3) uint8
Mask: TypeAlias = Array  # (H, W) bool
