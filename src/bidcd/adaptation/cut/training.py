"""CUT as a task for the training loop."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.random import Generator as Random
from torch import Tensor, nn
from torch.nn.functional import softsign
from torch.optim import Adam

from bidcd.adaptation.cut.contrast import PatchNce
from bidcd.adaptation.cut.crops import random_crop
from bidcd.adaptation.cut.forecast import HoleForecast, disagreement, surprise
from bidcd.adaptation.cut.inputs import COLOUR, LEAST_DISPARITY_SHARE, View
from bidcd.adaptation.cut.networks import Discriminator, Generator
from bidcd.adaptation.cut.outlines import outline_mismatch
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import Preset
from bidcd.adaptation.cut.surface import surface_features
from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.network import StoredNetwork
from bidcd.learning.straight_through import straight_through
from bidcd.pictures import depth_range, paint_depth, sheet

FORECAST_RATE, FORECAST_WEIGHT, OUTLINE_WEIGHT = 2.4e-3, 6.0, 0.5
VALIDATION_BATCHES, PICTURED = 24, 6


class Translation(nn.Module):
    """The generator and PatchNCE's projections, which learn together."""

    def __init__(self, generator: Generator, projection_width: int) -> None:
        super().__init__()
        self.generator, self.contrast = generator, PatchNce(generator.tap_widths, projection_width)

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The fake disparity, where it is valid, each pixel's chance of a hole, and the contrastive loss."""
        context, noise, (source, typical) = batch["context"], batch["noise"], batch["disparity"].chunk(2, dim=1)
        drawn = self.generator.translate(context, batch["disparity"], noise)
        # Holes are exact, and pass on the gradient of a soft threshold, which fades slowly.
        valid = straight_through(drawn.hole < 0, -softsign(2 * drawn.hole) / 2) * (source > 0)
        chance = straight_through(drawn.log_odds.sigmoid(), softsign(drawn.log_odds / 2) / 2)
        fake = torch.maximum(source + drawn.change, LEAST_DISPARITY_SHARE * source)
        after, _ = self.generator.encode(context, surface_features(fake, valid, typical), noise)
        return fake, valid, chance, self.contrast(drawn.taps, after, batch["places"])


class CutTask:
    """A batch is synthetic crops, then as many real ones. Translating those too gives CUT's identity term."""

    def __init__(
        self,
        network: StoredNetwork,
        synthetic: Sequence[View],
        real: Sequence[View],
        devices: Devices,
        preset: Preset,
        preservation: Preservation,
    ) -> None:
        assert isinstance(network.module, Generator)
        self.sides, self.devices, self.preset, self.preservation = (synthetic, real), devices, preset, preservation
        self._synthetic, self._real = slice(preset.batch_size), slice(preset.batch_size, None)
        self.modules = {
            "generator": Translation(network.module, preset.projection_width),
            "discriminator": Discriminator(preset.discriminator_width, preset.lean),
            "forecast": HoleForecast(),
        }
        self.optimisers = {}
        for name, module in self.modules.items():
            module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            rate = FORECAST_RATE if name == "forecast" else preset.learning_rate
            self.optimisers[f"{name} Adam"] = Adam(module.parameters(), rate, (0.5, 0.999), fused=True)
        self._translate, self._judge, self._forecast = map(devices.synchronised, self.modules.values())
        self.recipe: dict[str, Any] = {"preset": asdict(preset), "preservation": asdict(preservation)}

    def prepare_to_fork(self) -> bool:
        return True  # its views are already in memory

    def batch(self, rng: Random) -> dict[str, Array]:
        size, count = self.preset.crop, self.preset.batch_size
        crops = [random_crop(side, *size, rng) for side in self.sides for _ in range(count)]
        batch = {name: np.stack([crop[name] for crop in crops]) for name in crops[0]}
        return batch | {"places": rng.random(self.preset.patches)}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        synthetic, real, context, reach = self._synthetic, self._real, batch["context"], batch["reach"]
        source, typical = batch["disparity"].chunk(2, dim=1)
        with self.devices.mixed_precision():
            fake, valid, chance, contrast = self._translate(batch)
            forecast = self._forecast(context, batch["steps"])
        shown, known = torch.cat([fake[synthetic], source[real]]), torch.cat([valid[synthetic], source[real] > 0])
        surface = surface_features(_in_whole_millimetres(shown, reach), known, typical)
        with self.devices.mixed_precision():
            scores = self._judge(context, surface.detach())
        misjudged = (scores[synthetic].square().mean() + (scores[real] - 1).square().mean()) / 2
        self._update("discriminator", misjudged)
        self._update("forecast", surprise(forecast[real], known[real].detach()))

        exact_mm, fake_mm = (_millimetres(image, reach)[synthetic] for image in (source, fake))
        losses = {
            "adversarial": self._adversarial(context[synthetic], surface[synthetic]),
            "contrastive": self.preset.contrast_weight * contrast,
            "hole share": FORECAST_WEIGHT * disagreement(forecast[synthetic].detach(), chance[synthetic]),
            "outline": OUTLINE_WEIGHT * outline_mismatch(valid[synthetic], known[real].detach()),
            "preservation": self.preservation(exact_mm, fake_mm * valid[synthetic]),
        }
        self._update("generator", torch.stack([*losses.values()]).sum())
        return {f"{name} loss": loss.item() for name, loss in {"discriminator": misjudged, **losses}.items()}

    def _adversarial(self, context: Tensor, surface: Tensor) -> Tensor:
        discriminator = self.modules["discriminator"].requires_grad_(False)
        with self.devices.mixed_precision():
            scores: Tensor = discriminator(context, surface)
        discriminator.requires_grad_(True)
        return (scores - 1).square().mean()

    def _update(self, name: str, loss: Tensor) -> None:
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimisers[f"{name} Adam"].step()
        self.optimisers[f"{name} Adam"].zero_grad()

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """On the same crops each time. The picture's columns: colour, synthetic, fake, and some real depth."""
        rng, holes, rows = np.random.default_rng(0), [], list[list[Rgb]]()
        for _ in range(VALIDATION_BATCHES):
            batch = self.devices.tensors(self.batch(rng))
            fake, valid, *_ = self.modules["generator"](batch)
            images = batch["disparity"][:, :1], fake * valid
            before, after = (_millimetres(image, batch["reach"])[:, 0].cpu().numpy() / 1000 for image in images)
            holes.append([np.mean(after[self._synthetic] == 0), np.mean(before[self._real] == 0)])
            rgb = (255 * batch["context"][0, COLOUR].sigmoid()).byte().permute(1, 2, 0).cpu().numpy()
            rows.append([rgb, *(paint_depth(one, *depth_range(one)) for one in (before[0], after[0], before[-1]))])
        fake_share, real_share = 100 * np.mean(holes, axis=0)
        return {"fake holes %": fake_share, "real holes %": real_share}, sheet(rows[:PICTURED])


def _millimetres(disparity: Tensor, reach: Tensor) -> Tensor:
    return reach / disparity.clamp(min=0.1) * (disparity > 0)


def _in_whole_millimetres(disparity: Tensor, reach: Tensor) -> Tensor:
    """As a driver rounds depth, which would otherwise give the real side away."""
    rounded = reach / _millimetres(disparity, reach).round().clamp(min=1) * (disparity > 0)
    return straight_through(rounded, disparity)
