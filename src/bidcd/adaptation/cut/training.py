"""CUT as a task for the training loop."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import softsign
from torch.optim import Adam

from bidcd.adaptation.cut.contrast import PatchNce
from bidcd.adaptation.cut.crops import random_crop
from bidcd.adaptation.cut.forecast import HoleForecast, forecast_cross_entropy, hole_share_loss
from bidcd.adaptation.cut.inputs import COLOUR, MEDIAN_DISPARITY, MIN_DISPARITY_SHARE, PIXEL_DISPARITY, CutFrame
from bidcd.adaptation.cut.networks import CutDiscriminator, CutGenerator
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import CutPreset
from bidcd.adaptation.cut.surface import MIN_DISPARITY_PX, surface_features
from bidcd.adaptation.cut.variogram import variogram_loss
from bidcd.adaptation.least_squares_gan import adversarial_loss, discriminator_loss
from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.network import StoredNetwork
from bidcd.learning.straight_through import straight_through
from bidcd.pictures import depth_range, paint_depth, sheet

FORECAST_RATE = 2.4e-3
HOLE_SHARE_WEIGHT = 6.0
VARIOGRAM_WEIGHT = 0.5
VALIDATION_BATCHES = 24
PICTURED_CROPS = 6


class CutTranslator(nn.Module):
    """The generator and PatchNCE's projections, which learn together."""

    def __init__(self, generator: CutGenerator, projection_width: int) -> None:
        super().__init__()
        self.generator = generator
        self.contrast = PatchNce(generator.tap_widths, projection_width)

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Give the fake disparity, where it is valid, each pixel's chance of a hole, and the contrastive loss."""
        context, disparity, noise = batch["context"], batch["disparity"], batch["noise"]
        source = disparity[:, PIXEL_DISPARITY]
        output = self.generator.translate(context, disparity, noise)
        # Holes are exact, and pass on the gradient of a soft threshold, which fades slowly.
        valid = straight_through(output.hole < 0, -softsign(2 * output.hole) / 2) * (source > 0)
        hole_chance = straight_through(output.hole_log_odds.sigmoid(), softsign(output.hole_log_odds / 2) / 2)
        fake = torch.maximum(source + output.change, MIN_DISPARITY_SHARE * source)
        fake_surface = surface_features(fake, valid, disparity[:, MEDIAN_DISPARITY])
        fake_taps, _ = self.generator.encode(context, fake_surface, noise)
        return fake, valid, hole_chance, self.contrast(output.taps, fake_taps, batch["places"])


