"""`nlspn-paper`: the network of Park et al. (ECCV 2020), as the BIDCD paper trained it."""

import timm
import torch
from torch import Tensor, nn

from bidcd.completion.propagation import RING, Propagation

PROPAGATION_STEPS = 18
LEAKY_SLOPE = 0.2


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return _normalised(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False))


def _up(inputs: int, outputs: int) -> nn.Module:
    return _normalised(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1, bias=False))


def _normalised(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.LeakyReLU(LEAKY_SLOPE))


class OutputBranch(nn.Module):
    def __init__(self, hidden: int, outputs: int) -> None:
        super().__init__()
        self.hidden, self.output = _conv(128, hidden), nn.Conv2d(hidden + 64, outputs, 3, padding=1)

    def forward(self, decoded: Tensor, stem: Tensor) -> Tensor:
        joined = torch.cat([self.hidden(decoded), stem], dim=1)
        with torch.autocast(joined.device.type, enabled=False):  # bfloat16 would round depth to 4 mm
            output: Tensor = self.output(joined.float())
        return output


class PaperNlspn(nn.Module):
    """A ResNet-34 U-Net, followed by non-local propagation. Image sides must be multiples of 16."""

    def __init__(self, confidence: bool = False, imagenet: bool = False) -> None:
        """`confidence` weights the neighbours in propagation; BIDCD leaves it out. `imagenet` downloads weights."""
        super().__init__()
        resnet = timm.create_model("resnet34", pretrained=imagenet)
        self.rgb_stem = nn.Sequential(nn.Conv2d(3, 48, 3, padding=1), nn.LeakyReLU(LEAKY_SLOPE))
        self.depth_stem = nn.Sequential(nn.Conv2d(1, 16, 3, padding=1), nn.LeakyReLU(LEAKY_SLOPE))
        stages = [resnet.get_submodule(f"layer{number}") for number in (1, 2, 3, 4)]
        self.encoder = nn.ModuleList([*stages, _conv(512, 512, stride=2)])
        self.decoder = nn.ModuleList([_up(512, 256), _up(768, 128), _up(384, 64), _up(192, 64)])
        self.initial, self.guidance = OutputBranch(64, 1), OutputBranch(64, len(RING))
        self.confidence = OutputBranch(32, 1) if confidence else None
        self.offsets_and_affinities = nn.Conv2d(len(RING), 3 * len(RING), 3, padding=1)
        for parameter in self.offsets_and_affinities.parameters():
            nn.init.zeros_(parameter)
        self.propagation = Propagation(RING, PROPAGATION_STEPS)
        # Not in the paper: serving needs to know which pixels to trust. It only reads the other layers.
        self.reliability = nn.Conv2d(128, 2, 1)

    def forward(self, rgb: Tensor, raw: Tensor) -> tuple[Tensor, Tensor]:
        """Give depth in metres, and two logits: that it is right, and that the sensor's reading is."""
        with torch.autocast(raw.device.type, enabled=False):
            depth_features = self.depth_stem(raw)
        levels = [torch.cat([self.rgb_stem(rgb), depth_features], dim=1)]
        for stage in self.encoder:
            levels.append(stage(levels[-1]))
        decoded = levels.pop()
        for up in self.decoder:
            decoded = torch.cat([up(decoded), levels.pop()], dim=1)
        (stem,) = levels
        initial = nn.functional.leaky_relu(self.initial(decoded, stem), LEAKY_SLOPE)
        guidance = self.offsets_and_affinities(self.guidance(decoded, stem))
        confidence = torch.sigmoid(self.confidence(decoded, stem)) if self.confidence else None
        depth = self.propagation(initial, guidance, confidence).clamp(min=0)
        return depth, self.reliability(decoded.detach()).float()
