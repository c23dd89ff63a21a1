"""The model of a stereo camera's systematic depth error."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.camera import Intrinsics

TERMS = "scale", "offset", "tilt_x", "tilt_y", "curvature_xx", "curvature_xy", "curvature_yy"
MIN_INVERSE_DEPTH = 0.01  # 1/m: a reading that lands beyond 100 m has lost all its disparity, and becomes a hole


@dataclass(frozen=True)
class DepthCorrection:
    """Turns a camera's readings into true depth. Stereo errs in disparity, so the model is affine in inverse depth:

        1 / true = 1 / (scale · reading) + offset + tilt · (x, y) + curvature · (x², xy, y²)

    Here x and y are normalised image coordinates, (u - cx) / fx and (v - cy) / fy. All terms but `scale` are in 1/m.
    """

    scale: float = 1.0
    offset: float = 0.0
    tilt: tuple[float, float] = (0.0, 0.0)
    curvature: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @classmethod
    def from_vector(cls, vector: Array) -> Self:
        """Make the correction whose `vector` this is."""
        gain, offset, tilt_x, tilt_y, xx, xy, yy = map(float, vector)
        return cls(scale=1 / (1 + gain), offset=offset, tilt=(tilt_x, tilt_y), curvature=(xx, xy, yy))

    @property
    def vector(self) -> Array:
        """The coefficients of `basis`, in the order of `TERMS`. All are zero for no correction."""
        return np.array([1 / self.scale - 1, self.offset, *self.tilt, *self.curvature])

    @staticmethod
    def basis(x: Array, y: Array, reading: Array) -> Array:
        """Return the (..., 7) Jacobian of true inverse depth with respect to `vector`, for least squares."""
        return np.stack([1 / reading, np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)

    def then(self, later: Self) -> Self:
        """Compose two corrections into the one that applies this one first, and then `later`."""
        combined = self.vector / later.scale + later.vector
        return self.from_vector(combined)

    def apply(self, reading: Depth, intrinsics: Intrinsics) -> Depth:
        """Turn a reading into true depth, both in metres. Holes stay holes."""
        if self == NO_CORRECTION:
            return reading
        inverse = _inverse_of(reading, self.scale)
        inverse += _inverse_depth_shift(self, intrinsics)
        return _depth_from(inverse)

    def distort(self, depth: Depth, intrinsics: Intrinsics) -> Depth:
        """Turn true depth into the reading of a camera that needs this correction. This undoes `apply`."""
        inverse = _inverse_of(depth)
        inverse -= _inverse_depth_shift(self, intrinsics)
        return _depth_from(inverse, self.scale)


NO_CORRECTION = DepthCorrection()


@lru_cache(maxsize=8)
def _inverse_depth_shift(correction: DepthCorrection, intrinsics: Intrinsics) -> Array:
    """Sum all terms but the scale, for each pixel, in 1/m."""
    x = intrinsics.rays[:1, :, 0]  # one row
    y = intrinsics.rays[:, :1, 1]  # one column
    tilt_x, tilt_y = correction.tilt
    xx, xy, yy = correction.curvature
    by_column = correction.offset + tilt_x * x + xx * x * x
    by_row = tilt_y * y + yy * y * y
    return np.asarray(by_column + by_row + xy * x * y, np.float32)


def _inverse_of(depth: Depth, scale: float = 1.0) -> Array:
    """Return 1 / (scale · depth), which is infinite in holes."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.float32(1 / scale) / depth)


def _depth_from(inverse: Array, scale: float = 1.0) -> Depth:
    """Undo `_inverse_of`. This works in place, since in the live node a new array costs more than the arithmetic."""
    inverse[inverse <= MIN_INVERSE_DEPTH] = np.inf
    return np.asarray(np.divide(np.float32(1 / scale), inverse, out=inverse))
