"""Dividing sparse blocks among dense boxes, so that a convolutional network spends little time on empty space."""

from collections.abc import Iterator
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import Blocks

# Sizes and costs are in blocks.
CONTEXT = 1  # around a tile, which the network sees too
MIN_TILE_SIDE = 4
MAX_TILE_BLOCKS = 2000  # the network needs about 0.2 MB for each
TILE_OVERHEAD = 20  # what one more run of the network costs

Ranges = tuple[tuple[int, int], ...]  # a box, as its start and stop on each axis


class BlockTile(NamedTuple):
    """A box of blocks for one run of the network."""

    own: Array  # the indices of the blocks whose output this run gives
    first: Array  # the coordinates of the box's lowest block, context included
    size: Array


def tiles(blocks: Blocks) -> Iterator[BlockTile]:
    """Divide blocks among tiles, by halving their box again and again in the way that costs least."""
    if not len(blocks):
        return
    lowest = blocks.coordinates.min(axis=0) - CONTEXT
    places = blocks.coordinates - lowest
    is_occupied = np.zeros(places.max(axis=0) + CONTEXT + 1, bool)
    is_occupied[*places.T] = True

    @cache
    def cheapest(box: Ranges) -> tuple[float, list[tuple[Ranges, Ranges]]]:
        """Give the least cost of a box, and its tiles, each without and with its context."""
        own = _shrunk(box, is_occupied)
        if own is None:
            return 0, []
        grown = tuple((start - CONTEXT, stop + CONTEXT) for start, stop in own)
        with_context = _shrunk(grown, is_occupied) or own
        size = prod(stop - start for start, stop in with_context)
        best_cost = size + TILE_OVERHEAD if size <= MAX_TILE_BLOCKS else np.inf
        best_tiles = [(own, with_context)]
        for lower, upper in _halves(box):
            lower_cost, lower_tiles = cheapest(lower)
            upper_cost, upper_tiles = cheapest(upper)
            if lower_cost + upper_cost < best_cost:
                best_cost = lower_cost + upper_cost
                best_tiles = lower_tiles + upper_tiles
        return best_cost, best_tiles

    _, chosen = cheapest(tuple((0, side) for side in is_occupied.shape))
    for own, with_context in chosen:
        own_start, own_stop = np.transpose(own)
        start, stop = np.transpose(with_context)
        is_own = np.all((places >= own_start) & (places < own_stop), axis=1)
        yield BlockTile(np.flatnonzero(is_own), lowest + start, stop - start)


def _shrunk(box: Ranges, is_occupied: Array) -> Ranges | None:
    """Shrink a box onto the blocks within it. An empty one gives None."""
    inside = is_occupied[*(slice(*limits) for limits in box)]
    if not inside.any():
        return None
    shrunk = []
    for (start, _), other_axes in zip(box, ((1, 2), (0, 2), (0, 1)), strict=True):
        occupied = np.flatnonzero(inside.any(axis=other_axes))
        shrunk.append((start + int(occupied[0]), start + int(occupied[-1]) + 1))
    return tuple(shrunk)


def _halves(box: Ranges) -> Iterator[tuple[Ranges, Ranges]]:
    """Halve a box along each axis that is long enough."""
    for axis, (start, stop) in enumerate(box):
        if stop - start >= 2 * MIN_TILE_SIDE:
            middle = (start + stop) // 2
            before, after = box[:axis], box[axis + 1 :]
            yield (*before, (start, middle), *after), (*before, (middle, stop), *after)
