"""DINOv2-small in PyTorch, frozen, under the names that its weights have on the hub."""

from typing import Self

import torch
from safetensors.torch import load
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, interpolate, layer_norm, linear, scaled_dot_product_attention

from bidcd.learning.image_encoder import DINO_WEIGHTS, FEATURE_STRIDE, TAPPED_LAYERS, TOKEN_WIDTH
from bidcd.learning.rgbd import IMAGENET_DEVIATION, IMAGENET_MEAN

PATCH_PX = 14
HEADS = 6
TRAINED_SIDE = 37  # in patches
LAYER_NORM_EPSILON = 1e-6


class Dinov2(nn.Module):
    """From (B, 3, H, W) uint8 to the tokens of `TAPPED_LAYERS`, as an image `FEATURE_STRIDE` times smaller."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        frozen = {name.replace(".", "/"): nn.Parameter(tensor, requires_grad=False) for name, tensor in tensors.items()}
        self.weights = nn.ParameterDict(frozen)
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(IMAGENET_DEVIATION).view(3, 1, 1))

    @classmethod
    def pretrained(cls) -> Self:
        return cls(load(DINO_WEIGHTS.read())).eval()

    def forward(self, rgb: Tensor) -> Tensor:
        rows, columns = (side // FEATURE_STRIDE for side in rgb.shape[2:])
        image = interpolate(rgb.float(), (PATCH_PX * rows, PATCH_PX * columns), mode="bilinear")
        tokens = self._embedded((image - self.mean) / self.deviation)
        tapped = []
        for number in range(max(TAPPED_LAYERS)):
            tokens = self._layer(tokens, f"encoder/layer/{number}")
            if number + 1 in TAPPED_LAYERS:
                patch_tokens = tokens[:, 1:]
                tapped.append(layer_norm(patch_tokens, [TOKEN_WIDTH]))
        return torch.cat(tapped, dim=2).transpose(1, 2).reshape(len(rgb), -1, rows, columns)

    def _embedded(self, image: Tensor) -> Tensor:
        """Make the class token, and a token for each patch."""
        patches = conv2d(image, *self._weight_and_bias("embeddings/patch_embeddings/projection"), stride=PATCH_PX)
        positions = self.weights["embeddings/position_embeddings"]
        trained = positions[:, 1:].reshape(1, TRAINED_SIDE, TRAINED_SIDE, TOKEN_WIDTH).permute(0, 3, 1, 2)
        patches = patches + interpolate(trained, patches.shape[2:], mode="bicubic")
        class_token = self.weights["embeddings/cls_token"] + positions[:, :1]
        patch_tokens = patches.flatten(2).transpose(1, 2)
        return torch.cat([class_token.expand(len(image), -1, -1), patch_tokens], dim=1)

    def _layer(self, tokens: Tensor, layer: str) -> Tensor:
        normalised = self._normalised(tokens, f"{layer}/norm1")
        query, key, value = (
            self._linear(normalised, f"{layer}/attention/attention/{name}").reshape(*tokens.shape[:2], HEADS, -1)
            for name in ("query", "key", "value")
        )
        attended = scaled_dot_product_attention(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2))
        attended = self._linear(attended.transpose(1, 2).flatten(2), f"{layer}/attention/output/dense")
        tokens = tokens + attended * self.weights[f"{layer}/layer_scale1/lambda1"]
        hidden = gelu(self._linear(self._normalised(tokens, f"{layer}/norm2"), f"{layer}/mlp/fc1"))
        change: Tensor = self._linear(hidden, f"{layer}/mlp/fc2") * self.weights[f"{layer}/layer_scale2/lambda1"]
        return torch.add(tokens, change)

    def _weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}/weight"], self.weights[f"{name}/bias"]

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return linear(tokens, *self._weight_and_bias(name))

    def _normalised(self, tokens: Tensor, name: str) -> Tensor:
        return layer_norm(tokens, [TOKEN_WIDTH], *self._weight_and_bias(name), LAYER_NORM_EPSILON)
