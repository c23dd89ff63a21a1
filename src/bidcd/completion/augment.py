"""Random changes to a training sample: what real cameras and scenes do and the simulator does not."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bidcd.completion.augment_colour import printed_on, recoloured
from bidcd.completion.augment_depth import from_a_better_camera, with_camera_faults
from bidcd.completion.random_fields import distance_from_random_line, random_spots, undulation
from bidcd.completion.samples import Sample
from bidcd.geometry.arrays import Array

# Stereo shadows fall to one side, so mirroring left to right stands for the rarer, opposite build.
FLIP_CHANCE = 0.25
BETTER_CAMERA_CHANCE = 0.12
BOW_CHANCE = 0.3  # no real table is a plane, and no real camera sees it as one
FOLD_CHANCE = 0.12
PRINT_CHANCE = 0.08


def augmented(sample: Sample, rng: Generator) -> Sample:
    """Vary a sample's shape, its raw depth and its colour. The truth follows the changes of shape."""
    for axis in (0, 1):
        if rng.random() < FLIP_CHANCE:
            sample = sample.flipped(axis)
    if rng.random() < BETTER_CAMERA_CHANCE:
        sample = from_a_better_camera(sample, rng)

    shape = sample.depth.shape
    if rng.random() < BOW_CHANCE:
        sample = _bent(sample, undulation(shape, sample.focal, rng, size_px=(50, 150), max_footprints=1.5))
    if rng.random() < FOLD_CHANCE:
        sample = _bent(sample, _folds(shape, sample.focal, rng))

    rgb, depth = sample.rgb, with_camera_faults(sample, rng)
    if rng.random() < PRINT_CHANCE:
        rgb, is_dark_ink = printed_on(sample, rng)
        depth = depth * ~(is_dark_ink | random_spots(shape, rng))
    return replace(sample, rgb=recoloured(rgb, rng), depth=depth)


def _bent(sample: Sample, factor: Array) -> Sample:
    return replace(sample, depth=sample.depth * factor, truth=sample.truth * factor)


def _folds(shape: tuple[int, ...], focal: float, rng: Generator) -> Array:
    """Draw a factor on depth that bends the scene along a line or two, as a tote's walls rise from its floor."""
    inverse_factor = np.ones(shape, np.float32)
    for _ in range(rng.integers(1, 3)):
        distance_px = distance_from_random_line(shape, rng)
        rounding_px = np.float32(rng.uniform(0, 20))
        hinge = np.hypot(distance_px, rounding_px) + distance_px
        slope = np.float32(rng.uniform(-0.4, 1) / focal)
        inverse_factor += hinge * slope
    return np.asarray(1 / np.maximum(inverse_factor, np.float32(0.5)))
