"""Depth completion as a task for the training loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from bidcd.completion.augment import augmented
from bidcd.completion.inputs import Feed, Inputs
from bidcd.completion.losses import Targets, confidence_loss, depth_loss, paper_loss
from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.overlay import overlaid
from bidcd.completion.samples import Sample, Samples
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.devices import Devices
from bidcd.learning.image_encoder import ImageEncoder
from bidcd.learning.muon import muon_and_adam
from bidcd.pictures import depth_range, paint_depth, paint_error, sheet
from bidcd.scenes.folder import SceneFolder
from bidcd.scoring import Score

CONFIDENCE_WEIGHT = 2.0
OVERLAID_SHARE = 0.06
FEWEST_SAMPLES, FEWEST_ENCODED_SAMPLES = 500, 90  # encoding one takes a CPU about a second
TARGET = "target "  # starts the names of a batch's arrays that are not inputs
MAX_GRADIENT_NORM = 5.0
VALIDATION_WINDOWS, PICTURED_WINDOWS = 96, 6
CALIBRATION_WINDOWS = 48

DepthSimulator = Callable[[Rgb, Depth, float, Generator], Depth]  # from colour, exact depth and the focal length


class CompletionTask:
    def __init__(
        self,
        network: CompletionNetwork,
        train: Sequence[SceneFolder],
        validation: Sequence[SceneFolder],
        devices: Devices,
        *,
        batch_size: int,
        crop: tuple[int, int],
        learning_rate: float,
        camera: DepthSimulator | None = None,
    ) -> None:
        """With a `camera`, a crop's raw depth is drawn anew from its truth, where that is exact."""
        self.camera = camera
        self.network, self.devices, self.batch_size, self.crop = network, devices, batch_size, crop
        # A GPU has the time to encode each crop as it is augmented.
        encoder = ImageEncoder() if network.feed.needs_encoder and devices.device.type == "cpu" else None
        self.train = Samples(train, network.feed, encoder, FEWEST_ENCODED_SAMPLES if encoder else FEWEST_SAMPLES)
        self.validation = Samples(validation, network.feed, encoder)
        module = network.module.to(devices.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.modules, self._synchronised = {"network": module}, devices.synchronised(module)
        self.optimisers = muon_and_adam(module, learning_rate)
        self.recipe: dict[str, Any] = {
            "model": network.description,
            "scenes": [(scene.path.name, scene.usable_ids) for scene in train],
            "batch size": batch_size,
            "crop": crop,
            "learning rate": learning_rate,
        }

    def prepare_to_fork(self) -> bool:
        if self.camera:  # ONNX Runtime's threads do not survive a fork
            return False
        self.train.fill_cache()
        return True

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

    def _arrays(self, sample: Sample) -> dict[str, Array]:
        focal = np.full((1, 1), sample.focal, np.float32)
        targets = sample.truth, sample.depth, sample.is_part, sample.is_inferred, focal
        named = {TARGET + name: image[None] for name, image in zip(Targets._fields, targets, strict=True)}
        return self._inputs(sample) | named

    def _inputs(self, sample: Sample) -> Inputs:
        inputs = self.network.feed.encode(sample.rgb, sample.depth, sample.focal)
        return inputs if sample.features is None else inputs | {"features": sample.features.astype(np.float32)}

    def step(self, batch: Mapping[str, Tensor]) -> dict[str, float]:
        inputs = {name: tensor for name, tensor in batch.items() if not name.startswith(TARGET)}
        targets = Targets(*(batch[TARGET + name] for name in Targets._fields))
        with self.devices.mixed_precision():
            depths, logits = self._synchronised(**self.network.with_features(inputs))
        loss_function = paper_loss if self.network.architecture == "nlspn-paper" else depth_loss
        fit = loss_function(depths, targets)
        confidence = confidence_loss(logits, depths[:, :1], targets)
        (fit + CONFIDENCE_WEIGHT * confidence).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.module.parameters(), MAX_GRADIENT_NORM)
        for optimiser in self.optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
        return {"depth loss": fit.item(), "confidence loss": confidence.item()}

    def validate(self) -> tuple[dict[str, float], Rgb]:
        """Score the same windows of held-out frames each time. The picture's columns: colour, raw, output, error."""
        rng = np.random.default_rng(0)
        scores = {"MAE mm": Score(), "parts MAE mm": Score()}
        rows: list[list[Rgb]] = []
        for index in rng.permutation(len(self.validation))[:VALIDATION_WINDOWS]:
            sample = self.validation[index].random_window(*self.crop, rng)
            inputs = self.network.with_features(self.network.tensors(self._inputs(sample)))
            depths, _ = self.network.module(**inputs)
            depth = depths[0, 0].clamp(min=1e-3).cpu().numpy()
            scores["MAE mm"] += Score.of(depth, sample.truth, sample.truth > 0)
            scores["parts MAE mm"] += Score.of(depth, sample.truth, sample.is_part)
            if len(rows) < PICTURED_WINDOWS:
                painted = [paint_depth(image, *depth_range(sample.truth)) for image in (sample.depth, depth)]
                rows.append([sample.rgb, *painted, paint_error(depth, sample.truth)])
        return {name: score.mae_mm for name, score in scores.items() if score.valid}, sheet(rows)


def typical_inputs(samples: Samples, feed: Feed, crop: tuple[int, int]) -> tuple[list[Inputs], list[Depth]]:
    """Draw inputs from which to learn the range of each layer's values, and their true depth."""
    rng = np.random.default_rng(0)
    windows = [samples[index].random_window(*crop, rng) for index in rng.choice(len(samples), CALIBRATION_WINDOWS)]
    return [feed.encode(window.rgb, window.depth, window.focal) for window in windows], [
        window.truth for window in windows
    ]
