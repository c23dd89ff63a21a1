"""Training the shape network on crops of the examples."""

import numpy as np
import torch
from model import OUTPUTS, ShapeNet
from torch.nn import functional

from bidcd.geometry.blocks import VOXELS
from bidcd.groundtruth.shaping.evidence import CHANNELS, FULL_SCALE, HALF, VIEWS
from bidcd.parallel import parallel_map
from examples import DISTANCE, IS_PART, VISIBILITY

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CROP = np.array([6, 6, 4])  # blocks
PLACES_IN_CROP = np.moveaxis(np.indices(CROP), 0, -1)
LEARNING_RATE = 2.5e-3
WARM_UP, COOL_DOWN = 150, 0.4  # steps, and the share of the run
SAVE_EVERY = 500

# How much a voxel counts. One beside a surface counts more, by the share of the views that see that surface.
FREE_WEIGHT, SOLID_WEIGHT, SURFACE_WEIGHT, FURNITURE_SHARE = 0.25, 0.04, 2.0, 0.35
SIGN_WEIGHT, SIGN_SHARPNESS, PART_WEIGHT = 0.15, 6.0, 0.05


def train(examples, steps, batch, checkpoint):
    """Returns the network. A run that was stopped goes on from its checkpoint."""
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    network = ShapeNet().to(DEVICE, memory_format=torch.channels_last_3d)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    first = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, DEVICE)
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        first = state["step"]

    crops, losses = Crops(examples), []
    for step in range(first, steps):
        rate = LEARNING_RATE * min((step + 1) / WARM_UP, 1, (steps - step) / (COOL_DOWN * steps))
        for group in optimiser.param_groups:
            group["lr"] = rate
        evidence, truth = crops.batch(batch, np.random.default_rng(step))
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):  # most CPUs only emulate it
            (predicted,) = network(evidence / FULL_SCALE)
        loss = _loss(predicted.float(), truth / FULL_SCALE, evidence)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            print(f"Step {step + 1}: loss {torch.stack(losses[-SAVE_EVERY:]).mean():.4f}", flush=True)
            _save({"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step + 1}, checkpoint)
    return network


class Crops:
    """Boxes around the surfaces of parts, mirrored and turned at random."""

    def __init__(self, examples):
        self.blocks = [example.blocks for example in examples]
        self.coordinates = [blocks.coordinates for blocks in self.blocks]
        self.chances = list(parallel_map(_chances, (example.truth for example in examples)))
        # All examples' blocks lie in one tensor, after an empty one that stands for those which are missing.
        self.starts = 1 + np.cumsum([0, *map(len, self.blocks)])
        self.values = torch.zeros((self.starts[-1], CHANNELS + 3, VOXELS), dtype=torch.int8, device=DEVICE)
        for example, start in zip(examples, self.starts, strict=False):
            both = np.concatenate([example.evidence, example.truth], axis=1)
            self.values[start : start + len(both)] = torch.from_numpy(both)

    def batch(self, size, rng):
        """The evidence and the truth as int8 cells, in the network's layout."""
        indices = torch.from_numpy(np.stack([self._blocks_of_crop(rng) for _ in range(size)]))
        blocks = self.values[indices.to(DEVICE, non_blocking=True)].unflatten(-1, (2, 2, 2, HALF, HALF, HALF))
        cells = blocks.permute(0, 5, 6, 7, 4, 1, 8, 2, 9, 3, 10).reshape(size, 2, 2, 2, -1, *(HALF * CROP))
        cells = _turned(cells, rng)
        return [part.flatten(1, 4) for part in cells.split(CHANNELS, dim=4)]

    def _blocks_of_crop(self, rng):
        example = rng.integers(len(self.blocks))
        centre = self.coordinates[example][np.searchsorted(self.chances[example], rng.random())]
        first = centre - rng.integers(1, CROP - 1)
        first[2] = max(first[2], 0)
        found = self.blocks[example].find(first + PLACES_IN_CROP)
        return np.where(found < 0, 0, self.starts[example] + found)


def _chances(truth):
    """Cumulative, by block."""
    on_surface = np.abs(truth[:, DISTANCE]) < FULL_SCALE
    interest = np.sum(on_surface * truth[:, VISIBILITY] * (0.1 + (truth[:, IS_PART] > 0)), axis=1) + 1
    totals = np.cumsum(interest)
    return totals / totals[-1]


def _turned(cells, rng):
    """The axes are the batch, x, y and z within the cell, the channel, and the cell's X, Y and Z."""
    mirrored = np.flatnonzero(rng.random(2) < 0.5).tolist()
    cells = cells.flip([axis + offset for axis in mirrored for offset in (1, 5)])
    return cells.permute(0, 2, 1, 3, 4, 6, 5, 7) if rng.random() < 0.5 else cells


def _loss(predicted, truth, evidence):
    distance, part_logit = predicted.unflatten(1, (8, OUTPUTS)).unbind(2)
    truth = truth.unflatten(1, (8, -1))
    true_distance, is_part = truth[:, :, DISTANCE], truth[:, :, IS_PART]
    is_seen = evidence.unflatten(1, (8, -1))[:, :, VIEWS] > 0
    is_free, is_clipped = true_distance > 0, true_distance.abs() > 0.99

    on_surface = ~is_clipped * truth[:, :, VISIBILITY].sqrt() * is_seen
    weight = torch.where(is_free, FREE_WEIGHT, SOLID_WEIGHT) * is_seen
    weight = weight + SURFACE_WEIGHT * on_surface * (FURNITURE_SHARE + (1 - FURNITURE_SHARE) * is_part)

    error = distance - true_distance
    overshoots = is_clipped & (error * true_distance > 0)
    sign = functional.binary_cross_entropy_with_logits(SIGN_SHARPNESS * distance, is_free.float(), reduction="none")
    shape = torch.sum(weight * (error.abs() * ~overshoots + SIGN_WEIGHT * sign * is_clipped)) / weight.sum()
    part = (
        functional.binary_cross_entropy_with_logits(part_logit, is_part, on_surface, reduction="sum") / on_surface.sum()
    )
    return shape + PART_WEIGHT * part


def _save(state, path):
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)
