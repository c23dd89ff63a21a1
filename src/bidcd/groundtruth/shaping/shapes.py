"""The network's surfaces, held against what was soundly measured."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.isosurface import UNKNOWN
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.viewpoints import surround
from bidcd.groundtruth.fusion import Field
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.shaping import evidence as channels
from bidcd.groundtruth.shaping.evidence import FULL_SCALE, MAX_VIEWS, in_block_order
from bidcd.groundtruth.shaping.network import predict
from bidcd.groundtruth.shaping.survey import survey
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import Observation
from bidcd.progress import Progress

MIN_FRAMES = 12
MIN_VIEWS_OF_VOXEL = 4  # with fewer that have it in their image, a voxel is left as depth made it
EDGE_ALLOWANCE = 0.2  # voxels that every shape grows by, since meshing rounds off its edges
GUESS_RETREAT = 0.8  # voxels that a surface is drawn back by where it is a guess, to keep the gaps between parts open
SURELY_FREE = 0.6  # the share of views that see through a voxel, away from any edge, for it to be empty in any case


@dataclass(frozen=True, eq=False)
class Shapes:
    lattice: Lattice
    field: Field
    part_logits: Array  # on the field's blocks

    def is_part(self, points: Points, otherwise: Array) -> Array:
        """Whether surface points of the base frame are on parts. `otherwise` holds where the network has no say."""
        voxels = np.rint(transform_points(self.lattice.voxel_from_base, points)).astype(int)
        logits = self.field.blocks.values_at(self.part_logits, voxels, missing=0)
        return np.where(logits == 0, otherwise, logits > 0)


def why_no_shapes(views: Sequence[Observation], site: Site) -> str | None:
    """Why the views are too unlike those that the network learnt from, if they are."""
    if len(views) < MIN_FRAMES:
        return f"fewer than {MIN_FRAMES} frames"
    if not surround(views, site.workspace.centre):
        return "the views do not surround the scene"
    if site.base_from_support is None:
        return "no flat support surface in view"
    return None


def find_shapes(views: Sequence[Observation], site: Site, lattice: Lattice, progress: Progress) -> Shapes:
    assert site.base_from_support is not None
    blocks, evidence = survey(views, site.bounds, site.base_from_support, lattice, site.unit)
    prediction = predict(blocks, evidence, progress)

    view_count = in_block_order(evidence[:, channels.VIEWS]) * (MAX_VIEWS / FULL_SCALE)
    is_free = in_block_order(evidence[:, channels.FREE_OFF_RIM]) > FULL_SCALE * np.sqrt(SURELY_FREE)
    distances = prediction.distances - np.float32(EDGE_ALLOWANCE)
    distances[_is_guessed(evidence)] += GUESS_RETREAT
    distances[is_free] = np.maximum(distances[is_free], channels.CLOSE)
    distances[view_count < MIN_VIEWS_OF_VOXEL - 0.5] = UNKNOWN
    return Shapes(lattice, Field(blocks, distances), prediction.part_logits)


def _is_guessed(evidence: Array) -> Array:
    """The voxels that are near no reading, and over a voxel inside the silhouettes."""
    is_unmeasured = evidence[:, channels.NEAR] == 0
    return in_block_order(is_unmeasured & (evidence[:, channels.HULL] < -FULL_SCALE / channels.HULL_REACH))
