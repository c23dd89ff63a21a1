"""Verifying a refined placement against the colour edges, the depth readings and the fused surface."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.ends import End, ends_objection, find_ends
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.refinement import CREASE_WEIGHT, Refined
from bidcd.groundtruth.cad.search import SCORED_POINTS
from bidcd.groundtruth.cad.surface_fit import SurfaceFit, UnexplainedSurface

# Lengths are in `SceneSetup.unit`.
CLUTTER_OFFSET = 1.5  # so far beside a contour, colour edges are there by chance
SEGMENT_LENGTH = 6.0  # the outline is judged in segments of this length, each over all views
FOOT_HEIGHT = 1.0  # above the support
SEEN_THROUGH_DEPTH = 3.0  # behind the model's surface
EDGE_SCORE_WIDTH = 15.0  # a confirmed edge scores as much as a matched strip of surface of this width

NEUTRAL_CONFIRMATION = 0.35  # a contour with less counts against a placement
WEAK_SEGMENT = 0.45  # of the whole outline's confirmation. A segment with less is missing from the images
MIN_LENGTH = 1e-9  # metres, to divide by

# These limit the fields of `Evidence`.
MIN_MATCHED, WELL_MATCHED = 0.2, 0.55
CONFIRMED_PER_UNMATCHED = 0.4  # what `matched` lacks of `WELL_MATCHED` raises the limit of `confirmed`, times this
MIN_OUTLINE_LENGTH = 0.8
MAX_SEEN_THROUGH = 0.35
MIN_MATCHED_HULL = 0.6
MIN_NEAR_MISS_MATCHED = 0.3
SCREENING_SLACK = 0.85  # of the limits, for a placement that is only roughly refined


@dataclass(frozen=True)
class OutlineLimits:
    min_confirmed: float
    min_contrast: float
    max_missing: float


OPAQUE_LIMITS = OutlineLimits(min_confirmed=0.46, min_contrast=0.18, max_missing=0.08)
# A clear part has faint edges. But its visual hull was carved from silhouettes, so a model that fills it fits those.
HULL_LIMITS = OutlineLimits(min_confirmed=0.36, min_contrast=0.12, max_missing=0.2)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What speaks for and against a placement."""

    placement: Placement
    score: float  # in m², from the surface and the edges together. It ranks the rivals for one place
    matched: float  # the share of its surface that lies on the fused one
    seen_through: float  # the share of its depth samples whose readings lie well behind it
    outline_length: float  # that a view sees on average, in diameters
    confirmed: float  # the share of the outline that has a colour edge
    clutter: float  # the same share, a little beside the outline
    missing: float  # the share of the outline in segments that the views do not confirm
    ends: list[End]
    is_clear: bool  # whether it stands in the visual hull of a clear part

    @classmethod
    def of(cls, refined: Refined, unexplained: UnexplainedSurface, view_count: int) -> Self:
        """Weigh a placement that was refined in so many views."""
        placement, contours = refined.placement, refined.contours
        shape = placement.shape
        scene = unexplained.scene
        fit = SurfaceFit.of(shape, placement.base_from_shape[None], unexplained, SCORED_POINTS)

        confirmations = contours.confirmations(0.0, scene.unit)
        inside = contours.confirmations(-CLUTTER_OFFSET, scene.unit)
        outside = contours.confirmations(CLUTTER_OFFSET, scene.unit)
        clutter = (inside + outside) / 2
        outline_lengths = contours.lengths * contours.is_outline
        total_length = max(outline_lengths.sum(), MIN_LENGTH)
        confirmed = outline_lengths @ confirmations / total_length

        # A mirroring face shows the support right down to its foot, so there an edge may well be missing.
        heights = scene.heights(transform_points(placement.base_from_shape, contours.points))
        raised_lengths = contours.lengths * (heights > FOOT_HEIGHT * scene.unit)
        margins = confirmations - WEAK_SEGMENT * confirmed
        missing_length = _missing_length(contours, raised_lengths * contours.is_outline, margins, scene.unit)
        ends = find_ends(placement, scene, contours, raised_lengths / view_count)

        edge_gain = _edge_gain(contours, confirmations) / view_count
        is_seen_through = refined.depths.offsets < -SEEN_THROUGH_DEPTH * scene.unit
        clear_share = np.mean(scene.is_clear[scene.nearest_to(placement.landmarks)])
        return cls(
            placement,
            score=fit.score[0] + EDGE_SCORE_WIDTH * scene.unit * edge_gain,
            matched=fit.matched[0] / shape.envelope_area,
            seen_through=np.count_nonzero(is_seen_through) / max(len(is_seen_through), 1),
            outline_length=total_length / view_count / shape.model.diameter,
            confirmed=confirmed,
            clutter=outline_lengths @ clutter / total_length,
            missing=missing_length / total_length,
            ends=ends,
            is_clear=bool(clear_share > 0.5),
        )

    @property
    def contrast(self) -> float:
        """How much more common colour edges are on the outline than beside it."""
        return self.confirmed - self.clutter

    @property
    def is_promising(self) -> bool:
        """Whether it nearly meets the limits, so that it is worth refining in full."""
        return (
            self.confirmed > SCREENING_SLACK * self._limits.min_confirmed
            and self.contrast > SCREENING_SLACK * self._limits.min_contrast
            and self.outline_length > SCREENING_SLACK * MIN_OUTLINE_LENGTH
            and self.matched > SCREENING_SLACK * MIN_MATCHED
        )

    @property
    def is_near_miss(self) -> bool:
        """Whether it fits well enough that a person would want to know, if it is not placed."""
        return self.is_promising and self.matched > MIN_NEAR_MISS_MATCHED

    @property
    def objection(self) -> str | None:
        """Why the placement cannot be trusted, or None if it can."""
        if self.matched < MIN_MATCHED or self.outline_length < MIN_OUTLINE_LENGTH:
            return "too little of it is seen"
        if self.seen_through > MAX_SEEN_THROUGH:
            return "the cameras see through it"
        limits = self._limits
        min_confirmed = limits.min_confirmed + CONFIRMED_PER_UNMATCHED * max(WELL_MATCHED - self.matched, 0)
        if self.confirmed < min_confirmed or self.contrast < limits.min_contrast:
            return "the colour images do not show its outline"
        if self.missing > limits.max_missing:
            return "some of its outline is in no colour image"
        if self._fills_hull:
            return None  # its ends are too faint to judge, but `continuing_area` compares them with the hull's
        return ends_objection(self.ends)

    @property
    def _fills_hull(self) -> bool:
        return self.is_clear and self.matched > MIN_MATCHED_HULL

    @property
    def _limits(self) -> OutlineLimits:
        return HULL_LIMITS if self._fills_hull else OPAQUE_LIMITS


def _edge_gain(contours: Contours, confirmations: Array) -> float:
    """Add up the metres of contour in all views, each weighted by how far its confirmation is above neutral."""
    outline_lengths = contours.lengths * contours.is_outline
    crease_lengths = contours.lengths * ~contours.is_outline
    # A thread has metres of creases, which must not outvote the outline.
    crease_weight = min(CREASE_WEIGHT, outline_lengths.sum() / max(crease_lengths.sum(), MIN_LENGTH))
    return float((outline_lengths + crease_weight * crease_lengths) @ (confirmations - NEUTRAL_CONFIRMATION))


def _missing_length(contours: Contours, lengths: Array, margins: Array, unit: float) -> float:
    """Add up the lengths of the contour segments whose points have a negative mean margin."""
    voxels = np.floor(contours.points / (SEGMENT_LENGTH * unit)).astype(np.int64)
    voxel_keys = voxels @ [1, 2**20, 2**40]
    _, segments = np.unique(voxel_keys, return_inverse=True)
    is_missing = np.bincount(segments, lengths * margins) < 0
    return float(np.bincount(segments, lengths)[is_missing].sum())
