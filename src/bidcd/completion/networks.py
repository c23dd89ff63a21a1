"""The completion networks in PyTorch."""

from typing import Any, Self

from bidcd.completion.fast import FastNlspn
from bidcd.completion.inputs import FAST_FOCAL_PX, FEEDS, Feed, Inputs
from bidcd.learning.network import StoredNetwork, example_frame


class Network(StoredNetwork):
    ARCHITECTURES = FEEDS
    OUTPUTS = "depth", "logits"

    @classmethod
    def new(cls, architecture: str, *, imagenet: bool = False, **options: Any) -> Self:
        if architecture == "nlspn":
            from bidcd.completion.nlspn import Nlspn  # timm takes seconds to import

            return cls(architecture, options, Nlspn(imagenet=imagenet, **options))
        return cls(architecture, options, FastNlspn(**options))

    @property
    def feed(self) -> Feed:
        return FEEDS[self.architecture]

    def example(self, rows: int, columns: int) -> Inputs:
        return self.feed.encode(*example_frame(rows, columns), FAST_FOCAL_PX)
