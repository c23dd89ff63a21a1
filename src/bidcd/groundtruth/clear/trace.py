"""A part's shape, held against the silhouettes that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.geometry.rasterising import rasterise
from bidcd.groundtruth.clear.prompting import Expectation
from bidcd.groundtruth.clear.visual_hull import Silhouette, Solid


@dataclass(frozen=True, eq=False)
class Trace:
    solid: Solid
    silhouettes: Sequence[Silhouette]

    @cached_property
    def agreement(self) -> float:
        """The median IoU of the silhouettes with the solid. It is low unless they are all of one still object."""
        if self.solid.is_empty:
            return 0.0
        return float(np.median([self._agreement_with(silhouette) for silhouette in self.silhouettes]))

    def _agreement_with(self, silhouette: Silhouette) -> float:
        depth = nearest_depth([self.solid], silhouette.frame)
        return Expectation.of(depth, silhouette.occluders).agreement(silhouette.mask)


def nearest_depth(solids: Sequence[Solid], frame: Frame) -> Depth:
    """The depth of the nearest solid, and infinity where there is none."""
    nearest = np.full(frame.intrinsics.shape, np.inf, np.float32)
    for solid in solids:
        depth, _ = rasterise(solid.mesh, frame.intrinsics, frame.pose)
        np.minimum(nearest, depth, out=nearest, where=depth > 0)
    return nearest
