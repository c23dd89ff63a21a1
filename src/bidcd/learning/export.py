"""Writing a network as ONNX, for any image size, and checking the result."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from bidcd.atomic import move_durably, scratch_beside
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.learning.description import METADATA_KEY, Description, describe
from bidcd.learning.serving import OnnxNetwork

MAX_DIFFERENCE = 1e-3  # of an output's largest value


def batch_of_one(inputs: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array)[None] for name, array in inputs.items()}


def traced(module: nn.Module, batch: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    """Trace a module, for any size of those inputs that are images or volumes."""
    sides = {
        name: dict.fromkeys(range(2, tensor.ndim), torch.export.Dim.DYNAMIC) if tensor.ndim > 3 else None
        for name, tensor in batch.items()
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(), kwargs=dict(batch), output_names=outputs, dynamic_shapes=sides, verbose=False
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported
    return program.model_proto


def export_onnx(
    module: nn.Module,
    description: Description,
    path: Path,
    examples: Sequence[Mapping[str, Array]],
    outputs: Sequence[str],
) -> dict[str, float]:
    """Write a module as ONNX, and return each output's largest difference from PyTorch. If that is large, raise.

    `examples` are (channels, ...) inputs by name, in different sizes. The first is traced, and all are checked.
    """
    batches = [batch_of_one(example) for example in examples]
    model = traced(module, batches[0], outputs)
    onnx.helper.set_model_props(model, {METADATA_KEY: describe(description)})
    with torch.no_grad():
        expected = [dict(zip(outputs, module(**batch), strict=True)) for batch in batches]
    return write_checked(model, path, examples, expected)


def write_checked(
    model: onnx.ModelProto,
    path: Path,
    examples: Sequence[Mapping[str, Array]],
    expected: Sequence[Mapping[str, Tensor]],
    checked_share: float = 1.0,
) -> dict[str, float]:
    """Write a model if its first outputs are the `expected` ones, and return the largest difference of each.

    `checked_share` of the pixels must agree.
    """
    differences = dict.fromkeys(expected[0], 0.0)
    with scratch_beside(path) as scratch:
        onnx.save(model, scratch / path.name)
        served = OnnxNetwork(scratch / path.name, on_cpu=True)
        for example, outputs in zip(examples, expected, strict=True):
            for (name, wanted), got in zip(outputs.items(), served(example), strict=False):
                errors = np.abs(got - wanted[0].numpy())
                allowed = MAX_DIFFERENCE * float(wanted.abs().max())
                if not np.quantile(errors, checked_share) <= allowed:  # so that NaN fails too
                    raise BidcdError(f"In ONNX Runtime, '{name}' differs from PyTorch by {errors.max():.3g}.")
                differences[name] = max(differences[name], float(errors.max()))
        move_durably(scratch / path.name, path)
    return differences
