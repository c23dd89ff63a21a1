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
from bidcd.learning.serving import OnnxNetwork

MAX_ERROR_GROWTH = 0.02  # as a share of the float network's error against the truth
ERROR_UNIT = 0.001  # errors far beyond it count by their logarithm, so that wild guesses do not decide


class _Examples(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Sequence[Mapping[str, Array]]) -> None:
        self._batches = ({name: item[None] for name, item in example.items()} for example in examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._batches, None)


def quantise(path: Path, examples: Sequence[Mapping[str, Array]], truths: Sequence[Array]) -> bool:
    """Replace an exported network by an 8-bit one, unless that would be less accurate. Says whether it did.

    `truths` are what its first output should be for `examples`, with 0 for unknown.
    The float network stays beside it, for a GPU.
    """
    with scratch_beside(path) as scratch:
        folded, quantised = scratch / "folded.onnx", scratch / "quantised.onnx"
        quant_pre_process(path, folded, skip_symbolic_shape=True)
        _write_quantised(folded, quantised, examples)
        float_error = _error(OnnxNetwork(path, on_cpu=True), examples, truths)
        quantised_error = _error(OnnxNetwork(quantised, on_cpu=True), examples, truths)
        is_accurate = quantised_error <= (1 + MAX_ERROR_GROWTH) * float_error
        if is_accurate:
            write_atomically(path.with_name(FLOAT_ONNX_FILE), path.read_bytes())
            move_durably(quantised, path)
        return is_accurate


def _write_quantised(source: Path, target: Path, examples: Sequence[Mapping[str, Array]]) -> None:
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        quantize_static(
            source,
            target,
            _Examples(examples),
            nodes_to_quantize=_hidden_layers(onnx.load(source).graph),
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # processors without VNNI would overflow on 8-bit weights
        )
    finally:
        logging.disable(logging.NOTSET)
    model = onnx.load(target)
    for node in model.graph.node:
        if node.op_type == "Shape":  # or a whole input is converted back to float, only to be measured
            node.input[0] = node.input[0].removesuffix("_DequantizeLinear_Output")
    onnx.save(model, target)


def _error(network: OnnxNetwork, examples: Sequence[Mapping[str, Array]], truths: Sequence[Array]) -> float:
    errors = []
    for example, truth in zip(examples, truths, strict=True):
        first_output = network(example)[0]
        errors.append((first_output[0] - truth)[truth > 0])
    return float(np.log1p(np.abs(np.concatenate(errors)) / ERROR_UNIT).sum())


def _hidden_layers(graph: onnx.GraphProto) -> list[str]:
    """Name what lies between the first convolutions and the last. That one's outputs are finer than 256 levels."""
    last_convolution = max(index for index, node in enumerate(graph.node) if node.op_type == "Conv")
    convolved: set[str] = set()
    names = []
    for node in graph.node[:last_convolution]:
        if node.op_type == "Conv" or convolved.intersection(node.input):
            convolved.update(node.output)
            names.append(node.name)
    return names
