"""The shape network's surfaces, corrected where the readings leave no doubt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.isosurface import UNKNOWN
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.viewpoints import is_surrounded
from bidcd.groundtruth.fusion import DistanceField
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.shaping import channels
from bidcd.groundtruth.shaping.evidence import FULL_SCALE, HIT_GAP, HULL_SCALE, VIEW_COUNT_SCALE
from bidcd.groundtruth.shaping.layout import in_block_order
from bidcd.groundtruth.shaping.network import predict
from bidcd.groundtruth.shaping.network_input import network_input
from bidcd.groundtruth.views import Observation
from bidcd.progress import Progress

MIN_FRAMES = 12
MIN_VIEWS_OF_VOXEL = 4  # with fewer that have it in their image, a voxel is left as depth made it
EDGE_ALLOWANCE = 0.2  # voxels that every shape grows by, since meshing rounds off its edges
GUESS_RETREAT = 0.8  # voxels that a surface is drawn back by where it is a guess, to keep the gaps between parts open
SURELY_FREE = 0.6  # the share of views that see through a voxel, away from any edge, for it to be empty in any case


@dataclass(frozen=True, eq=False)
class Shapes:
    """The signed distance field of what stands on the support, and which of its surfaces are parts."""

    lattice: Lattice
    field: DistanceField
    part_logits: Array  # on the field's blocks

    def is_part(self, points: Points, otherwise: Array) -> Array:
        """Tell which surface points of the base frame are on parts. `otherwise` holds outside the network's blocks."""
        voxels = np.rint(transform_points(self.lattice.voxel_from_base, points)).astype(int)
        logits = self.field.blocks.values_at(self.part_logits, voxels, missing=0)
        return np.where(logits == 0, otherwise, logits > 0)


def why_no_shapes(views: Sequence[Observation], setup: SceneSetup) -> str | None:
    """Say why the views are too unlike those that the network learned from, or give None if it can be used."""
    if len(views) < MIN_FRAMES:
        return f"fewer than {MIN_FRAMES} frames"
    if not is_surrounded(setup.workspace.centre, views):
        return "the views do not surround the scene"
    if setup.base_from_support is None:
        return "no flat support surface in view"
    return None


def find_shapes(views: Sequence[Observation], setup: SceneSetup, lattice: Lattice, progress: Progress) -> Shapes:
    """Run the shape network on a scene for which `why_no_shapes` gives no reason."""
    assert setup.base_from_support is not None
    blocks, evidence = network_input(views, setup.bounds, setup.base_from_support, lattice, setup.unit)
    prediction = predict(blocks, evidence, progress)

    view_count = in_block_order(evidence[:, channels.VIEW_COUNT]) * (VIEW_COUNT_SCALE / FULL_SCALE)
    is_free = in_block_order(evidence[:, channels.FREE_OFF_EDGE]) > FULL_SCALE * np.sqrt(SURELY_FREE)
    distances = prediction.distances - np.float32(EDGE_ALLOWANCE)
    distances[_is_guessed(evidence)] += GUESS_RETREAT
    distances[is_free] = np.maximum(distances[is_free], HIT_GAP)
    distances[view_count < MIN_VIEWS_OF_VOXEL - 0.5] = UNKNOWN  # the count is not exact in int8
    return Shapes(lattice, DistanceField(blocks, distances), prediction.part_logits)


def _is_guessed(evidence: Array) -> Array:
    """Find the voxels that are near no reading, and over a voxel inside the visual hull."""
    is_unmeasured = evidence[:, channels.NEAR] == 0
    is_inside_hull = evidence[:, channels.ROBUST_HULL] < -FULL_SCALE / HULL_SCALE
    return in_block_order(is_unmeasured & is_inside_hull)
