"""Learning a camera from pairs, as a task for the training loop.

The likelihood of the camera's readings sets how often each pixel is lost or wrong, and by how much. The discriminator
teaches only the grain of the noise, so it can neither erase nor move a part.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from bidcd.adaptation.generator import MixtureDiscriminator, MixtureGenerator
from bidcd.adaptation.inputs import COLOUR
from bidcd.adaptation.least_squares_gan import adversarial_loss, discriminator_loss
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.mixture import HOLE, WRONG, Draw, Mixture
from bidcd.adaptation.pairs import PairCrops, PairedFrame
from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.muon import muon_and_adam
from bidcd.learning.network import StoredNetwork
from bidcd.learning.straight_through import straight_through
from bidcd.pictures import depth_range, paint_depth, sheet

DISCRIMINATOR_RATE = 1e-3
ADVERSARIAL_CROPS = 3  # of each batch. The grain has few weights, and needs no more
NOISE_PX = 0.1  # of disparity, below which the discriminator sees a change in proportion
GROSS_STEPS = 5  # of depth's resolution, which is a millimetre
MAX_GRADIENT_NORM = 5.0
HELD_OUT_EVERY = 16  # pairs
VALIDATION_BATCHES = 12
PICTURED_CROPS = 6


class MixturePredictor(nn.Module):
    """The generator without its random draw, as the module whose gradients several processes share."""

    def __init__(self, generator: MixtureGenerator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Mixture, Tensor]:
        return self.generator.predict(batch["cues"], batch["candidates"])


class PairedTask:
    """Trains the mixture generator and its discriminator on batches from `PairCrops`."""

    def __init__(
        self,
        network: StoredNetwork,
        pairs: Sequence[PairedFrame],
        limits: CameraLimits,
        devices: Devices,
        *,
        batch_size: int,
        crop: tuple[int, int],
        learning_rate: float,
    ) -> None:
        generator = network.module
        assert isinstance(generator, MixtureGenerator)
        self.devices = devices
        self.batch_size = batch_size
        self.crop = crop
        held_out = pairs[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
        self.train = PairCrops([pair for pair in pairs if pair not in held_out], limits)
        self.validation = PairCrops(held_out, limits) if held_out else self.train
        self.modules = {"generator": MixturePredictor(generator), "discriminator": MixtureDiscriminator()}
        for module in self.modules.values():
            module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._predict, self._discriminate = map(devices.synchronised, self.modules.values())
        self._generator_optimisers = muon_and_adam(generator, learning_rate)
        self._discriminator_adam = Adam(self.modules["discriminator"].parameters(), DISCRIMINATOR_RATE, (0.5, 0.999))
        self.optimisers = self._generator_optimisers | {"discriminator adam": self._discriminator_adam}
        self.recipe: dict[str, Any] = {"batch size": batch_size, "crop": crop, "learning rate": learning_rate}

    def prepare_to_fork(self) -> bool:
        return True  # its pairs are already in memory

    def batch(self, rng: Generator, crops: PairCrops | None = None) -> dict[str, Array]:
        items = [(crops or self.train).draw(*self.crop, rng) for _ in range(self.batch_size)]
        return {name: np.stack([item[name] for item in items]) for name in items[0]}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        mixture, grain = self._predict(batch)
        losses = {"likelihood": _likelihood_loss(mixture, batch)}
        fake, real = _fake_and_real(mixture, grain, batch)

        fake_scores, real_scores = self._discriminate(torch.cat([fake.detach(), real])).chunk(2)
        patch_loss = discriminator_loss(fake_scores, real_scores)
        patch_loss.backward()  # type: ignore[no-untyped-call]
        _update(self._discriminator_adam)

        losses["adversarial"] = adversarial_loss(self.modules["discriminator"], fake)
        (losses["likelihood"] + losses["adversarial"]).backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self.modules["generator"].parameters(), MAX_GRADIENT_NORM)
        _update(*self._generator_optimisers.values())
        losses["discriminator"] = patch_loss
        return {f"{name} loss": loss.item() for name, loss in losses.items()}

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """Score the same crops each time. The picture's columns are colour, truth, a draw, and the camera's reading."""
        rng = np.random.default_rng(0)
        by_batch = []
        rows = []
        for _ in range(VALIDATION_BATCHES):
            figures, row = self._validate_batch(self.devices.tensors(self.batch(rng, self.validation)))
            by_batch.append(figures)
            rows.append(row)
        means = {name: float(np.mean([figures[name] for figures in by_batch])) for name in by_batch[0]}
        return means, sheet(rows[:PICTURED_CROPS])

    def _validate_batch(self, batch: Mapping[str, Tensor]) -> tuple[dict[str, float], list[Rgb]]:
        """Give a batch's figures, and pictures of its first crop."""
        mixture, grain = self.modules["generator"](batch)
        draw = mixture.draw(grain, batch["noise"])
        is_wrong = draw.is_wrong > 0
        changes_and_holes = {
            "fake": (torch.where(is_wrong, draw.error, draw.ripple), (draw.is_lost > 0) & ~is_wrong),
            "real": (batch["change"], batch["is hole"]),
        }
        figures = {"held-out loss": _likelihood_loss(mixture, batch).item()}
        disparities = [batch["disparity"]]
        for side, (change, is_hole) in changes_and_holes.items():
            is_gross = ~is_hole & (change.abs() > GROSS_STEPS * batch["resolution"])
            figures[f"{side} holes %"] = 100 * _scored_mean(is_hole, batch).item()
            figures[f"{side} gross errors %"] = 100 * _scored_mean(is_gross, batch).item()
            disparities.append((batch["disparity"] + change) * ~is_hole)
        rgb = (255 * batch["cues"][0, COLOUR].sigmoid()).byte().permute(1, 2, 0).cpu().numpy()
        images = [(disparity * batch["scored"])[0, 0].cpu().numpy() for disparity in disparities]
        limits = depth_range(images[0])
        return figures, [rgb, *(paint_depth(image, *limits) for image in images)]


