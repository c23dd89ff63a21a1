"""A PyTorch module together with what it takes to make it again, so that it can be stored and exported."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from bidcd.atomic import move_durably, scratch_beside
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.learning.checkpoints import load_weights, save_weights
from bidcd.learning.description import Description, require_architecture
from bidcd.learning.export import export_onnx
from bidcd.learning.model_files import FLOAT_ONNX_FILE, ONNX_FILE, WEIGHTS_FILE


@dataclass(frozen=True)
class StoredNetwork(ABC):
    ARCHITECTURES: ClassVar[Collection[str]]
    OUTPUTS: ClassVar[tuple[str, ...]]

    architecture: str
    options: dict[str, Any]
    module: nn.Module
    notes: dict[str, Any] = field(default_factory=dict)  # stored with it, for whoever serves it

    @classmethod
    @abstractmethod
    def new(cls, architecture: str, **options: Any) -> Self:
        """Make an untrained network."""

    @abstractmethod
    def example(self, rows: int, columns: int) -> Mapping[str, Array]:
        """Make inputs of that size, on which to trace and check an export."""

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, description = load_weights(path)
        require_architecture(description, cls.ARCHITECTURES, path)
        network = cls.new(description["architecture"], **description["options"])
        network.notes.update(description.get("notes", {}))
        try:
            network.module.load_state_dict(tensors)
        except RuntimeError:
            raise BidcdError(f"{path} is damaged: its weights do not fit {network.architecture}.") from None
        return network

    @property
    def description(self) -> Description:
        return {"architecture": self.architecture, "options": self.options}

    @property
    def description_with_notes(self) -> Description:
        return self.description | {"notes": self.notes}

    def save(self, path: Path) -> None:
        save_weights(path, self.module, self.description_with_notes)

    def export(self, path: Path) -> dict[str, float]:
        """Write ONNX, and return each output's largest difference from PyTorch."""
        examples = [self.example(64, 96), self.example(144, 112)]
        return export_onnx(self.module, self.description_with_notes, path, examples, self.OUTPUTS)

    def export_for_others(self, path: Path) -> dict[str, float]:
        """Like `export`, but for programs other than bidcd."""
        return self.export(path)

    def finish(self, run: Path) -> None:
        """Write the two files of a finished run, in place of all those from when it finished before."""
        self.module.cpu()
        with scratch_beside(run / WEIGHTS_FILE) as scratch:
            self.save(scratch / WEIGHTS_FILE)
            self.export(scratch / ONNX_FILE)
            # The old graphs go first, so that none can ever be served in the name of the new weights.
            for name in (FLOAT_ONNX_FILE, ONNX_FILE):
                (run / name).unlink(missing_ok=True)
            for name in (WEIGHTS_FILE, ONNX_FILE):
                move_durably(scratch / name, run / name)

    def tensors(self, inputs: Mapping[str, Array]) -> dict[str, Tensor]:
        """Turn one frame's inputs into a batch on the module's device."""
        device = next(self.module.parameters()).device
        return {name: torch.from_numpy(array[np.newaxis]).to(device) for name, array in inputs.items()}


def example_frame(rows: int, columns: int) -> tuple[Array, Array]:
    """Make the colour and depth of a block on a slope, with a hole across its edge."""
    rgb = np.random.default_rng(0).integers(100, 120, (rows, columns, 3), np.uint8)
    depth = np.linspace(0.5, 0.4, rows * columns, dtype=np.float32).reshape(rows, columns)
    rgb[20:50, 20:60] += 80
    depth[20:50, 20:60] -= 0.03
    depth[30:45, 10:30] = 0
    return rgb, depth
