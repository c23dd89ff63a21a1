"""The box in which a scene's parts lie."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Points

MAX_SIDE = 5.0  # metres
DEPTH_BELOW_TABLE = 0.02  # metres by which a cell's workspace reaches below the table top


@dataclass(frozen=True)
class Workspace:
    """A box along the base frame's axes: (lower, upper) limits in metres."""

    x: tuple[float, float]
    y: tuple[float, float]
    z: tuple[float, float]

    def __post_init__(self) -> None:
        if not np.all(self.size > 0):
            raise BidcdError(f"Each lower limit of the workspace must be below its upper limit: {self}.")
        if self.size.max() > MAX_SIDE:
            raise BidcdError(f"The workspace ({self}) is over {MAX_SIDE:g} m across. Are those millimetres?")

    @classmethod
    def from_limits(cls, limits: ArrayLike) -> Self:
        """Make a workspace from x0, x1, y0, y1, z0, z1."""
        x, y, z = ((low, high) for low, high in np.reshape(limits, (3, 2)).astype(float).tolist())
        return cls(x, y, z)

    @property
    def limits(self) -> Array:
        """The (3, 2) lower and upper limits, by axis."""
        return np.array([self.x, self.y, self.z])

    @property
    def size(self) -> Array:
        return np.diff(self.limits)[:, 0]

    @property
    def centre(self) -> Array:
        return np.asarray(self.limits.mean(axis=1))

    @property
    def focus(self) -> Array:
        """The middle of the table top, at which viewpoints aim."""
        x, y, _ = self.centre
        bottom = self.z[0]
        half_height = self.size[2] / 2
        return np.array([x, y, bottom + min(DEPTH_BELOW_TABLE, half_height)])

    @property
    def corners(self) -> Points:
        return np.array(list(product(self.x, self.y, self.z)))

    def grown(self, margin: float) -> Self:
        return self.from_limits(self.limits + np.array([-margin, margin]))

    def contains(self, points: Points) -> Array:
        """Say which of (..., 3) points in the base frame lie inside."""
        # Axis by axis, since NumPy is slow to reduce over three neighbouring values.
        x, y, z = np.moveaxis(np.asarray(points), -1, 0)
        (x0, x1), (y0, y1), (z0, z1) = self.limits
        in_x = (x >= x0) & (x <= x1)
        in_y = (y >= y0) & (y <= y1)
        in_z = (z >= z0) & (z <= z1)
        return np.asarray(in_x & in_y & in_z)

    def __str__(self) -> str:
        return " ".join(f"{limit:.3f}" for limit in self.limits.ravel())
