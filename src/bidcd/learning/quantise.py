"""Hidden layers in 8 bits, which a CPU convolves three times as fast."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

from bidcd.atomic import move_durably, scratch_beside
from bidcd.geometry.arrays import Array
from bidcd.learning.serving import Served

TOLERANCE = 2e-4  # the median change in the first output, as a share of it, on the worst example in ten


class _Examples(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Sequence[Mapping[str, Array]]) -> None:
        self._batches = ({name: item[None] for name, item in example.items()} for example in examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def quantise(path: Path, examples: Sequence[Mapping[str, Array]]) -> bool:
    """Replace an exported network, unless that would change its results on `examples`. Says whether it did."""
    with scratch_beside(path) as scratch:
        folded, small = scratch / "folded.onnx", scratch / "small.onnx"
        quant_pre_process(path, folded, skip_symbolic_shape=True)
        logging.disable(logging.WARNING)  # it advises on the root logger
        try:
            quantize_static(
                folded,
                small,
                _Examples(examples),
                nodes_to_quantize=_hidden_layers(onnx.load(folded).graph),
                activation_type=QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # processors without VNNI would overflow on 8-bit weights
            )
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load(small)
        for node in model.graph.node:
            if node.op_type == "Shape":  # or a whole input is converted back to float, only to be measured
                node.input[0] = node.input[0].removesuffix("_DequantizeLinear_Output")
        onnx.save(model, small)
        exact, quick = Served(path), Served(small)
        changes = [np.median(np.abs(quick(example)[0] / exact(example)[0] - 1)) for example in examples]
        if is_alike := bool(np.quantile(changes, 0.9) <= TOLERANCE):
            move_durably(small, path)
        return is_alike


def _hidden_layers(graph: onnx.GraphProto) -> list[str]:
    """What leads to the last convolution. That one stays in float: its outputs are finer than 256 levels."""
    needed, names = {[node for node in graph.node if node.op_type == "Conv"][-1].input[0]}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            names.append(node.name)
    return names
