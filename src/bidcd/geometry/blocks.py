"""Sparse voxel grids, which hold only some cubic blocks of voxels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array

SIDE = 8  # voxels
VOXELS = SIDE**3
KEY_BITS = 21  # for each axis
KEY_ORIGIN = 1 << (KEY_BITS - 1)
_KEY_SHIFTS = KEY_BITS * np.array([2, 1, 0])


@dataclass(frozen=True, eq=False)
class Blocks:
    """A set of blocks. Values on it are arrays of shape (blocks, ..., SIDE, SIDE, SIDE), indexed by x, y and z."""

    keys: Array  # sorted: each packs the three coordinates of a block

    @classmethod
    def at(cls, coordinates: Array) -> Self:
        """The blocks at (N, 3) whole coordinates, which count blocks and may repeat."""
        return cls(np.unique(_keys(coordinates)))

    @property
    def coordinates(self) -> Array:
        return np.asarray((self.keys[:, None] >> _KEY_SHIFTS) % (1 << KEY_BITS) - KEY_ORIGIN)

    def __len__(self) -> int:
        return len(self.keys)

    def __or__(self, other: Self) -> Self:
        return type(self)(np.union1d(self.keys, other.keys))

    def find(self, coordinates: Array) -> Array:
        """The index of the block at each of (..., 3) coordinates, or -1 where there is none."""
        keys = _keys(coordinates)
        indices = np.searchsorted(self.keys, keys)
        found = np.append(self.keys, -1)[indices]
        return np.where(found == keys, indices, -1)

    def values_at(self, values: Array, voxels: Array, missing: float) -> Array:
        """The value at each of (N, 3) whole voxel coordinates."""
        indices = self.find(voxels // SIDE)
        is_held = indices >= 0
        found = np.full(len(voxels), missing, values.dtype)
        found[is_held] = values[indices[is_held], *(voxels[is_held] % SIDE).T]
        return found


def split_into_blocks(dense: Array) -> Array:
    """From (X, Y, Z) voxels to (X / SIDE, Y / SIDE, Z / SIDE, SIDE, SIDE, SIDE)."""
    x, y, z = (length // SIDE for length in dense.shape)
    return dense.reshape(x, SIDE, y, SIDE, z, SIDE).transpose(0, 2, 4, 1, 3, 5)


def _keys(coordinates: Array) -> Array:
    shifted = coordinates.astype(np.int64) + KEY_ORIGIN
    return np.asarray(shifted[..., 0] << 2 * KEY_BITS | shifted[..., 1] << KEY_BITS | shifted[..., 2])
