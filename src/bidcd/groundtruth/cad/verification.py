"""Judging a refined placement by what the views and the fused surface say of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.refinement import CREASE_WEIGHT, Refined, closeness
from bidcd.groundtruth.cad.search import SCORED_POINTS
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.surface_fit import SurfaceFit

# Lengths are in `Site.unit`.
EDGE_WIDTH = 0.45  # how near to a contour a colour edge confirms it
CHANCE_SHIFT = 1.5  # so far beside a contour, colour edges are there by chance
STRETCH = 6.0  # the outline is judged in stretches of this length, each over all views
EDGE_WORTH = 15.0  # the width of a matched strip of surface that is worth as much as a confirmed edge

NEUTRAL_CONFIRMATION = 0.35  # a contour with less counts against a placement
WEAK_STRETCH = 0.45  # of the whole outline's confirmation

MIN_MATCHED = 0.2
MIN_OUTLINE = 0.8
MIN_CLEARNESS = 0.18
MAX_UNSEEN = 0.08
MAX_SEEN_THROUGH = 0.25


@dataclass(frozen=True, eq=False)
class Evidence:
    placement: Placement
    worth: float  # m²: all that speaks for it, less what speaks against it. It ranks rivals for one place
    matched: float  # share of its surface that lies on the fused one
    seen_through: float  # share of the readings of it that lie well behind it
    outline: float  # the length that a view sees on average, in diameters
    confirmed: float  # share of that with a colour edge
    chance: float  # the same, a little beside it
    unseen: float  # share of the outline in stretches that the views do not confirm

    @classmethod
    def of(cls, refined: Refined, scene: FusedScene, is_open: Array) -> Self:
        placement, contours, unit = refined.placement, refined.contours, scene.unit
        shape = placement.shape
        fit = SurfaceFit.of(shape, placement.base_from_shape[None], scene, is_open, SCORED_POINTS)

        confirmations = _confirmations(contours, 0.0, unit)
        by_chance = sum(_confirmations(contours, side * CHANCE_SHIFT, unit) for side in (-1, 1)) / 2
        outline, creases = contours.lengths * contours.is_outline, contours.lengths * ~contours.is_outline
        length = max(outline.sum(), 1e-9)
        confirmed = outline @ confirmations / length

        # A thread has metres of creases, which must not outvote the outline.
        crease_weight = min(CREASE_WEIGHT, length / max(creases.sum(), 1e-9))
        edge_gain = (outline + crease_weight * creases) @ (confirmations - NEUTRAL_CONFIRMATION) / len(scene.views)
        offsets = refined.readings.offsets
        return cls(
            placement,
            worth=fit.score[0] + EDGE_WORTH * unit * edge_gain,
            matched=fit.matched[0] / shape.envelope_area,
            seen_through=np.count_nonzero(offsets < -3 * unit) / max(len(offsets), 1),
            outline=length / len(scene.views) / shape.model.diameter,
            confirmed=confirmed,
            chance=outline @ by_chance / length,
            unseen=_weak_length(contours, outline, confirmations - WEAK_STRETCH * confirmed, unit) / length,
        )

    @property
    def doubt(self) -> str | None:
        """Why the placement cannot be trusted, if it cannot."""
        if self.matched < MIN_MATCHED or self.outline < MIN_OUTLINE:
            return "too little of it is seen"
        if self.seen_through > MAX_SEEN_THROUGH:
            return "the cameras see through it"
        if self.confirmed - self.chance < MIN_CLEARNESS:
            return "the colour images do not show its outline"
        if self.unseen > MAX_UNSEEN:
            return "some of its outline is in no colour image"
        return None


def _confirmations(contours: Contours, shift: float, unit: float) -> Array:
    """By contour point, from 0 to 1: how surely there is a colour edge so many units beside it."""
    return np.asarray(np.max(contours.strengths * closeness(contours.offsets / unit - shift, EDGE_WIDTH), axis=1))


def _weak_length(contours: Contours, lengths: Array, margins: Array, unit: float) -> float:
    """Add up the lengths of the stretches whose mean margin is negative."""
    cubes = np.floor(contours.points / (STRETCH * unit)).astype(np.int64)
    _, stretches = np.unique(cubes @ [1, 2**20, 2**40], return_inverse=True)
    return float(np.bincount(stretches, lengths)[np.bincount(stretches, lengths * margins) < 0].sum())
