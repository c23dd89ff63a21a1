"""Writing a network as ONNX, for any image size, and checking the result."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from bidcd.atomic import move_durably, scratch_beside
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.learning.description import METADATA_KEY, Description, describe
from bidcd.learning.serving import Served

TOLERANCE = 1e-3  # of an output's largest value


def export_onnx(
    module: nn.Module,
    description: Description,
    path: Path,
    examples: Sequence[Mapping[str, Array]],
    outputs: Sequence[str],
) -> dict[str, float]:
    """Returns each output's largest difference from PyTorch over `examples`: (channels, ...) inputs by name, in
    different sizes. The first is traced. If the two disagree, nothing is written."""
    batches = [{name: torch.from_numpy(image)[None] for name, image in example.items()} for example in examples]
    axes = max(tensor.ndim for tensor in batches[0].values())
    sides = dict.fromkeys(range(2, axes), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            kwargs=batches[0],
            output_names=outputs,
            dynamic_shapes=dict.fromkeys(batches[0], sides),
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that exported
    program.model.metadata_props[METADATA_KEY] = describe(description)
    differences = dict.fromkeys(outputs, 0.0)
    with scratch_beside(path) as scratch, torch.no_grad():
        program.save(scratch / path.name, external_data=False)
        served = Served(scratch / path.name)
        for example, batch in zip(examples, batches, strict=True):
            for name, got, expected in zip(outputs, served(example), module(**batch), strict=True):
                difference = float(np.abs(got - expected[0].numpy()).max())
                if not difference <= TOLERANCE * float(expected.abs().max()):
                    raise BidcdError(f"In ONNX Runtime, '{name}' differs from PyTorch by {difference:.3g}.")
                differences[name] = max(differences[name], difference)
        move_durably(scratch / path.name, path)
    return differences
