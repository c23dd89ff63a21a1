"""Sparse evidence as the dense boxes that a convolutional network takes."""

from collections.abc import Iterator
from functools import cache
from math import prod

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.groundtruth.shaping.evidence import HALF
from bidcd.parallel import kernel

CONTEXT = 1  # blocks around a tile, which the network sees too
MIN_TILE_SIDE = 4
MAX_TILE_BLOCKS = 2000  # the network needs about 0.2 MB for each
TILE_OVERHEAD = 20  # what one more run of it costs, in blocks

Span = tuple[tuple[int, int], ...]  # the start and the stop on each axis


def tiles(blocks: Blocks) -> Iterator[tuple[Array, Array, Array]]:
    """Divide blocks among boxes with little empty space: each box's own blocks, its first block, and its size."""
    if not len(blocks):
        return
    lowest = blocks.coordinates.min(axis=0) - CONTEXT
    places = blocks.coordinates - lowest
    is_held = np.zeros(places.max(axis=0) + CONTEXT + 1, bool)
    is_held[*places.T] = True

    @cache
    def cheapest(span: Span) -> tuple[float, list[tuple[Span, Span]]]:
        """The best way of halving a span again and again: its cost, and each tile without and with its context."""
        own = _occupied(is_held, span)
        if own is None:
            return 0, []
        seen = _occupied(is_held, tuple((start - CONTEXT, stop + CONTEXT) for start, stop in own)) or own
        size = prod(stop - start for start, stop in seen)
        best = (size + TILE_OVERHEAD if size <= MAX_TILE_BLOCKS else np.inf), [(own, seen)]
        for first, second in _halves(span):
            (first_cost, first_tiles), (second_cost, second_tiles) = cheapest(first), cheapest(second)
            if first_cost + second_cost < best[0]:
                best = first_cost + second_cost, first_tiles + second_tiles
        return best

    for own, seen in cheapest(tuple((0, side) for side in is_held.shape))[1]:
        (own_start, own_stop), (start, stop) = np.transpose(own), np.transpose(seen)
        yield np.flatnonzero(np.all((places >= own_start) & (places < own_stop), axis=1)), lowest + start, stop - start


def _occupied(is_held: Array, span: Span) -> Span | None:
    """The smallest span around the blocks within one."""
    inside = is_held[*(slice(*limits) for limits in span)]
    if not inside.any():
        return None
    along_axes = (np.flatnonzero(inside.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(
        (start + int(held[0]), start + int(held[-1]) + 1) for (start, _), held in zip(span, along_axes, strict=True)
    )


def _halves(span: Span) -> Iterator[tuple[Span, Span]]:
    for axis, (start, stop) in enumerate(span):
        if stop - start >= 2 * MIN_TILE_SIDE:
            before, middle, after = span[:axis], (start + stop) // 2, span[axis + 1 :]
            yield (*before, (start, middle), *after), (*before, (middle, stop), *after)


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
