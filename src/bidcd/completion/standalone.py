"""One ONNX graph from colour, depth and intrinsics to depth and confidence, for programs other than bidcd."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from bidcd.completion.inputs import Feed, standalone_inputs
from bidcd.completion.resampling import FromGrid, ToGrid
from bidcd.learning.description import METADATA_KEY, Description, describe
from bidcd.learning.export import batch_of_one, traced, write_checked
from bidcd.learning.network import example_frame
from bidcd.learning.rgbd import checked_frame

OUTPUTS = "depth", "confidence", "source"
CHECKED_OUTPUTS = "depth", "confidence"
CHECKED_SHARE = 0.999  # of the pixels: at a few, rounding tips a choice between a reading and an estimate
EXAMPLE_SHAPES = (150, 200), (301, 170)
EXAMPLE_MATRIX = np.diag([900.0, 900.0, 1.0])


class Subgraph(NamedTuple):
    """A module that is traced by itself, and its place in the whole graph."""

    module: nn.Module
    inputs: Mapping[str, str]  # the graph's name for each of its parameters
    outputs: Sequence[str]

    def arguments(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {parameter: values[name] for parameter, name in self.inputs.items()}


def export_standalone(
    network: nn.Module, encoder: nn.Module | None, feed: Feed, description: Description, path: Path
) -> dict[str, float]:
    """Write the graph, and return each output's difference from PyTorch.

    The subgraphs are traced apart, since the tracer cannot follow a grid whose size depends on a value.
    """
    subgraphs = _subgraphs(network, encoder, feed)
    frames = [checked_frame(*example_frame(*shape), EXAMPLE_MATRIX) for shape in EXAMPLE_SHAPES]
    examples = [standalone_inputs(frame) for frame in frames]
    results = [_run(subgraphs, batch_of_one(example)) for example in examples]
    model = _joined(subgraphs, results[0])
    onnx.helper.set_model_props(model, {METADATA_KEY: describe(description | {"standalone": True})})
    expected = [{name: values[name] for name in CHECKED_OUTPUTS} for values in results]
    return write_checked(model, path, examples, expected, CHECKED_SHARE)


def _subgraphs(network: nn.Module, encoder: nn.Module | None, feed: Feed) -> list[Subgraph]:
    camera_inputs = {name: name for name in ("rgb", "raw_depth", "camera_matrix")}
    network_inputs = {"rgb": "grid_rgb", "depth": "grid_depth", "focal": "grid_focal"}
    merge_inputs = {name: name for name in ("rgb", "reading", "step", "estimate", "logits")}

    subgraphs = [Subgraph(ToGrid(feed), camera_inputs, [*network_inputs.values(), "reading", "step"])]
    if encoder:
        subgraphs.append(Subgraph(encoder, {"rgb": "grid_rgb"}, ["features"]))
        network_inputs["features"] = "features"
    subgraphs.append(Subgraph(network, network_inputs, ["estimate", "logits"]))
    subgraphs.append(Subgraph(FromGrid(), merge_inputs, OUTPUTS))
    return subgraphs


def _run(subgraphs: Sequence[Subgraph], values: dict[str, Tensor]) -> dict[str, Tensor]:
    """Add every subgraph's outputs to `values`."""
    for subgraph in subgraphs:
        with torch.no_grad():
            results = subgraph.module.eval()(**subgraph.arguments(values))
        values |= zip(subgraph.outputs, [results] if isinstance(results, Tensor) else results, strict=True)
    return values


def _joined(subgraphs: Sequence[Subgraph], values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """Put the subgraphs into one graph, where only the names in `values` are shared between them."""
    models = [traced(subgraph.module, subgraph.arguments(values), subgraph.outputs) for subgraph in subgraphs]
    nodes, weights = [], []
    for number, (subgraph, model) in enumerate(zip(subgraphs, models, strict=True)):
        prefix = f"{number}/"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        nodes += [onnx.helper.make_node("Identity", [name], [prefix + own]) for own, name in subgraph.inputs.items()]
        nodes += graph.node
        nodes += [onnx.helper.make_node("Identity", [prefix + name], [name]) for name in subgraph.outputs]
        weights += graph.initializer
    inputs, outputs = models[0].graph.input, models[-1].graph.output
    rgb, raw_depth, _ = inputs
    for image in (rgb, raw_depth, *outputs):
        rows, columns = image.type.tensor_type.shape.dim[2:]
        rows.dim_param, columns.dim_param = "rows", "columns"
    graph = onnx.helper.make_graph(nodes, "completion", inputs, outputs, weights)
    return onnx.helper.make_model(graph, opset_imports=models[0].opset_import, ir_version=models[0].ir_version)
