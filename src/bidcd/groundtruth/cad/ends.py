"""Checking that an object ends where its model does, in both directions along each of the model's principal axes.

A model that is too short fits nearly all of an object's outline. It is given away by an end that has no colour edge.
"""

from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.placement import Placement

MAX_END_DEPTH = 0.15  # of the model's length along the axis
MIN_DOWNWARD_COSINE = 0.7

# Lengths are in `Site.unit`, and those of contours are the mean over the views.
END_DEPTH = 0.6  # the contours that are this near to the model's extreme are its end
WANTED_LENGTH = 3.0  # a pointed or round end reaches deeper, until it has so much contour
MIN_LENGTH = 1.5  # an end with less contour is hidden
MAX_RESTING_HEIGHT = 2.0


@dataclass(frozen=True)
class End:
    axis: int
    contrast: float | None  # how much more common colour edges are on it than beside it. None if it is hidden


def find_ends(
    placement: Placement, scene: FusedScene, contours: Contours, lengths: Array, contrasts: Array
) -> list[End]:
    """Judge the model's six ends, except one that rests on the support, past which no object can go on.

    By contour point, `lengths` are metres divided by the number of views, and `contrasts` are from -1 to 1.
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
            # An evenly coloured part shows no creases, so its outline alone is enough.
            on_outline = at_end[contours.is_outline[at_end]]
            seen = [chosen for chosen in (at_end, on_outline) if weights[chosen].sum() >= MIN_LENGTH]
            means = [float(np.average(contrasts[chosen], weights=weights[chosen])) for chosen in seen]
            ends.append(End(axis, max(means, default=None)))
    return ends


def _rests_on_support(placement: Placement, outwards: Array, scene: FusedScene) -> bool:
    faces_down = -outwards @ scene.support[:3] > MIN_DOWNWARD_COSINE
    return bool(faces_down and scene.heights(placement.landmarks).min() < MAX_RESTING_HEIGHT * scene.unit)


def _outermost(depths: Array, weights: Array, max_depth: float) -> Array:
    """Return the indices of the contour points that make up an end, given their depths from its extreme."""
    candidates = np.flatnonzero(depths < max(max_depth, END_DEPTH))
    candidates = candidates[np.argsort(depths[candidates])]
    length_before = np.cumsum(weights[candidates]) - weights[candidates]
    return np.asarray(candidates[(depths[candidates] < END_DEPTH) | (length_before < WANTED_LENGTH)])
