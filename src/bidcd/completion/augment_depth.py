"""Random changes to a training sample's raw depth, which leave its truth as it is."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.completion.random_fields import random_blobs, random_spots, undulation
from bidcd.completion.samples import Sample
from bidcd.geometry.arrays import Depth, Mask
from bidcd.learning.grid import smooth_noise

RIPPLE_CHANCE = 0.08
PHANTOM_CHANCE = 0.08
TOO_NEAR_CHANCE = 0.05  # for the matcher's search, in a part of the image
FALSE_MATCH_CHANCE = 0.05
MISALIGNMENT_CHANCE = 0.15  # with colour

# Kinds of holes.
GLARE_CHANCE = 0.12
DROPOUT_CHANCE = 0.1
SPOT_CHANCE = 0.7  # high, or every hole would come to mean glass
BLIND_BAND_CHANCE = 0.12  # at the side that only one imager sees
CRACK_CHANCE = 0.05  # from aligning depth to a finer colour image

MAX_NOISE_SHARE = 0.01  # of the depth. A larger error is a wrong reading
BETTER_CAMERA_NOISE = 0.002  # at most, in metres


def with_camera_faults(sample: Sample, rng: Generator) -> Depth:
    """Give a sample's raw depth with some of: ripple, phantoms, more holes, false matches and misalignment."""
    depth, truth = sample.depth, sample.truth
    if rng.random() < RIPPLE_CHANCE:
        depth = depth * undulation(depth.shape, sample.focal, rng, size_px=(2, 8), max_footprints=0.8)
    if rng.random() < PHANTOM_CHANCE:
        depth = _with_phantoms(depth, sample.is_part, rng)
    depth = depth * ~_random_holes(sample.is_part, rng)
    if rng.random() < TOO_NEAR_CHANCE and truth.any():
        near_limit = np.quantile(truth[truth > 0], rng.uniform(0.05, 0.5))
        depth = with_false_matches(depth * (truth > near_limit), rng)
    elif rng.random() < FALSE_MATCH_CHANCE:
        depth = with_false_matches(depth, rng)
    if rng.random() < MISALIGNMENT_CHANCE:
        shift_px = rng.integers(-2, 3, 2)
        depth = np.roll(depth, shift_px, (0, 1))
    return depth


def from_a_better_camera(sample: Sample, rng: Generator) -> Sample:
    """Take out most of the noise or all of it, so that smoothness does not come to mean a mirror image."""
    error = sample.depth - sample.truth
    is_noise = np.abs(error) < MAX_NOISE_SHARE * sample.truth
    if rng.random() < 0.5:  # the background has no faults at all
        is_noise |= (sample.truth > 0) & ~sample.is_part
    kept_share = np.float32(max(rng.uniform(-0.5, 0.6), 0))
    kept_noise = kept_share * np.clip(error, -BETTER_CAMERA_NOISE, BETTER_CAMERA_NOISE) * (sample.depth > 0)
    cleaner = np.round(sample.truth + kept_noise, decimals=rng.choice([3, 4, 6]))
    return replace(sample, depth=np.where(is_noise, cleaner, sample.depth))


def with_false_matches(depth: Depth, rng: Generator) -> Depth:
    """Put islands of any other depth into the holes, as appear where the true match is out of the search range."""
    readings = depth[depth > 0]
    if not readings.size:
        return depth
    islands = (depth == 0) & random_blobs(depth.shape, rng, size_px=(2.5, 7), threshold=(0.5, 2.2))
    count, labels = cv2.connectedComponents(islands.view(np.uint8))
    island_depths = (np.median(readings) * rng.uniform(0.8, 2.2, count)).astype(np.float32)
    return np.where(islands, island_depths[labels], depth)


def _with_phantoms(depth: Depth, is_part: Mask, rng: Generator) -> Depth:
    """Make patches on parts read as a reflection does: mostly too far, and often with a hole around them."""
    patches = is_part & random_blobs(depth.shape, rng, size_px=(4, 14), threshold=(0.7, 1.6))
    profile = np.clip(0.6 + smooth_noise(depth.shape, 30, rng), -1.5, 3)
    relative_error = profile * np.float32(rng.uniform(0.01, 0.1))
    rim = cv2.dilate(patches.view(np.uint8), None, iterations=int(rng.integers(3))) > 0
    return np.where(patches, depth * (1 + relative_error), depth * ~rim)


def _random_holes(is_part: Mask, rng: Generator) -> Mask:
    holes = np.zeros_like(is_part)
    if rng.random() < GLARE_CHANCE:
        holes |= is_part & random_blobs(holes.shape, rng, size_px=(5, 30), threshold=(-0.3, 1.2))
    if rng.random() < DROPOUT_CHANCE:
        holes |= random_blobs(holes.shape, rng, size_px=(1, 25), threshold=(0.3, 1.8))
    if rng.random() < SPOT_CHANCE:
        holes |= random_spots(holes.shape, rng)
    if rng.random() < BLIND_BAND_CHANCE:
        from_either_side = holes[:, :: rng.choice([1, -1])]
        width_px = rng.integers(1, holes.shape[1] // 3)
        from_either_side[:, :width_px] = True
    if rng.random() < CRACK_CHANCE:
        holes[:: rng.integers(3, 12)] = True
        holes[:, :: rng.integers(3, 12)] = True
    return holes
