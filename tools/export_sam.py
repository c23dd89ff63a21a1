#!/usr/bin/env python3
"""Write the weightless ONNX graphs of SAM 2.1 that bidcd ships. Needs the `train` extra and `transformers`."""

import json
import struct

import onnx
import onnxscript.optimizer
import torch
from torch import Tensor, nn
from transformers import Sam2Config, Sam2Model

from bidcd.learning.pretrained import GRAPHS, WEIGHTS_FILE
from bidcd.learning.segment_anything import DECODER_GRAPH, ENCODER_GRAPH, FEATURES, IMAGE_SIDE, SAM_WEIGHTS

IMAGENET_MEAN = 0.485, 0.456, 0.406
IMAGENET_DEVIATION = 0.229, 0.224, 0.225
FEATURE_STRIDES = 4, 8, 16
HEADER_LENGTH = struct.Struct("<Q")  # how a safetensors file starts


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


def byte_ranges(weights: bytes) -> dict[str, range]:
    """Where each tensor lies in a safetensors file."""
    (length,) = HEADER_LENGTH.unpack_from(weights)
    start = HEADER_LENGTH.size + length
    header = json.loads(weights[HEADER_LENGTH.size : start])
    header.pop("__metadata__", None)
    return {name: range(*(start + offset for offset in entry["data_offsets"])) for name, entry in header.items()}


def without_weights(model: onnx.ModelProto, ranges: dict[str, range]) -> onnx.ModelProto:
    """Simplify a graph, and replace each of its weights by a reference into the weights file."""
    weights = [tensor for tensor in model.graph.initializer if tensor.name.startswith("sam.")]
    input_count = len(model.graph.input)
    # As inputs, the weights cannot be folded into constants that we would then ship.
    for tensor in weights:
        model.graph.input.append(onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
        model.graph.initializer.remove(tensor)
    model = onnxscript.optimizer.optimize(model)
    del model.graph.input[input_count:]

    used = {name for node in model.graph.node for name in node.input}
    for tensor in weights:
        if tensor.name in used:
            stored = ranges[tensor.name.removeprefix("sam.")]
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS_FILE, stored.start, len(stored))
            tensor.ClearField("raw_data")
            model.graph.initializer.append(tensor)

    # The exporter's notes hold stack traces with local paths.
    graph = model.graph
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        item.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def main() -> None:
    ranges = byte_ranges(SAM_WEIGHTS.read())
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
