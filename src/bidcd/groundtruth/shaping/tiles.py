"""Sparse evidence as the dense boxes that a convolutional network takes."""

from collections.abc import Iterator

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.groundtruth.shaping.evidence import HALF
from bidcd.parallel import kernel

TILE_SIDE = 14  # blocks
CONTEXT = 1  # blocks around a tile, which the network sees too


def tiles(blocks: Blocks) -> Iterator[tuple[Array, Array, Array]]:
    """Divide blocks among boxes: the indices of each box's own blocks, its first block, and its size in blocks."""
    if not len(blocks):
        return
    coordinates = blocks.coordinates
    lowest = coordinates.min(axis=0)
    _, tile_of_block = np.unique((coordinates - lowest) // TILE_SIDE, axis=0, return_inverse=True)
    for tile in range(tile_of_block.max() + 1):
        own = np.flatnonzero(tile_of_block == tile)
        lower, upper = coordinates[own].min(axis=0) - CONTEXT, coordinates[own].max(axis=0) + CONTEXT
        seen = coordinates[np.all((coordinates >= lower) & (coordinates <= upper), axis=1)]
        yield own, seen.min(axis=0), np.ptp(seen, axis=0) + 1


def to_cells(values: Array, blocks: Blocks, first: Array, size: Array, scale: float) -> Array:
    """From (blocks, channels, VOXELS) to a float32 box of cells, (8 × channels, X, Y, Z), which is 0 between blocks."""
    indices = blocks.find(first + np.moveaxis(np.indices(size.tolist()), 0, -1))
    channels = values.shape[1]
    cells = np.zeros((8, channels, *(HALF * size)), np.float32)
    _scatter(values.reshape(len(values), channels, 8, HALF, HALF, HALF), indices, np.float32(scale), cells)
    return cells.reshape(-1, *cells.shape[2:])


def to_blocks(cells: Array, places: Array) -> Array:
    """From a box of cells, (8 × channels, X, Y, Z), to (N, channels, SIDE, SIDE, SIDE) at (N, 3) places in blocks."""
    x, y, z = (length // HALF for length in cells.shape[1:])
    split = cells.reshape(2, 2, 2, -1, x, HALF, y, HALF, z, HALF)
    by_block = split.transpose(4, 6, 8, 3, 5, 0, 7, 1, 9, 2)
    return np.asarray(by_block[*places.T].reshape(len(places), -1, SIDE, SIDE, SIDE))


@kernel
def _scatter(values: Array, indices: Array, scale: np.float32, cells: Array) -> None:
    for in_cell, channel in np.ndindex(cells.shape[:2]):
        target = cells[in_cell, channel]
        for x, y, z in np.ndindex(indices.shape):
            if indices[x, y, z] >= 0:
                source = values[indices[x, y, z], channel, in_cell]
                for across in range(HALF):
                    for along in range(HALF):
                        for up in range(HALF):
                            target[HALF * x + across, HALF * y + along, HALF * z + up] = (
                                scale * source[across, along, up]
                            )
