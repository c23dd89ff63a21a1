"""Sparse voxel grids, which hold only some cubic blocks of voxels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array

SIDE = 8  # voxels along a block's edge
VOXELS = SIDE**3  # in a block

# A block's key packs its x, y and z into one int64, so that blocks can be sorted and searched.
KEY_BITS = 21  # for each axis
KEY_ORIGIN = 1 << (KEY_BITS - 1)  # added to each coordinate, so that none is negative
_KEY_SHIFTS = KEY_BITS * np.array([2, 1, 0])


@dataclass(frozen=True, eq=False)
class Blocks:
    """A set of blocks. Values on it are arrays of shape (blocks, ..., SIDE, SIDE, SIDE), indexed by x, y and z."""

    keys: Array  # sorted, and each only once

    @classmethod
    def at(cls, coordinates: Array) -> Self:
        """Make the set of the blocks at (N, 3) integer block coordinates, which may repeat."""
        return cls(np.unique(_keys(coordinates)))

    @property
    def coordinates(self) -> Array:
        """The (N, 3) integer coordinates of the blocks. Times `SIDE`, they are those of each one's first voxel."""
        unpacked = (self.keys[:, None] >> _KEY_SHIFTS) % (1 << KEY_BITS)
        return np.asarray(unpacked - KEY_ORIGIN)

    def __len__(self) -> int:
        return len(self.keys)

    def __or__(self, other: Self) -> Self:
        return type(self)(np.union1d(self.keys, other.keys))

    def find(self, coordinates: Array) -> Array:
        """Find the index of the block at each of (..., 3) block coordinates. It is -1 where there is none."""
        wanted_keys = _keys(coordinates)
        indices = np.searchsorted(self.keys, wanted_keys)
        found_keys = np.append(self.keys, -1)[indices]  # an index may lie one past the end
        return np.where(found_keys == wanted_keys, indices, -1)

    def values_at(self, values: Array, voxels: Array, missing: float) -> Array:
        """Look up the value at each of (N, 3) integer voxel coordinates. Outside the blocks it is `missing`."""
        indices = self.find(voxels // SIDE)
        is_in_block = indices >= 0
        x, y, z = (voxels[is_in_block] % SIDE).T
        found = np.full(len(voxels), missing, values.dtype)
        found[is_in_block] = values[indices[is_in_block], x, y, z]
        return found


def split_into_blocks(dense: Array) -> Array:
    """Reshape (X, Y, Z) voxels to (X / SIDE, Y / SIDE, Z / SIDE, SIDE, SIDE, SIDE)."""
    x, y, z = (length // SIDE for length in dense.shape)
    return dense.reshape(x, SIDE, y, SIDE, z, SIDE).transpose(0, 2, 4, 1, 3, 5)


def _keys(coordinates: Array) -> Array:
    shifted = coordinates.astype(np.int64) + KEY_ORIGIN
    x, y, z = shifted[..., 0], shifted[..., 1], shifted[..., 2]
    return np.asarray((x << (2 * KEY_BITS)) | (y << KEY_BITS) | z)