def _update(*optimisers: Optimizer) -> None:
    for optimiser in optimisers:
        optimiser.step()
        optimiser.zero_grad()


def _likelihood_loss(mixture: Mixture, batch: Mapping[str, Tensor]) -> Tensor:
    return _scored_mean(mixture.negative_log_likelihood(batch["change"], batch["is hole"], batch["resolution"]), batch)


def _scored_mean(image: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    return (image * batch["scored"]).sum() / batch["scored"].sum().clamp(min=1)


def _fake_and_real(mixture: Mixture, grain: Tensor, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Make the discriminator's inputs from a batch's first crops. Only the grain gets a gradient from them."""
    batch = {name: tensor[:ADVERSARIAL_CROPS] for name, tensor in batch.items()}
    mixture = Mixture(*(tensor[:ADVERSARIAL_CROPS].detach() for tensor in mixture))
    chances = torch.cat([mixture.outcomes[:, HOLE], mixture.outcomes[:, WRONG]], dim=1).exp()

    def stacked(change: Tensor, is_hole: Tensor) -> Tensor:
        image = torch.cat([change, 2 * is_hole, 2 * chances], dim=1) * batch["scored"]
        return image.contiguous(memory_format=torch.channels_last)

    draw = mixture.draw(grain[:ADVERSARIAL_CROPS], batch["noise"])
    fake = stacked(*_change_and_holes(draw, batch))
    real = stacked(_compressed(batch["change"]), batch["is hole"].float())
    return fake, real


def _change_and_holes(draw: Draw, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Turn a draw into its compressed change and its holes. Both are exact, and have a soft threshold's gradient."""
    is_lost = straight_through(draw.is_lost > 0, torch.sigmoid(2 * draw.is_lost))
    is_wrong = straight_through(draw.is_wrong > 0, torch.sigmoid(2 * draw.is_wrong))
    # Round to whole steps of depth, as the camera's driver does.
    resolution = batch["resolution"]
    true_steps = batch["disparity"] / resolution
    read_steps = torch.round(true_steps - draw.ripple / resolution)
    ripple = straight_through((true_steps - read_steps) * resolution, draw.ripple)
    change = _compressed(ripple) * (1 - is_lost) + _compressed(draw.error) * is_wrong
    return change, is_lost - is_wrong


def _compressed(change: Tensor) -> Tensor:
    return torch.asinh(change / NOISE_PX) / 2
