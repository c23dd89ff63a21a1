"""Hidden layers in 8 bits, which a CPU convolves two or three times as fast."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static

from bidcd.atomic import move_durably, scratch_beside, write_atomically
from bidcd.geometry.arrays import Array
from bidcd.learning.model_files import FLOAT_ONNX_FILE
from bidcd.learning.serving import Served

TOLERANCE = 0.02  # by which the error against the truth may grow
ERROR_UNIT = 0.001  # errors far beyond it count by their logarithm, so that wild guesses do not decide


class _Examples(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Sequence[Mapping[str, Array]]) -> None:
        self._batches = ({name: item[None] for name, item in example.items()} for example in examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def quantise(path: Path, examples: Sequence[Mapping[str, Array]], truths: Sequence[Array]) -> bool:
    """Replace an exported network, unless that would make it less accurate. Says whether it did.

    `truths` are what its first output should be for `examples`, with 0 for unknown.
    The float network stays beside it, for a GPU.
    """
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
        exact, quick = (_error(Served(one, on_cpu=True), examples, truths) for one in (path, small))
        if is_alike := quick <= (1 + TOLERANCE) * exact:
            write_atomically(path.with_name(FLOAT_ONNX_FILE), path.read_bytes())
            move_durably(small, path)
        return is_alike


def _error(network: Served, examples: Sequence[Mapping[str, Array]], truths: Sequence[Array]) -> float:
    errors = [(network(example)[0][0] - truth)[truth > 0] for example, truth in zip(examples, truths, strict=True)]
    return float(np.log1p(np.abs(np.concatenate(errors)) / ERROR_UNIT).sum())


def _hidden_layers(graph: onnx.GraphProto) -> list[str]:
    """Name what lies between the first convolutions and the last. That one's outputs are finer than 256 levels."""
    last = [node.op_type for node in graph.node][::-1].index("Conv") + 1
    convolved, names = set[str](), []
    for node in graph.node[:-last]:
        if node.op_type == "Conv" or convolved.intersection(node.input):
            convolved.update(node.output)
            names.append(node.name)
    return names