class CutTask:
    """Trains CUT. A batch is synthetic crops, then as many real ones, whose translation gives the identity term."""

    def __init__(
        self,
        network: StoredNetwork,
        synthetic: Sequence[CutFrame],
        real: Sequence[CutFrame],
        devices: Devices,
        preset: CutPreset,
        preservation: Preservation,
    ) -> None:
        assert isinstance(network.module, CutGenerator)
        self.domains = synthetic, real
        self.devices = devices
        self.preset = preset
        self.preservation = preservation
        self._synthetic = slice(preset.batch_size)
        self._real = slice(preset.batch_size, None)
        self.modules = {
            "generator": CutTranslator(network.module, preset.projection_width),
            "discriminator": CutDiscriminator(preset.discriminator_width, preset.lean),
            "forecast": HoleForecast(),
        }
        self.optimisers = {}
        for name, module in self.modules.items():
            module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            rate = FORECAST_RATE if name == "forecast" else preset.learning_rate
            self.optimisers[f"{name} Adam"] = Adam(module.parameters(), rate, (0.5, 0.999), fused=True)
        self._translate, self._discriminate, self._forecast = map(devices.synchronised, self.modules.values())
        self.recipe: dict[str, Any] = {"preset": asdict(preset), "preservation": asdict(preservation)}

    def prepare_to_fork(self) -> bool:
        return True  # its frames are already in memory

    def batch(self, rng: Generator) -> dict[str, Array]:
        crops = []
        for frames in self.domains:
            crops += [random_crop(frames, *self.preset.crop, rng) for _ in range(self.preset.batch_size)]
        batch = {name: np.stack([crop[name] for crop in crops]) for name in crops[0]}
        return batch | {"places": rng.random(self.preset.patches)}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        synthetic, real = self._synthetic, self._real
        context = batch["context"]
        focal_baseline = batch["focal baseline"]
        source = batch["disparity"][:, PIXEL_DISPARITY]
        with self.devices.mixed_precision():
            fake, valid, hole_chance, contrastive_loss = self._translate(batch)
            forecast = self._forecast(context, batch["steps"])

        # The discriminator sees the synthetic crops translated, and the real ones as they are.
        shown = _in_whole_millimetres(torch.cat([fake[synthetic], source[real]]), focal_baseline)
        shown_valid = torch.cat([valid[synthetic], source[real] > 0])
        real_valid = shown_valid[real].detach()
        surface = surface_features(shown, shown_valid, batch["disparity"][:, MEDIAN_DISPARITY])
        with self.devices.mixed_precision():
            scores = self._discriminate(context, surface.detach())
        losses = {"discriminator": discriminator_loss(scores[synthetic], scores[real])}
        self._update("discriminator", losses["discriminator"])
        self._update("forecast", forecast_cross_entropy(forecast[real], real_valid))

        exact_mm = _millimetres(source, focal_baseline)[synthetic]
        fake_mm = _millimetres(fake, focal_baseline)[synthetic]
        with self.devices.mixed_precision():
            adversarial = adversarial_loss(self.modules["discriminator"], context[synthetic], surface[synthetic])
        generator_losses = {
            "adversarial": adversarial,
            "contrastive": self.preset.contrast_weight * contrastive_loss,
            "hole share": HOLE_SHARE_WEIGHT * hole_share_loss(forecast[synthetic].detach(), hole_chance[synthetic]),
            "outline": VARIOGRAM_WEIGHT * variogram_loss(valid[synthetic], real_valid),
            "preservation": self.preservation(exact_mm, fake_mm * valid[synthetic]),
        }
        self._update("generator", torch.stack([*generator_losses.values()]).sum())
        return {f"{name} loss": loss.item() for name, loss in (losses | generator_losses).items()}

    def _update(self, name: str, loss: Tensor) -> None:
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimisers[f"{name} Adam"].step()
        self.optimisers[f"{name} Adam"].zero_grad()

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """Count holes on the same crops each time. The picture's columns are colour, exact, fake and real depth."""
        rng = np.random.default_rng(0)
        fake_holes, real_holes, rows = [], [], []
        for _ in range(VALIDATION_BATCHES):
            batch = self.devices.tensors(self.batch(rng))
            fake, valid, *_ = self.modules["generator"](batch)
            source_depths = _depth_images(batch["disparity"][:, PIXEL_DISPARITY], batch["focal baseline"])
            fake_depths = _depth_images(fake * valid, batch["focal baseline"])[self._synthetic]
            real_depths = source_depths[self._real]
            fake_holes.append(np.mean(fake_depths == 0))
            real_holes.append(np.mean(real_depths == 0))
            rgb = (255 * batch["context"][0, COLOUR].sigmoid()).byte().permute(1, 2, 0).cpu().numpy()
            pictured = source_depths[0], fake_depths[0], real_depths[-1]
            rows.append([rgb, *(paint_depth(depth, *depth_range(depth)) for depth in pictured)])
        figures = {"fake holes %": 100 * float(np.mean(fake_holes)), "real holes %": 100 * float(np.mean(real_holes))}
        return figures, sheet(rows[:PICTURED_CROPS])


def _millimetres(disparity: Tensor, focal_baseline: Tensor) -> Tensor:
    return focal_baseline / disparity.clamp(min=MIN_DISPARITY_PX) * (disparity > 0)


def _depth_images(disparity: Tensor, focal_baseline: Tensor) -> Array:
    """Convert a batch of disparity to (N, H, W) metres."""
    return np.asarray(_millimetres(disparity, focal_baseline)[:, 0].cpu().numpy() / 1000)


def _in_whole_millimetres(disparity: Tensor, focal_baseline: Tensor) -> Tensor:
    """Round disparity as a driver rounds depth. Otherwise the rounding would give real crops away."""
    rounded = focal_baseline / _millimetres(disparity, focal_baseline).round().clamp(min=1) * (disparity > 0)
    return straight_through(rounded, disparity)
