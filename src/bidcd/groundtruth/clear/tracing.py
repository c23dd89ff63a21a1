"""Tracing a part through close-ups: the hull of its masks prompts better masks, which give a better hull."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.close_ups import CloseUp
from bidcd.groundtruth.clear.prompting import (
    Expectation,
    generous_mask,
    likely_mask,
    logits_as_expected,
    logits_at_seed,
)
from bidcd.groundtruth.clear.soundness import subsampled
from bidcd.groundtruth.clear.trace import Trace, nearest_depth
from bidcd.groundtruth.clear.trimming import trimmed
from bidcd.groundtruth.clear.visual_hull import Silhouette, Solid, carve_hull
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid
from bidcd.learning.segment_anything import SegmentAnything
from bidcd.parallel import parallel_map

SEED_VOXEL = 0.004
SEED_OUTVOTED = 0.35  # a lone point often gets a piece of the part, or the part in front of it
MAX_VOXELS = 1_500_000
GROWTH = 0.015  # how far a hull may grow in one pass
OWN_READING = 0.008  # a reading this near a hull is taken to be of the part itself
OCCLUDER_WIDTH = 64  # pixels across a close-up at which readings are tested for that
MIN_SHARE_VISIBLE = 0.3


@dataclass(frozen=True)
class TracingPass:
    """How one round of masks is prompted and carved."""

    box_margin: float
    mask: Callable[[Array], Mask]
    outvoted: float
    voxel: float
    allowance: float = 0.0  # added all round: a pixel lost at the outline reads the background, far behind


# Generous masks would let a hull creep over its neighbours from pass to pass, so only the last pass takes them.
ROUGH = TracingPass(box_margin=0.015, mask=likely_mask, outvoted=0.18, voxel=0.002)
FINAL = TracingPass(box_margin=0.025, mask=generous_mask, outvoted=0.05, voxel=0.001, allowance=0.0003)


@dataclass(frozen=True, eq=False)
class PartTracer:
    close_ups: Sequence[CloseUp]
    segmenter: SegmentAnything
    base_from_support: Transform

    @property
    def frames(self) -> list[Frame]:
        return [close_up.frame for close_up in self.close_ups]

    def from_seed(self, seed: Points, extent: Points) -> Trace:
        """A coarse hull of the object at a point, within some points around it. All are in the base frame."""
        silhouettes = []
        for close_up in self.close_ups:
            mask = likely_mask(logits_at_seed(close_up, seed, self.segmenter))
            silhouettes.append(Silhouette(close_up.frame, mask, np.where(close_up.in_view, np.float32(np.inf), 0)))
        hull = carve_hull(silhouettes, self._grid(extent, SEED_VOXEL), SEED_OUTVOTED)
        return Trace(hull.piece_holding(seed[None]), silhouettes)

    def refined(self, solid: Solid, neighbours: Sequence[Solid], settings: TracingPass) -> Trace:
        """A better hull, from the masks that this one prompts. It is empty if they enclose nothing."""
        found = parallel_map(lambda close_up: self._silhouette(close_up, solid, neighbours, settings), self.close_ups)
        silhouettes = [silhouette for silhouette in found if silhouette]
        grid = self._grid(solid.points, settings.voxel)
        hull = carve_hull(silhouettes, grid, settings.outvoted).grown(settings.allowance).piece_holding(solid.points)
        if hull.is_empty:
            return Trace(hull, silhouettes)
        return trimmed(Trace(hull, silhouettes), self.frames, neighbours)

    def _silhouette(
        self, close_up: CloseUp, solid: Solid, neighbours: Sequence[Solid], settings: TracingPass
    ) -> Silhouette | None:
        """The mask that a hull prompts in one close-up, unless most of the hull is hidden there."""
        neighbour_depth = nearest_depth(neighbours, close_up.frame)
        occluders = np.minimum(_measured_occluders(solid, close_up), neighbour_depth)
        expected = Expectation.of(nearest_depth([solid], close_up.frame), occluders, neighbour_depth)
        if np.sum(expected.outline & ~expected.hidden) <= MIN_SHARE_VISIBLE * expected.outline.sum():
            return None
        logits = logits_as_expected(close_up, expected, settings.box_margin, self.segmenter)
        return Silhouette(close_up.frame, settings.mask(logits), occluders)

    def _grid(self, points: Points, voxel: float) -> VoxelGrid:
        return VoxelGrid.around(points, self.base_from_support, margin=GROWTH, voxel=voxel, max_voxels=MAX_VOXELS)


def _measured_occluders(solid: Solid, close_up: CloseUp) -> Depth:
    """The sound readings of things other than the solid; infinity elsewhere, and 0 out of view."""
    frame = subsampled(close_up.frame, OCCLUDER_WIDTH)
    points = transform_points(frame.pose, frame.intrinsics.unproject(frame.depth))
    is_other = (frame.depth > 0) & ~solid.contains(points, OWN_READING)
    coarse = np.where(is_other, frame.depth, np.float32(np.inf))
    occluders = cv2.resize(coarse, close_up.in_view.shape, interpolation=cv2.INTER_NEAREST)
    return np.where(close_up.in_view, occluders, np.float32(0))
