#!/usr/bin/env python3
"""Write the weightless ONNX graph of DINOv2-small that bidcd ships. Needs the `train` extra."""

import torch
from weightless import byte_ranges, without_weights

from bidcd.learning.dinov2 import Dinov2
from bidcd.learning.image_encoder import DINO_GRAPH, DINO_WEIGHTS
from bidcd.learning.pretrained import GRAPHS


def main() -> None:
    ranges = {f"weights.{name.replace('.', '/')}": stored for name, stored in byte_ranges(DINO_WEIGHTS.read()).items()}
    rgb = torch.zeros(1, 3, 64, 96, dtype=torch.uint8)
    sides = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    program = torch.onnx.export(
        Dinov2.pretrained(), (rgb,), output_names=["features"], dynamic_shapes=[sides], optimize=False
    )
    (GRAPHS / DINO_GRAPH).write_bytes(without_weights(program.model_proto, ranges).SerializeToString())


if __name__ == "__main__":
    main()
