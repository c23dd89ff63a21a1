"""SAM 2.1 tiny (Ravi et al., 2024) on ONNX Runtime: masks of whatever a box or some points indicate."""

from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.pretrained import PretrainedWeights, filled_graph

SAM_WEIGHTS = PretrainedWeights(
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
)
ENCODER_GRAPH = "sam_encoder.onnx"
DECODER_GRAPH = "sam_decoder.onnx"
FEATURES = "fine", "middle", "coarse"  # the encoder's outputs, at strides of 4, 8 and 16 pixels
IMAGE_SIDE = 512  # half of what SAM was trained on, which is plenty for a crop around one part

# What each point of a prompt means to the network.
PADDING_LABEL = -1
OUTSIDE_LABEL = 0
INSIDE_LABEL = 1
BOX_LABELS = 2, 3
NO_POINTS = np.zeros((0, 2))

ImageEmbedding = dict[str, Array]


@dataclass(frozen=True)
class MaskPrompt:
    """Indicates an object, in pixels of the embedded image."""

    box: Array  # (2, 2): the upper left and the lower right corner; or NO_POINTS
    inside: Array  # (N, 2) points on the object; or NO_POINTS
    outside: Array  # (M, 2) points on other things; or NO_POINTS


class SegmentAnything:
    """Finds the masks of prompted objects. Raises `WeightsUnavailableError` if the weights cannot be had."""

    def __init__(self) -> None:
        weights = SAM_WEIGHTS.read()
        self._encoder = filled_graph(ENCODER_GRAPH, weights)
        self._decoder = filled_graph(DECODER_GRAPH, weights)

    def embed(self, image: Rgb) -> ImageEmbedding:
        """Encode a square image of `IMAGE_SIDE` pixels. This is the slow step, and serves any number of prompts."""
        features = self._encoder.run(FEATURES, {"image": image})
        return dict(zip(FEATURES, features, strict=True))

    def masks(self, embedding: ImageEmbedding, prompt: MaskPrompt) -> tuple[Array, Array]:
        """Give four candidate masks, as logits at a quarter of the image's size, and the expected IoU of each."""
        padding = np.zeros((1, 2))
        points = np.concatenate([prompt.box, prompt.inside, prompt.outside, padding], dtype=np.float32)
        box_labels = BOX_LABELS[: len(prompt.box)]
        point_labels = [INSIDE_LABEL] * len(prompt.inside) + [OUTSIDE_LABEL] * len(prompt.outside)
        labels = np.array([*box_labels, *point_labels, PADDING_LABEL], np.int64)
        logits, expected_iou = self._decoder.run(None, {**embedding, "points": points, "labels": labels})
        return logits, expected_iou
