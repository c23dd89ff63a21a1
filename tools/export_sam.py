#!/usr/bin/env python3
"""Write the weightless ONNX graphs of SAM 2.1 that bidcd ships. Needs the `train` extra and `transformers`."""

import torch
from torch import Tensor, nn
from transformers import Sam2Config, Sam2Model
from weightless import byte_ranges, without_weights

from bidcd.learning.pretrained import GRAPHS
from bidcd.learning.rgbd import IMAGENET_DEVIATION, IMAGENET_MEAN
from bidcd.learning.segment_anything import DECODER_GRAPH, ENCODER_GRAPH, FEATURES, IMAGE_SIDE, SAM_WEIGHTS

FEATURE_STRIDES = 4, 8, 16


class Encoder(nn.Module):
    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.sam = sam

    def forward(self, image: Tensor) -> list[Tensor]:
        normalised = (image.float() / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_DEVIATION)
        return self.sam.get_image_embeddings(normalised.permute(2, 0, 1)[None])


class Decoder(nn.Module):
    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.sam = sam

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor, labels: Tensor) -> list[Tensor]:
        prompt_encoder = self.sam.prompt_encoder
        sparse = prompt_encoder._embed_points(points[None, None], labels[None, None], pad=False)
        no_mask = prompt_encoder.no_mask_embed.weight.reshape(1, -1, 1, 1)
        positions = self.sam.get_image_wide_positional_embeddings()
        logits, expected_iou, *_ = self.sam.mask_decoder(coarse, positions, sparse, no_mask, False, [fine, middle])
        return [logits[0, 0], expected_iou[0, 0]]


def load_sam() -> Sam2Model:
    """The network for images of `IMAGE_SIDE` pixels, giving all four of its masks."""
    config = Sam2Config.from_pretrained(SAM_WEIGHTS.repository, revision=SAM_WEIGHTS.revision)
    config.prompt_encoder_config.image_size = IMAGE_SIDE
    config.vision_config.backbone_feature_sizes = [[IMAGE_SIDE // stride] * 2 for stride in FEATURE_STRIDES]
    sam = Sam2Model.from_pretrained(SAM_WEIGHTS.repository, revision=SAM_WEIGHTS.revision, config=config)
    sam.mask_decoder._dynamic_multimask_via_stability = lambda logits, expected_iou: (logits, expected_iou)
    return sam.eval()


def main() -> None:
    ranges = {f"sam.{name}": stored for name, stored in byte_ranges(SAM_WEIGHTS.read()).items()}
    sam = load_sam()
    image = torch.zeros(IMAGE_SIDE, IMAGE_SIDE, 3, dtype=torch.uint8)
    encoder = torch.onnx.export(Encoder(sam).eval(), (image,), output_names=FEATURES, optimize=False)

    features = [feature.contiguous() for feature in Encoder(sam)(image)]
    prompt = torch.zeros(3, 2), torch.zeros(3, dtype=torch.int64)
    any_count = {0: torch.export.Dim.DYNAMIC}
    decoder = torch.onnx.export(
        Decoder(sam).eval(),
        (*features, *prompt),
        output_names=["logits", "expected_iou"],
        dynamic_shapes=[None, None, None, any_count, any_count],
        optimize=False,
    )
    for name, program in ((ENCODER_GRAPH, encoder), (DECODER_GRAPH, decoder)):
        (GRAPHS / name).write_bytes(without_weights(program.model_proto, ranges).SerializeToString())


if __name__ == "__main__":
    main()
