"""Moving voxels between sparse blocks and the dense boxes that the shape network takes.

The network works on cells of 2 × 2 × 2 voxels, whose eight voxels are stacked along its channels.
"""

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.parallel import kernel

VOXELS_PER_CELL = 8
CELLS_PER_SIDE = SIDE // 2  # of a block

# A block's voxels are listed by their x, y and z within the cell, and then by the cell's x, y and z within the block.
BLOCK_LAYOUT = 2, 2, 2, CELLS_PER_SIDE, CELLS_PER_SIDE, CELLS_PER_SIDE
_IN_CELL, _CELL = np.indices(BLOCK_LAYOUT).reshape(2, 3, VOXELS)
OFFSETS = (2 * _CELL + _IN_CELL).astype(np.float32)  # (3, VOXELS): each listed voxel's place in its block


def in_block_order(values: Array) -> Array:
    """Rearrange (blocks, VOXELS) in the order of `OFFSETS` as (blocks, SIDE, SIDE, SIDE)."""
    interleaved = values.reshape(-1, *BLOCK_LAYOUT).transpose(0, 4, 1, 5, 2, 6, 3)
    return interleaved.reshape(-1, SIDE, SIDE, SIDE)


def to_cells(values: Array, blocks: Blocks, first: Array, size: Array, scale: float) -> Array:
    """Scatter (blocks, channels, VOXELS) into a float32 box of cells, (8 × channels, X, Y, Z), times `scale`.

    The box starts at the block `first`, and has `size` blocks. It is 0 where there is no block.
    """
    indices = blocks.find(first + np.moveaxis(np.indices(size.tolist()), 0, -1))
    channels = values.shape[1]
    by_cell = values.reshape(len(values), channels, VOXELS_PER_CELL, *BLOCK_LAYOUT[3:])
    cells = np.zeros((VOXELS_PER_CELL, channels, *(CELLS_PER_SIDE * size)), np.float32)
    _scatter(by_cell, indices, np.float32(scale), cells)
    return cells.reshape(-1, *cells.shape[2:])


def to_blocks(cells: Array, places: Array) -> Array:
    """Gather (N, channels, SIDE, SIDE, SIDE) from a box of cells, at (N, 3) places that are counted in blocks."""
    x, y, z = (length // CELLS_PER_SIDE for length in cells.shape[1:])
    split = cells.reshape(2, 2, 2, -1, x, CELLS_PER_SIDE, y, CELLS_PER_SIDE, z, CELLS_PER_SIDE)
    # The block's x, y and z, the channel, and then for each axis the cell and the voxel within it.
    by_block = split.transpose(4, 6, 8, 3, 5, 0, 7, 1, 9, 2)
    return np.asarray(by_block[*places.T].reshape(len(places), -1, SIDE, SIDE, SIDE))


@kernel
def _scatter(values: Array, indices: Array, scale: np.float32, cells: Array) -> None:
    side = CELLS_PER_SIDE
    for in_cell, channel in np.ndindex(cells.shape[:2]):
        target = cells[in_cell, channel]
        for x, y, z in np.ndindex(indices.shape):
            if indices[x, y, z] < 0:
                continue
            source = values[indices[x, y, z], channel, in_cell]
            for i in range(side):
                for j in range(side):
                    for k in range(side):
                        target[side * x + i, side * y + j, side * z + k] = scale * source[i, j, k]
