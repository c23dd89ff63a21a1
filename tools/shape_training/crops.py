"""Random training crops of the examples, held on the training device."""

import numpy as np
import torch

from bidcd.geometry.blocks import VOXELS
from bidcd.groundtruth.shaping.channels import INPUT_CHANNELS
from bidcd.groundtruth.shaping.evidence import FULL_SCALE
from bidcd.groundtruth.shaping.layout import BLOCK_LAYOUT, CELLS_PER_SIDE
from bidcd.parallel import parallel_map
from examples import IS_PART, TRUE_DISTANCE, TRUTH_CHANNELS, VISIBILITY

CROP = np.array([6, 6, 4])  # blocks
PLACES_IN_CROP = np.moveaxis(np.indices(CROP), 0, -1)
FURNITURE_INTEREST = 0.1  # what any surface adds to a block's chance, where a part's adds 1 more

# The axes of a batch of crops: the crop, x, y and z within a cell, the channel, and the cell's x, y and z.
BATCH, IN_CELL_X, IN_CELL_Y, IN_CELL_Z, CHANNEL, CELL_X, CELL_Y, CELL_Z = range(8)


class ShapeCrops:
    """Boxes around the surfaces of parts, mirrored and turned at random."""

    def __init__(self, examples, device):
        self.blocks = [example.blocks for example in examples]
        self.coordinates = [blocks.coordinates for blocks in self.blocks]
        self.chances = list(parallel_map(_cumulative_chances, (example.truth for example in examples)))
        # All examples' blocks lie in one tensor, after an empty one that stands for those which are missing.
        self.starts = 1 + np.cumsum([0, *map(len, self.blocks)])
        shape = self.starts[-1], INPUT_CHANNELS + TRUTH_CHANNELS, VOXELS
        self.values = torch.zeros(shape, dtype=torch.int8, device=device)
        for example, start in zip(examples, self.starts, strict=False):
            both = np.concatenate([example.evidence, example.truth], axis=1)
            self.values[start : start + len(both)] = torch.from_numpy(both)

    def batch(self, size, rng):
        """Draw the evidence and the truth of `size` crops, as int8 cells in the network's layout."""
        indices = torch.from_numpy(np.stack([self._blocks_of_crop(rng) for _ in range(size)]))
        blocks = self.values[indices.to(self.values.device, non_blocking=True)].unflatten(-1, BLOCK_LAYOUT)
        # On each axis, the block within the crop and the cell within the block become one index.
        interleaved = blocks.permute(0, 5, 6, 7, 4, 1, 8, 2, 9, 3, 10)
        cells = _turned(interleaved.reshape(size, 2, 2, 2, -1, *(CELLS_PER_SIDE * CROP)), rng)
        evidence, truth = cells.split(INPUT_CHANNELS, dim=CHANNEL)
        return evidence.flatten(IN_CELL_X, CHANNEL), truth.flatten(IN_CELL_X, CHANNEL)

    def _blocks_of_crop(self, rng):
        example = rng.integers(len(self.blocks))
        centre = self.coordinates[example][np.searchsorted(self.chances[example], rng.random())]
        first = centre - rng.integers(1, CROP - 1)
        first[2] = max(first[2], 0)
        found = self.blocks[example].find(first + PLACES_IN_CROP)
        return np.where(found < 0, 0, self.starts[example] + found)


def _cumulative_chances(truth):
    """Weigh the blocks by how much visible surface they hold, above all of parts."""
    on_surface = np.abs(truth[:, TRUE_DISTANCE]) < FULL_SCALE
    interest = on_surface * truth[:, VISIBILITY] * (FURNITURE_INTEREST + (truth[:, IS_PART] > 0))
    totals = np.cumsum(interest.sum(axis=1) + 1)
    return totals / totals[-1]


def _turned(cells, rng):
    """Mirror x, mirror y, and swap them, each half of the time."""
    mirrored_axes = []
    for axes in (IN_CELL_X, CELL_X), (IN_CELL_Y, CELL_Y):
        if rng.random() < 0.5:
            mirrored_axes += axes
    cells = cells.flip(mirrored_axes)
    if rng.random() < 0.5:
        cells = cells.transpose(IN_CELL_X, IN_CELL_Y).transpose(CELL_X, CELL_Y)
    return cells
