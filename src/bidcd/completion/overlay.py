"""A training sample made from two, one in front of the other: a gripper, a shelf's edge, a table above the floor."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.completion.augment_depth import with_false_matches
from bidcd.completion.random_fields import distance_from_random_line, random_spots
from bidcd.completion.samples import Sample
from bidcd.geometry.arrays import Array, Mask
from bidcd.learning.grid import smooth_noise
from bidcd.learning.image_encoder import FEATURE_STRIDE

UNMEASURED_CHANCE = 0.15  # that the front is too near to be measured, as a finger or a cable is
FALSE_MATCH_CHANCE = 0.3  # on such a front
SECOND_SHADOW_CHANCE = 0.3  # from a projector on the other side, as structured light has


def overlaid(back: Sample, front: Sample, rng: Generator) -> Sample:
    """Cover a part of `back` with `front`, which is shrunk towards the camera until it is the nearer one."""
    covered, is_unmeasured = _random_cover(back.depth.shape, rng)
    covered &= front.truth > 0
    overlap = covered & (back.truth > 0)
    if not overlap.any():
        return back
    touching_scale = np.percentile(back.truth[overlap] / front.truth[overlap], 5)
    scale = np.float32(rng.uniform(0.25, 0.95) * touching_scale)

    shadow = _stereo_shadow(covered, rng)
    interior = cv2.erode(covered.view(np.uint8), None, iterations=int(rng.integers(4)))
    rim = covered & (interior == 0)
    holes = shadow | rim | random_spots(covered.shape, rng)
    depth = np.where(covered, 0 if is_unmeasured else front.depth * scale, back.depth) * ~holes
    if is_unmeasured and rng.random() < FALSE_MATCH_CHANCE:
        depth = with_false_matches(depth, rng)
    return replace(
        back,
        rgb=np.where(covered[..., None], front.rgb, back.rgb),
        depth=depth,
        truth=np.where(covered, front.truth * scale, back.truth),
        is_part=np.where(covered, front.is_part, back.is_part),
        is_inferred=np.where(covered, front.is_inferred, back.is_inferred),
        features=_overlaid_features(back.features, front.features, covered),
    )


def _random_cover(shape: tuple[int, ...], rng: Generator) -> tuple[Mask, bool]:
    """Draw the pixels that the front covers, and whether it is too near to be measured."""
    if rng.random() < 0.5:
        field = smooth_noise(shape, rng.uniform(40, 150), rng)
    else:
        field = distance_from_random_line(shape, rng) / shape[0]
    is_unmeasured = rng.random() < UNMEASURED_CHANCE
    uncovered_share = rng.uniform(0.75, 0.98) if is_unmeasured else rng.uniform(0.3, 0.9)
    if is_unmeasured and rng.random() < 0.5:  # a strip
        field = -np.abs(field - np.median(field))
    return field > np.quantile(field[::4, ::4], uncovered_share), is_unmeasured


def _stereo_shadow(covered: Mask, rng: Generator) -> Mask:
    shadow = np.zeros_like(covered)
    width = int(rng.integers(1, 25))
    shadow[:, :-width] = covered[:, width:] & ~covered[:, :-width]
    if rng.random() < SECOND_SHADOW_CHANCE:
        shadow[:, width:] |= covered[:, :-width] & ~covered[:, width:]
    return shadow


def _overlaid_features(back: Array | None, front: Array | None, covered: Mask) -> Array | None:
    if back is None or front is None:
        return None
    patch_centres = slice(FEATURE_STRIDE // 2, None, FEATURE_STRIDE)
    return np.where(covered[patch_centres, patch_centres], front, back)
