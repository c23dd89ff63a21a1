"""The completion networks in PyTorch."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from bidcd.completion.inputs import FEEDS, Feed, Inputs, encode_plainly
from bidcd.completion.nlspn import FastNlspn, Nlspn
from bidcd.completion.standalone import export_standalone
from bidcd.completion.version_1.fast import PrefilledNlspn
from bidcd.learning.dinov2 import Dinov2
from bidcd.learning.network import StoredNetwork, example_frame

MODULES = {"nlspn-fast": FastNlspn, "nlspn": Nlspn, "nlspn-fast-1": PrefilledNlspn}
EXAMPLE_FOCAL_PX = 360.0


class CompletionNetwork(StoredNetwork):
    """A completion network of any architecture in `FEEDS`."""

    ARCHITECTURES = FEEDS
    OUTPUTS = "estimate", "logits"

    @classmethod
    def new(cls, architecture: str, *, imagenet: bool = False, **options: Any) -> Self:
        if architecture == "nlspn-paper":
            from bidcd.completion.paper import PaperNlspn  # timm takes seconds to import

            return cls(architecture, options, PaperNlspn(imagenet=imagenet, **options))
        return cls(architecture, options, MODULES[architecture](**options))

    @property
    def feed(self) -> Feed:
        return FEEDS[self.architecture]

    @cached_property
    def encoder(self) -> Dinov2:
        """The frozen encoder, whose weights are not ours and are not stored with the module's."""
        return Dinov2.pretrained()

    def with_features(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Add the encoder's features to a batch, if the module needs them and they are not there yet."""
        if not self.feed.needs_encoder or "features" in inputs:
            return dict(inputs)
        if self.encoder.mean.device != inputs["rgb"].device:
            self.encoder.to(inputs["rgb"].device)
        with torch.no_grad():
            return {**inputs, "features": self.encoder(inputs["rgb"])}

    def export_for_others(self, path: Path) -> dict[str, float]:
        """Write the graph from a camera's frame to its completion, or for the other networks only their own part."""
        if self.feed.encode is not encode_plainly:
            return self.export(path)
        encoder = self.encoder if self.feed.needs_encoder else None
        return export_standalone(self.module, encoder, self.feed, self.description_with_notes, path)

    def example(self, rows: int, columns: int) -> Inputs:
        inputs = self.feed.encode(*example_frame(rows, columns), EXAMPLE_FOCAL_PX)
        return {name: batch[0].cpu().numpy() for name, batch in self.with_features(self.tensors(inputs)).items()}
