"""The pinhole camera: x right, y down, z forward, and pixel centres at whole coordinates."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Points

MAX_IMAGE_SIDE = 8192
MAX_FOCAL_PX = 1e5


@dataclass(frozen=True)
class Intrinsics:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def __post_init__(self) -> None:
        if max(self.width, self.height) > MAX_IMAGE_SIDE:
            raise BidcdError(f"{self.width}×{self.height} is past the limit of {MAX_IMAGE_SIDE} pixels a side.")
        if not (0 < self.fx < np.inf and 0 < self.fy < np.inf and np.isfinite(self.cx + self.cy)):
            raise BidcdError(f"The camera matrix needs positive focal lengths and finite values: {self}.")

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, width: int, height: int) -> Self:
        k = np.reshape(matrix, (3, 3)).tolist()
        camera = cls(int(width), int(height), k[0][0], k[1][1], k[0][2], k[1][2])
        if k[2][0] or k[2][1]:
            raise BidcdError(f"The camera matrix is transposed: its last row is {k[2]}, and must be [0, 0, 1].")
        if not 0.02 * width < camera.fx < MAX_FOCAL_PX:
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
        """(H, W, 3) float32 directions with z = 1, so that a ray's parameter is depth. Shared: read-only."""
        return _rays(self)

    def resized(self, width: int, height: int) -> Self:
        """The same field of view on another pixel grid."""
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy)

    def unproject(self, depth: Depth) -> Points:
        return np.asarray(self.rays * depth[..., None])

    def project(self, points: Points) -> Array:
        """Pixel coordinates (u, v) of points in front of the camera."""
        return np.asarray(points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy))


@lru_cache(maxsize=16)
def _rays(camera: Intrinsics) -> Points:
    rays = np.ones((*camera.shape, 3), np.float32)
    rays[..., 0] = (np.arange(camera.width) - camera.cx) / camera.fx
    rays[..., 1] = (np.arange(camera.height)[:, None] - camera.cy) / camera.fy
    rays.flags.writeable = False
    return rays
