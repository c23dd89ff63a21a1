"""Makes the shape network's weights from nothing. A run that was stopped goes on where it was.

python tools/shape_training WORK_FOLDER [--scenes N] [--steps N] [--batch N] [-o MODEL]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from training import train

from bidcd.groundtruth.shaping.evidence import CHANNELS
from bidcd.groundtruth.shaping.network import WEIGHTS
from bidcd.learning.export import export_onnx
from bidcd.parallel import parallel_map
from examples import Example, write_examples


def export(network, path):
    rng = np.random.default_rng(0)
    boxes = [{"evidence": rng.random((8 * CHANNELS, *size), np.float32)} for size in ((8, 12, 16), (12, 4, 8))]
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
    examples = list(parallel_map(Example.load, write_examples(arguments.scenes, arguments.work / "examples")))
    export(train(examples, arguments.steps, arguments.batch, arguments.work / "checkpoint.pt"), arguments.output)
