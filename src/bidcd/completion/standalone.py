"""One ONNX graph from colour, depth and intrinsics to depth and confidence, for programs other than bidcd."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from bidcd.completion.inputs import Feed, standalone_inputs
from bidcd.completion.resampling import Merged, ToGrid
from bidcd.learning.description import METADATA_KEY, Description, describe
from bidcd.learning.export import traced, write_checked
from bidcd.learning.network import example_frame
from bidcd.learning.rgbd import checked_frame

OUTPUTS = "depth", "confidence", "source"
CHECKED_SHARE = 0.999  # of the pixels: at a few, rounding tips a choice between a reading and an estimate
EXAMPLE_SHAPES = (150, 200), (301, 170)
EXAMPLE_MATRIX = np.diag([900.0, 900.0, 1.0])


class Step(NamedTuple):
    module: nn.Module
    inputs: Mapping[str, str]  # the graph's name for each of its parameters
    outputs: Sequence[str]

    def arguments(self, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {parameter: values[name] for parameter, name in self.inputs.items()}


def export_standalone(
    network: nn.Module, encoder: nn.Module | None, feed: Feed, description: Description, path: Path
) -> dict[str, float]:
    """Write the graph, and return each output's difference from PyTorch.

    The steps are traced apart and then joined, since the tracer cannot follow a grid whose size depends on a value.
    """
    camera_inputs = {name: name for name in ("rgb", "raw_depth", "camera_matrix")}
    grid = {"rgb": "grid_rgb", "depth": "grid_depth", "focal": "grid_focal"}
    steps = [Step(ToGrid(feed), camera_inputs, [*grid.values(), "reading", "step"])]
    if encoder:
        steps.append(Step(encoder, {"rgb": "grid_rgb"}, ["features"]))
        grid["features"] = "features"
    steps.append(Step(network, grid, ["estimate", "logits"]))
    steps.append(Step(Merged(), {name: name for name in ("rgb", "reading", "step", "estimate", "logits")}, OUTPUTS))

    examples = [standalone_inputs(checked_frame(*example_frame(*shape), EXAMPLE_MATRIX)) for shape in EXAMPLE_SHAPES]
    results = [
        _run(steps, {name: torch.from_numpy(one)[None] for name, one in example.items()}) for example in examples
    ]
    model = _joined(steps, results[0])
    onnx.helper.set_model_props(model, {METADATA_KEY: describe(description | {"standalone": True})})
    expected = [{name: values[name] for name in OUTPUTS[:2]} for values in results]
    return write_checked(model, path, examples, expected, CHECKED_SHARE)


def _run(steps: Sequence[Step], values: dict[str, Tensor]) -> dict[str, Tensor]:
    """Add every step's outputs to `values`."""
    for step in steps:
        with torch.no_grad():
            results = step.module.eval()(**step.arguments(values))
        values |= zip(step.outputs, [results] if isinstance(results, Tensor) else results, strict=True)
    return values


def _joined(steps: Sequence[Step], values: Mapping[str, Tensor]) -> onnx.ModelProto:
    """Put the steps' graphs into one, where only the names in `values` are shared between them."""
    models = [traced(step.module, step.arguments(values), step.outputs) for step in steps]
    nodes, weights = [], []
    for number, (step, model) in enumerate(zip(steps, models, strict=True)):
        prefix = f"{number}/"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        nodes += [onnx.helper.make_node("Identity", [name], [prefix + own]) for own, name in step.inputs.items()]
        nodes += graph.node
        nodes += [onnx.helper.make_node("Identity", [prefix + name], [name]) for name in step.outputs]
        weights += graph.initializer
    inputs, outputs = models[0].graph.input, models[-1].graph.output
    for image in (*inputs[:2], *outputs):
        rows, columns = image.type.tensor_type.shape.dim[2:]
        rows.dim_param, columns.dim_param = "rows", "columns"
    graph = onnx.helper.make_graph(nodes, "completion", inputs, outputs, weights)
    return onnx.helper.make_model(graph, opset_imports=models[0].opset_import, ir_version=models[0].ir_version)
