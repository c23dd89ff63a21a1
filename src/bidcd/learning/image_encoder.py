"""DINOv2-small (Oquab et al., 2023) on ONNX Runtime: features that tell glass and metal from what they show."""

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.learning.pretrained import PretrainedWeights, filled_graph

DINO_WEIGHTS = PretrainedWeights(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
DINO_GRAPH = "dinov2.onnx"
TOKEN_WIDTH = 384
TAPPED_LAYERS = 3, 6, 9, 12
FEATURE_CHANNELS = TOKEN_WIDTH * len(TAPPED_LAYERS)
FEATURE_STRIDE = 16  # pixels of the image for each feature


class ImageEncoder:
    """Turns colour into DINOv2's features. Threads may share one.

    Raises `WeightsUnavailableError` if the weights cannot be had.
    """

    def __init__(self) -> None:
        self._session = filled_graph(DINO_GRAPH, DINO_WEIGHTS.read())

    def __call__(self, rgb: Array) -> Array:
        """Encode (3, H, W) uint8, with sides that are multiples of `FEATURE_STRIDE`, as (`FEATURE_CHANNELS`, h, w)."""
        (features,) = self._session.run(None, {"rgb": rgb[np.newaxis]})
        return np.asarray(features[0])
