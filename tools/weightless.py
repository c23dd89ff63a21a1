"""Taking other people's weights out of an ONNX graph, which then refers to their safetensors file."""

import json
import struct

import onnx
import onnxscript.optimizer

from bidcd.learning.pretrained import HUB_FILE

HEADER_LENGTH = struct.Struct("<Q")  # how a safetensors file starts


def byte_ranges(weights: bytes) -> dict[str, range]:
    """Where each tensor lies in a safetensors file."""
    (length,) = HEADER_LENGTH.unpack_from(weights)
    start = HEADER_LENGTH.size + length
    header = json.loads(weights[HEADER_LENGTH.size : start])
    header.pop("__metadata__", None)
    return {name: range(*(start + offset for offset in entry["data_offsets"])) for name, entry in header.items()}


def without_weights(model: onnx.ModelProto, ranges: dict[str, range]) -> onnx.ModelProto:
    """Simplify a graph, and replace each of its weights by a reference into the weights file.

    `ranges` go by the names that the weights have in the graph.
    """
    weights = [tensor for tensor in model.graph.initializer if tensor.name in ranges]
    input_count = len(model.graph.input)
    # As inputs, the weights cannot be folded into constants that we would then ship.
    for tensor in weights:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        model.graph.initializer.remove(tensor)
    model = onnxscript.optimizer.optimize(model)
    del model.graph.input[input_count:]

    used = {name for node in model.graph.node for name in node.input}
    for tensor in weights:
        if tensor.name in used:
            stored = ranges[tensor.name]
            onnx.external_data_helper.set_external_data(tensor, HUB_FILE, stored.start, len(stored))
            tensor.ClearField("raw_data")
            model.graph.initializer.append(tensor)

    # The exporter's notes hold stack traces with local paths.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
