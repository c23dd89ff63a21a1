"""Running the shape network. tools/shape_training makes its weights, from simulated scenes alone."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.groundtruth.shaping.evidence import FULL_SCALE
from bidcd.groundtruth.shaping.tiles import tiles, to_blocks, to_cells
from bidcd.learning.serving import OnnxNetwork
from bidcd.progress import Progress, silent

WEIGHTS = Path(__file__).parent / "weights" / "model.onnx"
REACH = 2.0  # voxels: the signed distance that the network gives as 1


@dataclass(frozen=True, eq=False)
class Prediction:
    """By block and voxel."""

    distances: Array  # voxels, negative inside
    part_logits: Array  # that the nearest surface is a part's, and not the support's or a container's


def predict(blocks: Blocks, evidence: Array, progress: Progress = silent) -> Prediction:
    outputs = np.empty((len(blocks), 2, SIDE, SIDE, SIDE), np.float32)
    coordinates = blocks.coordinates
    boxes = list(tiles(blocks))
    for own, first, size in progress(boxes, "Shaping", len(boxes)):
        (cells,) = _network()({"evidence": to_cells(evidence, blocks, first, size, 1 / FULL_SCALE)})
        outputs[own] = to_blocks(cells, coordinates[own] - first)
    return Prediction(REACH * np.clip(outputs[:, 0], -1, 1), outputs[:, 1])


@cache
def _network() -> OnnxNetwork:
    return OnnxNetwork(WEIGHTS)
