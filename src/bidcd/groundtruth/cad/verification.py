"""Judging a refined placement by what the views and the fused surface say of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.refinement import CREASE_WEIGHT, Refined, closeness
from bidcd.groundtruth.cad.search import SCORED_POINTS
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.surface_fit import OpenSurface, SurfaceFit

# Lengths are in `Site.unit`.
EDGE_WIDTH = 0.45  # how near to a contour a colour edge confirms it
CHANCE_SHIFT = 1.5  # so far beside a contour, colour edges are there by chance
STRETCH = 6.0  # the outline is judged in stretches of this length, each over all views
FOOT = 1.0  # above the support
SEEN_THROUGH = 3.0  # behind the surface
EDGE_WORTH = 15.0  # the width of a matched strip of surface that is worth as much as a confirmed edge

NEUTRAL_CONFIRMATION = 0.35  # a contour with less counts against a placement
WEAK_STRETCH = 0.45  # of the whole outline's confirmation

# The limits are for the fields of `Evidence`.
MIN_MATCHED, WELL_MATCHED = 0.2, 0.55
EDGES_FOR_SURFACE = 0.4  # for each share of the surface that is short of well matched, so much more must be confirmed
MIN_OUTLINE = 0.8
MAX_SEEN_THROUGH = 0.35
MIN_MATCHED_HULL = 0.6
PROMISE = 0.85  # of the limits, for a first look
NEAR_MISS_MATCHED = 0.3


@dataclass(frozen=True)
class OutlineLimits:
    min_confirmed: float
    min_clearness: float
    max_unseen: float


OPAQUE_LIMITS = OutlineLimits(min_confirmed=0.46, min_clearness=0.18, max_unseen=0.08)
# A clear part has faint edges. But its hull was carved from silhouettes, so to fill the hull is to fit those.
HULL_LIMITS = OutlineLimits(min_confirmed=0.36, min_clearness=0.12, max_unseen=0.2)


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
    is_clear: bool  # whether it stands in the hull of a clear part

    @classmethod
    def of(cls, refined: Refined, left: OpenSurface, view_count: int) -> Self:
        placement, contours, scene = refined.placement, refined.contours, left.scene
        shape, unit = placement.shape, scene.unit
        fit = SurfaceFit.of(shape, placement.base_from_shape[None], left, SCORED_POINTS)

        confirmations = _confirmations(contours, 0.0, unit)
        by_chance = sum(_confirmations(contours, side * CHANCE_SHIFT, unit) for side in (-1, 1)) / 2
        outline, creases = contours.lengths * contours.is_outline, contours.lengths * ~contours.is_outline
        length = max(outline.sum(), 1e-9)
        confirmed = outline @ confirmations / length

        # A thread has metres of creases, which must not outvote the outline.
        crease_weight = min(CREASE_WEIGHT, length / max(creases.sum(), 1e-9))
        edge_gain = (outline + crease_weight * creases) @ (confirmations - NEUTRAL_CONFIRMATION) / view_count
        # A mirroring face shows the support right down to its foot, so there an edge may well be missing.
        is_above_support = scene.heights(transform_points(placement.base_from_shape, contours.points)) > FOOT * unit
        margins = confirmations - WEAK_STRETCH * confirmed
        offsets = refined.readings.offsets
        return cls(
            placement,
            worth=fit.score[0] + EDGE_WORTH * unit * edge_gain,
            matched=fit.matched[0] / shape.envelope_area,
            seen_through=np.count_nonzero(offsets < -SEEN_THROUGH * unit) / max(len(offsets), 1),
            outline=length / view_count / shape.model.diameter,
            confirmed=confirmed,
            chance=outline @ by_chance / length,
            unseen=_weak_length(contours, outline * is_above_support, margins, unit) / length,
            is_clear=bool(np.mean(scene.is_clear[scene.nearest_to(placement.landmarks)]) > 0.5),
        )

    @property
    def clearness(self) -> float:
        return self.confirmed - self.chance

    @property
    def is_promising(self) -> bool:
        """Whether it is worth a closer look."""
        limits = self._limits
        is_outlined = (
            self.confirmed > PROMISE * limits.min_confirmed and self.clearness > PROMISE * limits.min_clearness
        )
        return is_outlined and self.outline > PROMISE * MIN_OUTLINE and self.matched > PROMISE * MIN_MATCHED

    @property
    def is_near_miss(self) -> bool:
        """Whether it fits well enough for a person to want to know, if it is not placed."""
        return self.is_promising and self.matched > NEAR_MISS_MATCHED

    @property
    def _limits(self) -> OutlineLimits:
        return HULL_LIMITS if self.is_clear and self.matched > MIN_MATCHED_HULL else OPAQUE_LIMITS

    @property
    def doubt(self) -> str | None:
        """Why the placement cannot be trusted, if it cannot."""
        if self.matched < MIN_MATCHED or self.outline < MIN_OUTLINE:
            return "too little of it is seen"
        if self.seen_through > MAX_SEEN_THROUGH:
            return "the cameras see through it"
        limits = self._limits
        min_confirmed = limits.min_confirmed + EDGES_FOR_SURFACE * max(WELL_MATCHED - self.matched, 0)
        if self.confirmed < min_confirmed or self.clearness < limits.min_clearness:
            return "the colour images do not show its outline"
        if self.unseen > limits.max_unseen:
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
