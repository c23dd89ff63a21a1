"""The layers of CUT (Park et al., 2020), each also in the lean form of the compact preset."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad


class BlurredHalf(nn.Module):
    """Subsampling without aliasing."""

    def forward(self, image: Tensor) -> Tensor:
        taps, channels = torch.tensor([0.25, 0.5, 0.25]).to(image), image.shape[1]
        blur = torch.outer(taps, taps).expand(channels, 1, 3, 3)
        return conv2d(pad(image, (1, 1, 1, 1), "reflect"), blur, stride=2, groups=channels)


class Residual(nn.Sequential):
    def __init__(self, width: int, lean: bool) -> None:
        super().__init__(
            convolution(width, width, lean), norm(width, lean), nn.ReLU(), convolution(width, width, lean),
            norm(width, lean),
        )  # fmt: skip

    def forward(self, image: Tensor) -> Tensor:
        return image + super().forward(image)  # type: ignore[no-any-return, no-untyped-call]


def convolution(inputs: int, outputs: int, lean: bool, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="zeros" if lean else "reflect")


def norm(width: int, lean: bool) -> nn.Module:
    """Instance norm would make a crop of bare table look as busy as a whole frame, unless the network is wide."""
    return nn.Identity() if lean else nn.InstanceNorm2d(width)


def halving(lean: bool) -> tuple[int, nn.Module]:
    """The stride of a convolution that halves the image, and the layer that follows its activation."""
    return (2, nn.Identity()) if lean else (1, BlurredHalf())


def initialise(network: nn.Module, lean: bool) -> None:
    """CUT's tiny weights rely on normalisation to bring the signal back."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_normal_(layer.weight, 1.0 if lean else 0.02)
            nn.init.zeros_(layer.bias)
