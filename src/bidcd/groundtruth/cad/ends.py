"""Checking that an object ends where its model does, in both directions along each of the model's principal axes.

A model that is too short fits nearly all of an object's outline. It is given away by an end that has no colour edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.model import LONGEST_AXIS
from bidcd.groundtruth.cad.placement import Placement

MAX_END_DEPTH = 0.15  # of the model's length along the axis
MIN_DOWNWARD_COSINE = 0.7
STRONG_CONTRAST = 0.2  # any turn of a thread looks like the end of a screw, and reaches nearly this
MIN_CONTRAST = 0.1

# Lengths are in `SceneSetup.unit`, and those of contours are the mean over the views.
END_DEPTH = 0.6  # the contours that are this near to the model's extreme are its end
WANTED_LENGTH = 3.0  # a pointed or round end reaches deeper, until it has so much contour
MIN_LENGTH = 1.5  # an end with less contour is hidden
MAX_RESTING_HEIGHT = 2.0
RIVAL_SHIFTS = 1.25, 1.5, 2.0, 2.5, 3.0  # past the end, as far as a search line reaches


@dataclass(frozen=True)
class End:
    axis: int
    contrast: float | None  # how much more common colour edges are on it than past it. None if it is hidden


def ends_objection(ends: Sequence[End]) -> str | None:
    """Tell why the object may not end where the model does, or return None if it surely does."""
    seen_ends = [(end.axis, end.contrast) for end in ends if end.contrast is not None]
    weak_ends = [(axis, contrast) for axis, contrast in seen_ends if contrast < STRONG_CONTRAST]
    # A neighbour adds edges past the side that it touches, so one side may be weak.
    is_excusable = all(axis != LONGEST_AXIS and contrast >= MIN_CONTRAST for axis, contrast in weak_ends)
    if len(weak_ends) > 1 or not is_excusable:
        return "the colour images show no edge where it ends"
    # Only the longest axis needs both ends seen, since the underside of every part is hidden.
    if any(end.contrast is None and end.axis == LONGEST_AXIS for end in ends):
        return "one of its ends is hidden"
    return None


def find_ends(placement: Placement, scene: FusedScene, contours: Contours, lengths: Array) -> list[End]:
    """Judge the model's six ends, except one that rests on the support, past which no object can go on.

    `lengths` are the metres that each contour point stands for, divided by the number of views.
    """
    ends = []
    for axis, (low, high) in enumerate(placement.shape.box.limits):
        # A contour that runs along the axis says nothing of where the object ends.
        weights = lengths / scene.unit * contours.across[:, axis] ** 2
        for sign, extreme in ((-1, low), (1, high)):
            if _rests_on_support(placement, sign * placement.base_from_shape[:3, axis], scene):
                continue
            depths = sign * (extreme - contours.points[:, axis]) / scene.unit
            at_end = _outermost(depths, weights, MAX_END_DEPTH * (high - low) / scene.unit)
            outward_signs = np.sign(sign * contours.across[at_end, axis])
            ends.append(End(axis, _contrast(contours[at_end], weights[at_end], outward_signs, scene.unit)))
    return ends


def _contrast(end: Contours, weights: Array, outward_signs: Array, unit: float) -> float | None:
    """Measure how much better colour edges confirm an end than the best of some places just past it."""
    on_end = end.confirmations(0.0, unit)
    past_end = np.array([end.confirmations(shift * outward_signs, unit) for shift in RIVAL_SHIFTS])
    contrasts = []
    # An evenly coloured part shows no creases, so its outline alone is enough.
    for counted in (weights, weights * end.is_outline):
        if counted.sum() >= MIN_LENGTH:
            contrasts.append(float((on_end @ counted - np.max(past_end @ counted)) / counted.sum()))
    return max(contrasts, default=None)


def _rests_on_support(placement: Placement, outwards: Array, scene: FusedScene) -> bool:
    faces_down = -outwards @ scene.support[:3] > MIN_DOWNWARD_COSINE
    return bool(faces_down and scene.heights(placement.landmarks).min() < MAX_RESTING_HEIGHT * scene.unit)


def _outermost(depths: Array, weights: Array, max_depth: float) -> Array:
    """Return the indices of the contour points that make up an end, given their depths from its extreme."""
    candidates = np.flatnonzero(depths < max(max_depth, END_DEPTH))
    candidates = candidates[np.argsort(depths[candidates])]
    length_before = np.cumsum(weights[candidates]) - weights[candidates]
    return np.asarray(candidates[(depths[candidates] < END_DEPTH) | (length_before < WANTED_LENGTH)])
