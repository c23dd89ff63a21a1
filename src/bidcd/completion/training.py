"""Depth completion as a task for the training loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import AdamW, Optimizer

from bidcd.completion.augment import augmented, overlaid
from bidcd.completion.inputs import Inputs
from bidcd.completion.merge import READING_TOLERANCE, TOLERANCE
from bidcd.completion.networks import Network
from bidcd.completion.samples import Sample, Samples
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.muon import Muon
from bidcd.pictures import depth_range, paint_depth, paint_error, sheet
from bidcd.scenes.folder import SceneFolder
from bidcd.scoring import Score

PART_WEIGHT = 3.0
INFERRED_WEIGHT = 0.2
OVERLAID_SHARE = 0.25
OUTLIER_PIXEL, OUTLIER_IMAGE = 30.0, 2.0  # errors in footprints: the width of a pixel at its depth
VALIDATION_WINDOWS, PICTURED, EXAMPLES = 96, 6, 48

Camera = Callable[[Rgb, Depth, float, Generator], Depth]  # from colour, exact depth and the focal length


class CompletionTask:
    def __init__(
        self,
        network: Network,
        train: Sequence[SceneFolder],
        validation: Sequence[SceneFolder],
        devices: Devices,
        *,
        batch_size: int,
        crop: tuple[int, int],
        learning_rate: float,
        camera: Camera | None = None,
    ) -> None:
        """With a `camera`, a crop's raw depth is drawn anew from its truth, where that is exact."""
        self.camera = camera
        self.network, self.devices, self.batch_size, self.crop = network, devices, batch_size, crop
        self.train, self.validation = Samples(train, network.feed), Samples(validation, network.feed)
        module = network.module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.modules, self._synchronised = {"network": module}, devices.synchronised(module)
        self.optimisers = _optimisers(module, learning_rate)
        self.recipe: dict[str, Any] = {
            "model": network.description,
            "scenes": [(scene.path.name, scene.usable_ids) for scene in train],
            "batch size": batch_size,
            "crop": crop,
            "learning rate": learning_rate,
        }

    def batch(self, rng: Generator) -> dict[str, Array]:
        def draw() -> Sample:
            sample = self.train[int(rng.integers(len(self.train)))].random_window(*self.crop, rng)
            if self.camera and sample.is_exact:
                sample = replace(sample, depth=self.camera(sample.rgb, sample.truth, sample.focal, rng))
            return augmented(sample, rng)

        samples = (
            overlaid(draw(), draw(), rng) if rng.random() < OVERLAID_SHARE else draw() for _ in range(self.batch_size)
        )
        items = [self._arrays(sample) for sample in samples]
        return {name: np.stack([item[name] for item in items]) for name in items[0]}

    def examples(self) -> list[Inputs]:
        """Typical inputs, from which to learn the range of each layer's values."""
        rng = np.random.default_rng(0)
        windows = (self.train[index].random_window(*self.crop, rng) for index in rng.choice(len(self.train), EXAMPLES))
        return [self.network.feed.encode(window.rgb, window.depth, window.focal) for window in windows]

    def _arrays(self, sample: Sample) -> dict[str, Array]:
        weight = np.where(sample.is_inferred, INFERRED_WEIGHT, 1).astype(np.float32) * (sample.truth > 0)
        targets = np.stack(
            [sample.truth, sample.depth, weight, sample.is_part, sample.truth / np.float32(sample.focal)]
        )
        return {**self.network.feed.encode(sample.rgb, sample.depth, sample.focal), "targets": targets}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        inputs = {name: tensor for name, tensor in batch.items() if name != "targets"}
        truth, raw, weight, is_part, footprint = torch.split(batch["targets"], 1, dim=1)
        with self.devices.mixed_precision():
            depth, logits = self._synchronised(**inputs)
        error = (depth - truth).abs()
        if self.network.architecture == "nlspn":
            fit = _means(error + error**2, weight).mean()  # the paper's L1 + L2
        else:
            fit = _eased_l1(error / footprint.clamp(min=1e-5), weight * (1 + (PART_WEIGHT - 1) * is_part))
        confidence = _confidence_loss(*(image[..., ::3, ::3] for image in (logits, error, raw, truth, weight)))
        (fit + 2 * confidence).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.module.parameters(), 5.0)
        for optimiser in self.optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
        return {"depth loss": fit.item(), "confidence loss": confidence.item()}

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """On the same windows of held-out frames each time. The picture's columns: colour, raw, output, error."""
        rng, scores, rows = np.random.default_rng(0), {"MAE mm": Score(), "parts MAE mm": Score()}, list[list[Rgb]]()
        for index in rng.permutation(len(self.validation))[:VALIDATION_WINDOWS]:
            sample = self.validation[index].random_window(*self.crop, rng)
            inputs = self.network.feed.encode(sample.rgb, sample.depth, sample.focal)
            depth = self.network.module(**self.network.tensors(inputs))[0][0, 0].clamp(min=1e-3).cpu().numpy()
            scores["MAE mm"] += Score.of(depth, sample.truth, sample.truth > 0)
            scores["parts MAE mm"] += Score.of(depth, sample.truth, sample.is_part)
            if len(rows) < PICTURED:
                painted = [paint_depth(image, *depth_range(sample.truth)) for image in (sample.depth, depth)]
                rows.append([sample.rgb, *painted, paint_error(depth, sample.truth)])
        return {name: score.mae_mm for name, score in scores.items() if score.valid}, sheet(rows)


def _means(values: Tensor, weight: Tensor) -> Tensor:
    """One per image."""
    return (values * weight).sum((1, 2, 3)) / weight.sum((1, 2, 3)).clamp(min=1)


def _eased_l1(footprints: Tensor, weight: Tensor) -> Tensor:
    """L1 that flattens, for pixels and again for images, so that what no network could guess does not drown it."""
    per_image = _means(OUTLIER_PIXEL * torch.log1p(footprints / OUTLIER_PIXEL), weight)
    return (2 * OUTLIER_IMAGE * torch.log1p(per_image / OUTLIER_IMAGE)).mean()


def _confidence_loss(logits: Tensor, error: Tensor, raw: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy with no weight on parts or outcomes, which would bend the probabilities."""
    reading_is_right = (raw - truth).abs() <= (READING_TOLERANCE * truth).clamp(min=TOLERANCE)
    are_right = torch.cat([error <= TOLERANCE, reading_is_right], dim=1).float()
    surprise = binary_cross_entropy_with_logits(logits, are_right, reduction="none")
    return _means(surprise, torch.cat([weight, weight * (raw > 0)], dim=1)).mean()


def _optimisers(module: torch.nn.Module, rate: float) -> dict[str, Optimizer]:
    """Muon for the fast network's hidden layers, which it trains in far fewer steps; Adam for everything else."""
    matrices = [parameter for parameter in module.parameters() if parameter.ndim == 2]
    others = [parameter for parameter in module.parameters() if parameter.ndim != 2]
    optimisers: dict[str, Optimizer] = {"adam": AdamW(others, rate, weight_decay=0)}
    if matrices:
        optimisers["muon"] = Muon(matrices, rate)
    return optimisers
