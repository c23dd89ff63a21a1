"""Running the shape network. tools/shape_training makes its weights, from simulated scenes alone."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.groundtruth.shaping.channels import DISTANCE, OUTPUT_CHANNELS, PART_LOGIT
from bidcd.groundtruth.shaping.evidence import FULL_SCALE
from bidcd.groundtruth.shaping.layout import to_blocks, to_cells
from bidcd.groundtruth.shaping.tiles import tiles
from bidcd.learning.serving import OnnxNetwork
from bidcd.progress import Progress, silent

WEIGHTS = Path(__file__).parent / "weights" / "model.onnx"
TRUNCATION = 2.0  # voxels: the signed distance that the network gives as 1


@dataclass(frozen=True, eq=False)
class ShapePrediction:
    """The shape network's outputs, each (blocks, SIDE, SIDE, SIDE)."""

    distances: Array  # voxels, negative inside
    part_logits: Array  # that the nearest surface is a part's, and not the support's or a container's


def predict(blocks: Blocks, evidence: Array, progress: Progress = silent) -> ShapePrediction:
    """Run the network tile by tile on what `gather_evidence` gave for some blocks."""
    outputs = np.empty((len(blocks), OUTPUT_CHANNELS, SIDE, SIDE, SIDE), np.float32)
    coordinates = blocks.coordinates
    all_tiles = list(tiles(blocks))
    for tile in progress(all_tiles, "Shaping", len(all_tiles)):
        (cells,) = _network()({"evidence": to_cells(evidence, blocks, tile.first, tile.size, 1 / FULL_SCALE)})
        outputs[tile.own] = to_blocks(cells, coordinates[tile.own] - tile.first)
    return ShapePrediction(TRUNCATION * np.clip(outputs[:, DISTANCE], -1, 1), outputs[:, PART_LOGIT])


@cache
def _network() -> OnnxNetwork:
    return OnnxNetwork(WEIGHTS)
