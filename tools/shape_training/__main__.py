"""Train the shape network from scratch on simulated scenes. A run that was stopped resumes.

python tools/shape_training WORK_FOLDER [--scenes N] [--steps N] [--batch N] [-o MODEL]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from training import train

from bidcd.groundtruth.shaping.channels import INPUT_CHANNELS
from bidcd.groundtruth.shaping.layout import VOXELS_PER_CELL
from bidcd.groundtruth.shaping.network import WEIGHTS
from bidcd.learning.export import export_onnx
from bidcd.parallel import parallel_map
from examples import ShapeExample, write_examples

CHECKED_SIZES = (8, 12, 16), (12, 4, 8)  # in cells, on which the export is compared with PyTorch


def export(network, path):
    rng = np.random.default_rng(0)
    boxes = [{"evidence": rng.random((VOXELS_PER_CELL * INPUT_CHANNELS, *size), np.float32)} for size in CHECKED_SIZES]
    network = network.to("cpu", memory_format=torch.contiguous_format)
    export_onnx(network, {"architecture": "shape-unet"}, path, boxes, ["shape"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--scenes", type=int, default=32)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--batch", type=int, default=24)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    paths = write_examples(arguments.scenes, arguments.work / "examples")
    examples = list(parallel_map(ShapeExample.load, paths))
    network = train(examples, arguments.steps, arguments.batch, arguments.work / "checkpoint.pt")
    export(network, arguments.output)
