"""Training the shape network on crops of the examples."""

import numpy as np
import torch
from crops import ShapeCrops
from model import ShapeNet
from torch.nn.functional import binary_cross_entropy_with_logits

from bidcd.groundtruth.shaping.channels import DISTANCE, PART_LOGIT, VIEW_COUNT
from bidcd.groundtruth.shaping.evidence import FULL_SCALE
from bidcd.groundtruth.shaping.layout import VOXELS_PER_CELL
from examples import IS_PART, TRUE_DISTANCE, VISIBILITY

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LEARNING_RATE = 2.5e-3
WARM_UP_STEPS = 150
DECAY_SHARE = 0.4  # of the steps
MAX_GRADIENT_NORM = 0.5
SAVE_EVERY = 500

# How much a voxel counts. One beside a surface counts more, by the share of the views that see that surface.
FREE_WEIGHT = 0.25
SOLID_WEIGHT = 0.04
SURFACE_WEIGHT = 2.0
FURNITURE_SHARE = 0.35  # of that weight, for surfaces that are not a part's

SIGN_WEIGHT = 0.15  # of the cross-entropy of free against solid, away from surfaces
SIGN_SHARPNESS = 6.0  # its logit, as a multiple of the predicted distance
PART_WEIGHT = 0.05  # of the cross-entropy of part against furniture


def train(examples, steps, batch, checkpoint):
    """Train a network and return it. A run that was stopped resumes from its checkpoint."""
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

    crops = ShapeCrops(examples, DEVICE)
    losses = []
    for step in range(first, steps):
        warm_up = (step + 1) / WARM_UP_STEPS
        decay = (steps - step) / (DECAY_SHARE * steps)
        for group in optimiser.param_groups:
            group["lr"] = LEARNING_RATE * min(warm_up, 1, decay)
        evidence, truth = crops.batch(batch, np.random.default_rng(step))
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):  # most CPUs only emulate it
            (predicted,) = network(evidence / FULL_SCALE)
        loss = _loss(predicted.float(), truth / FULL_SCALE, evidence)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
        optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            print(f"Step {step + 1}: loss {torch.stack(losses[-SAVE_EVERY:]).mean():.4f}", flush=True)
            _save({"network": network.state_dict(), "optimiser": optimiser.state_dict(), "step": step + 1}, checkpoint)
    return network


def _loss(predicted, truth, evidence):
    distance = _channel(predicted, DISTANCE)
    true_distance = _channel(truth, TRUE_DISTANCE)
    is_part = _channel(truth, IS_PART)
    is_seen = _channel(evidence, VIEW_COUNT) > 0
    is_free = true_distance > 0
    is_truncated = true_distance.abs() > 0.99

    on_surface = ~is_truncated * _channel(truth, VISIBILITY).sqrt() * is_seen
    weight = torch.where(is_free, FREE_WEIGHT, SOLID_WEIGHT) * is_seen
    weight = weight + SURFACE_WEIGHT * on_surface * (FURNITURE_SHARE + (1 - FURNITURE_SHARE) * is_part)

    error = distance - true_distance
    overshoots = is_truncated & (error * true_distance > 0)  # which is no fault, since outputs are clipped
    sign_loss = binary_cross_entropy_with_logits(SIGN_SHARPNESS * distance, is_free.float(), reduction="none")
    by_voxel = error.abs() * ~overshoots + SIGN_WEIGHT * sign_loss * is_truncated
    shape_loss = torch.sum(weight * by_voxel) / weight.sum()
    part_loss = binary_cross_entropy_with_logits(_channel(predicted, PART_LOGIT), is_part, on_surface, reduction="sum")
    return shape_loss + PART_WEIGHT * (part_loss / on_surface.sum())


def _channel(cells, channel):
    """Pick one channel of each voxel from (B, 8 × channels, X, Y, Z) cells."""
    return cells.unflatten(1, (VOXELS_PER_CELL, -1))[:, :, channel]


def _save(state, path):
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)
