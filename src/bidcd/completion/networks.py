"""Making, loading and storing the PyTorch networks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from bidcd.completion.fast import FastNlspn
from bidcd.completion.inputs import FAST_FOCAL_PX, FEEDS, Feed, Inputs
from bidcd.geometry.arrays import Depth, Rgb
from bidcd.learning.checkpoints import load_weights, save_weights
from bidcd.learning.description import Description
from bidcd.learning.export import export_onnx


@dataclass(frozen=True)
class Network:
    architecture: str
    options: dict[str, Any]
    module: nn.Module

    @classmethod
    def new(cls, architecture: str, *, imagenet: bool = False, **options: Any) -> Self:
        if architecture == "nlspn":
            from bidcd.completion.nlspn import Nlspn  # timm takes seconds to import

            return cls(architecture, options, Nlspn(imagenet=imagenet, **options))
        return cls(architecture, options, FastNlspn(**options))

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, description = load_weights(path)
        network = cls.new(description["architecture"], **description["options"])
        network.module.load_state_dict(tensors)
        return network

    @property
    def feed(self) -> Feed:
        return FEEDS[self.architecture]

    @property
    def description(self) -> Description:
        return {"architecture": self.architecture, "options": self.options}

    def save(self, path: Path) -> None:
        save_weights(path, self.module, self.description)

    def export(self, path: Path) -> dict[str, float]:
        """Write ONNX, and return each output's largest difference from PyTorch."""
        examples = [self.feed.encode(*_example(*size), FAST_FOCAL_PX) for size in ((64, 96), (144, 112))]
        return export_onnx(self.module, self.description, path, examples, ("depth", "logits"))

    def tensors(self, inputs: Inputs) -> dict[str, Tensor]:
        """One frame as a batch on the module's device."""
        device = next(self.module.parameters()).device
        return {name: torch.from_numpy(array[np.newaxis]).to(device) for name, array in inputs.items()}


def _example(rows: int, columns: int) -> tuple[Rgb, Depth]:
    """A block on a slope, with a hole across its edge."""
    rgb = np.random.default_rng(0).integers(100, 120, (rows, columns, 3), np.uint8)
    depth = np.linspace(0.5, 0.4, rows * columns, dtype=np.float32).reshape(rows, columns)
    rgb[20:50, 20:60] += 80
    depth[20:50, 20:60] -= 0.03
    depth[30:45, 10:30] = 0
    return rgb, depth
