"""Carving a part from close-ups in passes: the hull of its masks prompts better masks, which give a better hull.

Lengths are metres.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.close_ups import CloseUp
from bidcd.groundtruth.clear.consistency import subsampled
from bidcd.groundtruth.clear.hull_fit import HullFit, nearest_depth
from bidcd.groundtruth.clear.prompting import ProjectedHull, generous_mask, likely_mask, logits_at_hull, logits_at_seed
from bidcd.groundtruth.clear.trimming import trimmed
from bidcd.groundtruth.clear.visual_hull import PartSilhouette, VoxelSolid, carve_hull
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid
from bidcd.learning.segment_anything import SegmentAnything
from bidcd.parallel import parallel_map

SEED_VOXEL = 0.004
SEED_OUTLIER_SHARE = 0.35  # a lone point often gets a piece of the part, or the part in front of it
MAX_VOXELS = 1_500_000
MAX_GROWTH = 0.015  # of a hull, in one pass
OWN_READING_MARGIN = 0.008  # a reading this near a hull is taken to be of the part itself
OCCLUDER_WIDTH_PX = 64  # to which a close-up is subsampled for that test
MIN_SHARE_VISIBLE = 0.3  # of a projected hull, for the close-up to be used


@dataclass(frozen=True)
class CarvingPass:
    """How one round of masks is prompted and carved."""

    box_margin: float  # added to the prompt's box, as a share of its longer side
    to_mask: Callable[[Array], Mask]  # from the segmenter's logits
    outlier_share: float  # of the masks, that may miss a voxel
    voxel: float
    allowance: float = 0.0  # added all round, since a pixel that just misses the part gets the background's depth


# Generous masks would let a hull creep over its neighbours from pass to pass, so only the last pass takes them.
ROUGH = CarvingPass(box_margin=0.015, to_mask=likely_mask, outlier_share=0.18, voxel=0.002)
FINAL = CarvingPass(box_margin=0.025, to_mask=generous_mask, outlier_share=0.05, voxel=0.001, allowance=0.0003)


@dataclass(frozen=True, eq=False)
class HullCarver:
    """Segments one set of close-ups, and carves visual hulls from the masks."""

    close_ups: Sequence[CloseUp]
    segmenter: SegmentAnything
    base_from_support: Transform

    @property
    def frames(self) -> list[Frame]:
        return [close_up.frame for close_up in self.close_ups]

    def from_seed(self, seed: Points, extent: Points) -> HullFit:
        """Carve a coarse hull of the object at a point, in the box around `extent`. Both are in the base frame."""
        silhouettes = []
        for close_up in self.close_ups:
            mask = likely_mask(logits_at_seed(close_up, seed, self.segmenter))
            occluders = np.where(close_up.in_view, np.float32(np.inf), 0)
            silhouettes.append(PartSilhouette(close_up.frame, mask, occluders))
        hull = carve_hull(silhouettes, self._grid(extent, SEED_VOXEL), SEED_OUTLIER_SHARE)
        return HullFit(hull.piece_holding(seed[None]), silhouettes)

    def refined(self, solid: VoxelSolid, neighbours: Sequence[VoxelSolid], settings: CarvingPass) -> HullFit:
        """Carve a better hull from the masks that this one prompts. It is empty if they enclose nothing."""
        found = parallel_map(lambda close_up: self._silhouette(close_up, solid, neighbours, settings), self.close_ups)
        silhouettes = [silhouette for silhouette in found if silhouette]
        carved = carve_hull(silhouettes, self._grid(solid.points, settings.voxel), settings.outlier_share)
        hull = carved.grown(settings.allowance).piece_holding(solid.points)
        fit = HullFit(hull, silhouettes)
        return fit if hull.is_empty else trimmed(fit, self.frames, neighbours)

    def _silhouette(
        self, close_up: CloseUp, solid: VoxelSolid, neighbours: Sequence[VoxelSolid], settings: CarvingPass
    ) -> PartSilhouette | None:
        """Segment one close-up with a hull as the prompt, unless most of the hull is hidden there."""
        neighbour_depth = nearest_depth(neighbours, close_up.frame)
        occluders = np.minimum(_measured_occluders(solid, close_up), neighbour_depth)
        projected = ProjectedHull.of(nearest_depth([solid], close_up.frame), occluders, neighbour_depth)
        if projected.visible.sum() <= MIN_SHARE_VISIBLE * projected.silhouette.sum():
            return None
        logits = logits_at_hull(close_up, projected, settings.box_margin, self.segmenter)
        return PartSilhouette(close_up.frame, settings.to_mask(logits), occluders)

    def _grid(self, points: Points, voxel: float) -> VoxelGrid:
        return VoxelGrid.around(points, self.base_from_support, margin=MAX_GROWTH, voxel=voxel, max_voxels=MAX_VOXELS)


def _measured_occluders(solid: VoxelSolid, close_up: CloseUp) -> Depth:
    """Give the confirmed depth of things other than the solid, with infinity elsewhere and 0 out of view."""
    frame = subsampled(close_up.frame, OCCLUDER_WIDTH_PX)
    points = transform_points(frame.pose, frame.intrinsics.unproject(frame.depth))
    is_other = (frame.depth > 0) & ~solid.contains(points, OWN_READING_MARGIN)
    coarse = np.where(is_other, frame.depth, np.float32(np.inf))
    occluders = cv2.resize(coarse, close_up.in_view.shape, interpolation=cv2.INTER_NEAREST)
    return np.where(close_up.in_view, occluders, np.float32(0))
