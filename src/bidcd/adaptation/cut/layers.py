"""The layers of CUT (Park et al., 2020), each also in the lean form of the compact preset."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad


class BlurredHalf(nn.Module):
    """Halves an image's sides, after a blur against aliasing."""

    def forward(self, image: Tensor) -> Tensor:
        channels = image.shape[1]
        binomial = torch.tensor([0.25, 0.5, 0.25]).to(image)
        blur = torch.outer(binomial, binomial).expand(channels, 1, 3, 3)
        return conv2d(pad(image, (1, 1, 1, 1), "reflect"), blur, stride=2, groups=channels)


class ResNetBlock(nn.Sequential):
    def __init__(self, width: int, lean: bool) -> None:
        super().__init__(
            convolution(width, width, lean),
            norm(width, lean),
            nn.ReLU(),
            convolution(width, width, lean),
            norm(width, lean),
        )

    def forward(self, image: Tensor) -> Tensor:
        return image + super().forward(image)  # type: ignore[no-any-return, no-untyped-call]


def convolution(inputs: int, outputs: int, lean: bool, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="zeros" if lean else "reflect")


def norm(width: int, lean: bool) -> nn.Module:
    """Give instance norm, which a lean network goes without: it would make bare table look as busy as clutter."""
    return nn.Identity() if lean else nn.InstanceNorm2d(width)


def halving_stride(lean: bool) -> int:
    """Give the stride of a convolution that, together with `halving`, halves an image's sides."""
    return 2 if lean else 1


def halving(lean: bool) -> nn.Module:
    """Give the layer that follows such a convolution's activation."""
    return nn.Identity() if lean else BlurredHalf()


def doubling(coarse: int, fine: int, lean: bool) -> nn.Module:
    """Give the layers that double an image's sides. A lean network convolves first, which is a quarter of the work."""
    convolve = convolution(coarse, fine, lean)
    upsample = nn.Upsample(scale_factor=2, mode="bilinear")
    layers = (convolve, upsample) if lean else (upsample, convolve)
    return nn.Sequential(*layers, norm(fine, lean), nn.ReLU())


def initialise(network: nn.Module, lean: bool) -> None:
    """Initialise the convolutions. CUT's tiny weights need normalisation, so a lean network gets larger ones."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_normal_(layer.weight, 1.0 if lean else 0.02)
            nn.init.zeros_(layer.bias)
