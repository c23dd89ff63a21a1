#!/usr/bin/env python3
"""Put a finished run's completion model into the package, in half precision to halve its size.

python tools/ship_weights.py RUN SCENES...

The scenes give the typical inputs from which 8-bit layers are calibrated.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.samples import Samples
from bidcd.completion.training import typical_inputs
from bidcd.learning.model_files import FLOAT_ONNX_FILE, ONNX_FILE, SHIPPED, WEIGHTS_FILE, model_file
from bidcd.learning.quantise import quantise
from bidcd.recordings import recordings_in
from bidcd.scenes.folder import SceneFolder
from bidcd.workflows.train_completion import DEFAULTS

SMALLEST_HALVED = 1024  # numbers in a tensor


def store_in_half_precision(path: Path) -> None:
    """Halve the tensors that lose nothing by it. ONNX Runtime turns them back when it loads the graph."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size >= SMALLEST_HALVED and np.all(values.astype(np.half) == values):
            cast = onnx.helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.half), cast.input[0]))
    onnx.save(model, path)


def main(run: Path, scenes: list[Path]) -> None:
    network = CompletionNetwork.load(model_file(run, WEIGHTS_FILE))
    folder = SHIPPED[network.architecture]
    network.module.half()
    network.save(folder / WEIGHTS_FILE)
    network.module.float()
    network.export(folder / ONNX_FILE)
    defaults, float_file = DEFAULTS[network.architecture], ONNX_FILE
    if defaults.is_served_in_8_bits:
        samples = Samples([SceneFolder(path) for path in recordings_in(scenes)], network.feed)
        if not quantise(folder / ONNX_FILE, *typical_inputs(samples, network.feed, defaults.crop)):
            sys.exit("These weights lose accuracy in 8 bits.")
        float_file = FLOAT_ONNX_FILE
    store_in_half_precision(folder / float_file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
