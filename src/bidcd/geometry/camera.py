"""The pinhole camera: x right, y down, z forward, and pixel centres at whole coordinates."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Points

MAX_IMAGE_SIDE = 8192  # pixels
MIN_FOCAL_PER_WIDTH = 0.02  # a field of view of 175°. A focal length below it is in millimetres, or normalised
MAX_FOCAL_PX = 1e5


@dataclass(frozen=True)
class Intrinsics:
    """An image's size, focal lengths and principal point, all in pixels. There is no lens distortion."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if max(self.width, self.height) > MAX_IMAGE_SIDE:
            raise BidcdError(f"{self.width}×{self.height} is past the limit of {MAX_IMAGE_SIDE} pixels a side.")
        has_focal_lengths = 0 < self.fx < np.inf and 0 < self.fy < np.inf
        if not (has_focal_lengths and np.isfinite(self.cx + self.cy)):
            raise BidcdError(f"The camera matrix needs positive focal lengths and finite values: {self}.")

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, width: int, height: int) -> Self:
        """Make intrinsics from a 3×3 camera matrix, and refuse one that is transposed or not in pixels."""
        (fx, _, cx), (_, fy, cy), last_row = np.reshape(matrix, (3, 3)).tolist()
        camera = cls(int(width), int(height), fx, fy, cx, cy)
        if any(last_row[:2]):
            raise BidcdError(f"The camera matrix is transposed: its last row is {last_row}, and must be [0, 0, 1].")
        if not MIN_FOCAL_PER_WIDTH * width < camera.fx < MAX_FOCAL_PX:
            raise BidcdError(f"A focal length of {camera.fx:g} fits no image {width} wide. It must be in pixels.")
        return camera

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=float)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def rays(self) -> Points:
        """The (H, W, 3) float32 ray of each pixel, with z = 1. The array is shared, and so read-only."""
        return _rays(self)

    def resized(self, width: int, height: int) -> Self:
        """Return the same field of view on another pixel grid."""
        scale_x = width / self.width
        scale_y = height / self.height
        # Scaling is about the image's corner, which lies half a pixel before the first pixel's centre.
        cx = (self.cx + 0.5) * scale_x - 0.5
        cy = (self.cy + 0.5) * scale_y - 0.5
        return replace(self, width=width, height=height, fx=self.fx * scale_x, fy=self.fy * scale_y, cx=cx, cy=cy)

    def unproject(self, depth: Depth) -> Points:
        """Turn depth into (H, W, 3) points in the optical frame. A hole gives the origin."""
        return np.asarray(self.rays * depth[..., None])

    def project(self, points: Points) -> Array:
        """Project (..., 3) points in the optical frame to pixels (u, v). They must be in front of the camera."""
        normalised = points[..., :2] / points[..., 2:]
        return np.asarray(normalised * (self.fx, self.fy) + (self.cx, self.cy))


@lru_cache(maxsize=16)
def _rays(camera: Intrinsics) -> Points:
    rays = np.ones((*camera.shape, 3), np.float32)
    rays[..., 0] = (np.arange(camera.width) - camera.cx) / camera.fx
    rays[..., 1] = (np.arange(camera.height)[:, None] - camera.cy) / camera.fy
    rays.flags.writeable = False
    return rays
