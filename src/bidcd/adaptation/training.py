"""Learning a camera from pairs, as a task for the training loop.

The likelihood of the camera's readings sets how often each pixel is lost or wrong, and by how much. The discriminator
teaches only the grain, so it can neither erase nor move a part.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator as Random
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from bidcd.adaptation.generator import Discriminator, Generator
from bidcd.adaptation.inputs import COLOUR
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.mixture import Draw, Mixture
from bidcd.adaptation.pairs import Crops, Pair
from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.muon import muon_and_adam
from bidcd.learning.network import StoredNetwork
from bidcd.learning.straight_through import straight_through
from bidcd.pictures import depth_range, paint_depth, sheet

JUDGE_RATE = 1e-3
JUDGED_CROPS = 3  # of each batch. The grain has few weights, and needs no more
NOISE_PX = 0.1  # of disparity, below which the discriminator sees a change in proportion
GROSS_STEPS = 5  # of depth's resolution, which is a millimetre
MOST_GRADIENT = 5.0
HELD_OUT_EVERY, VALIDATION_BATCHES, PICTURED = 16, 12, 6


class Prediction(nn.Module):
    """The generator without its last step, as the module whose gradients several processes share."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, batch: Mapping[str, Tensor]) -> tuple[Mixture, Tensor]:
        return self.generator.predict(batch["cues"], batch["candidates"])


class PairedTask:
    def __init__(
        self,
        network: StoredNetwork,
        pairs: Sequence[Pair],
        limits: CameraLimits,
        devices: Devices,
        *,
        batch_size: int,
        crop: tuple[int, int],
        learning_rate: float,
    ) -> None:
        generator = network.module
        assert isinstance(generator, Generator)
        self.devices, self.batch_size, self.crop = devices, batch_size, crop
        held_out = pairs[HELD_OUT_EVERY - 1 :: HELD_OUT_EVERY]
        self.train = Crops([pair for pair in pairs if pair not in held_out], limits)
        self.validation = Crops(held_out, limits) if held_out else self.train
        self.modules = {"generator": Prediction(generator), "discriminator": Discriminator()}
        for module in self.modules.values():
            module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._predict, self._judge = map(devices.synchronised, self.modules.values())
        self._generator_optimisers = muon_and_adam(generator, learning_rate)
        self._judge_optimiser = Adam(self.modules["discriminator"].parameters(), JUDGE_RATE, (0.5, 0.999))
        self.optimisers = self._generator_optimisers | {"discriminator adam": self._judge_optimiser}
        self.recipe: dict[str, Any] = {"batch size": batch_size, "crop": crop, "learning rate": learning_rate}

    def prepare_to_fork(self) -> bool:
        return True  # its pairs are already in memory

    def batch(self, rng: Random, crops: Crops | None = None) -> dict[str, Array]:
        items = [(crops or self.train).draw(*self.crop, rng) for _ in range(self.batch_size)]
        return {name: np.stack([item[name] for item in items]) for name in items[0]}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        mixture, grain = self._predict(batch)
        likelihood = _likelihood_loss(mixture, batch)

        judged = {name: tensor[:JUDGED_CROPS] for name, tensor in batch.items()}
        fixed = Mixture(*(tensor[:JUDGED_CROPS].detach() for tensor in mixture))
        fake = _shown(*_drawn(fixed.draw(grain[:JUDGED_CROPS], judged["noise"]), judged), fixed, judged)
        real = _shown(_compressed(judged["change"]), judged["is hole"].float(), fixed, judged)
        fake_scores, real_scores = self._judge(torch.cat([fake.detach(), real])).chunk(2)
        misjudged = (fake_scores.square().mean() + (real_scores - 1).square().mean()) / 2
        misjudged.backward()
        _update(self._judge_optimiser)

        discriminator = self.modules["discriminator"].requires_grad_(False)
        adversarial = (discriminator(fake) - 1).square().mean()
        discriminator.requires_grad_(True)
        (likelihood + adversarial).backward()
        nn.utils.clip_grad_norm_(self.modules["generator"].parameters(), MOST_GRADIENT)
        _update(*self._generator_optimisers.values())
        losses = {"likelihood": likelihood, "adversarial": adversarial, "discriminator": misjudged}
        return {f"{name} loss": loss.item() for name, loss in losses.items()}

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """On the same crops each time. The picture's columns: colour, truth, a draw, and the camera's reading."""
        rng, figures, rows = np.random.default_rng(0), [], list[list[Rgb]]()
        for _ in range(VALIDATION_BATCHES):
            batch = self.devices.tensors(self.batch(rng, self.validation))
            mixture, grain = self.modules["generator"](batch)
            draw = mixture.draw(grain, batch["noise"])
            is_wrong = draw.is_wrong > 0
            sides = {
                "fake": (torch.where(is_wrong, draw.error, draw.ripple), (draw.is_lost > 0) & ~is_wrong),
                "real": (batch["change"], batch["is hole"]),
            }
            figures.append({"held-out loss": _likelihood_loss(mixture, batch).item()})
            disparities = [batch["disparity"]]
            for side, (change, is_hole) in sides.items():
                is_gross = ~is_hole & (change.abs() > GROSS_STEPS * batch["resolution"])
                figures[-1][f"{side} holes %"] = 100 * _scored_mean(is_hole, batch).item()
                figures[-1][f"{side} gross errors %"] = 100 * _scored_mean(is_gross, batch).item()
                disparities.append((batch["disparity"] + change) * ~is_hole)
            rgb = (255 * batch["cues"][0, COLOUR].sigmoid()).byte().permute(1, 2, 0).cpu().numpy()
            images = [(image * batch["scored"])[0, 0].cpu().numpy() for image in disparities]
            rows.append([rgb, *(paint_depth(image, *depth_range(images[0])) for image in images)])
        return {name: float(np.mean([one[name] for one in figures])) for name in figures[0]}, sheet(rows[:PICTURED])


def _update(*optimisers: Optimizer) -> None:
    for optimiser in optimisers:
        optimiser.step()
        optimiser.zero_grad()


def _likelihood_loss(mixture: Mixture, batch: Mapping[str, Tensor]) -> Tensor:
    return _scored_mean(mixture.negative_log_likelihood(batch["change"], batch["is hole"], batch["resolution"]), batch)


def _scored_mean(image: Tensor, batch: Mapping[str, Tensor]) -> Tensor:
    return (image * batch["scored"]).sum() / batch["scored"].sum().clamp(min=1)


def _drawn(draw: Draw, batch: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Turn a draw into its compressed change and its holes. Both are exact, and have a soft threshold's gradient."""
    is_lost, is_wrong = (straight_through(one > 0, torch.sigmoid(2 * one)) for one in (draw.is_lost, draw.is_wrong))
    resolution = batch["resolution"]
    phase = batch["disparity"] / resolution  # which is also the true depth in steps, and so places their edges
    rounded = (phase - torch.round(phase - draw.ripple / resolution)) * resolution
    ripple = straight_through(rounded, draw.ripple)
    return _compressed(ripple) * (1 - is_lost) + _compressed(draw.error) * is_wrong, is_lost - is_wrong


def _compressed(change: Tensor) -> Tensor:
    return torch.asinh(change / NOISE_PX) / 2


def _shown(change: Tensor, is_hole: Tensor, mixture: Mixture, batch: Mapping[str, Tensor]) -> Tensor:
    """Stack what the discriminator sees."""
    image = torch.cat([change, 2 * is_hole, 2 * mixture.outcomes[:, 1:].exp()], dim=1) * batch["scored"]
    return image.contiguous(memory_format=torch.channels_last)
