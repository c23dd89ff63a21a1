"""How well a hull fits the silhouettes that it was carved from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.geometry.rasterising import rasterise
from bidcd.groundtruth.clear.prompting import ProjectedHull
from bidcd.groundtruth.clear.visual_hull import PartSilhouette, VoxelSolid


@dataclass(frozen=True, eq=False)
class HullFit:
    """A part's hull, together with the silhouettes that it was carved from."""

    solid: VoxelSolid
    silhouettes: Sequence[PartSilhouette]

    @cached_property
    def iou(self) -> float:
        """The median IoU of the silhouettes with the hull. It is low unless they are all of one still object."""
        if self.solid.is_empty:
            return 0.0
        return float(np.median([self._iou_with(silhouette) for silhouette in self.silhouettes]))

    def _iou_with(self, silhouette: PartSilhouette) -> float:
        depth = nearest_depth([self.solid], silhouette.frame)
        return ProjectedHull.of(depth, silhouette.occluders).iou(silhouette.mask)


def nearest_depth(solids: Sequence[VoxelSolid], frame: Frame) -> Depth:
    """Render the depth of the nearest solid in metres, with infinity where there is none."""
    nearest = np.full(frame.intrinsics.shape, np.inf, np.float32)
    for solid in solids:
        depth, _ = rasterise(solid.mesh, frame.intrinsics, frame.pose)
        np.minimum(nearest, depth, out=nearest, where=depth > 0)
    return nearest
