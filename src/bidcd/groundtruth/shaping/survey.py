"""Where the support is not bare, and the evidence there."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.geometry.transforms import transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.hull.orthophoto import Orthophoto
from bidcd.groundtruth.hull.raised import find_roof
from bidcd.groundtruth.hull.raster import Raster
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.shaping.cues import Cues
from bidcd.groundtruth.shaping.evidence import gather_evidence
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map

# Lengths are in the raster's units.
SURE_ROOF = {"cube_side": 2.0, "min_vote_share": 0.12}
LIKELY_ROOF = {"cube_side": 5.0, "min_vote_share": 0.15}  # also over fins, and faces that scatter their readings
MARGIN = 3.0  # around and above what the views agree on
UNEXPLAINED_HEIGHT = 9.0  # what is looked at where the support is not bare, though no reading stands above it


def survey(
    views: Sequence[Observation], bounds: Workspace, base_from_support: Transform, lattice: Lattice, unit: float
) -> tuple[Blocks, Array]:
    """The blocks in which something may stand on the support, and `gather_evidence` for them."""
    raster = Raster.under(bounds, base_from_support, unit)
    photo = Orthophoto.of(views, raster, find_roof(views, raster, **SURE_ROOF))
    roof = np.maximum(find_roof(views, raster, **LIKELY_ROOF), np.float32(UNEXPLAINED_HEIGHT) * photo.is_unexplained)
    blocks = _blocks_under(roof, raster, bounds, lattice)
    cues = list(parallel_map(lambda view: Cues.of(view, photo), views))
    return blocks, gather_evidence(cues, blocks, lattice)


def _blocks_under(roof: Array, raster: Raster, bounds: Workspace, lattice: Lattice) -> Blocks:
    spacing = SIDE / 2 * lattice.voxel / raster.unit  # of the samples, so that no block is missed
    stride = max(raster.cells(spacing / 2), 1)
    side = 2 * raster.cells(MARGIN) + 1
    ceiling = cv2.dilate(roof, np.ones((side, side), np.uint8))[::stride, ::stride, None]
    heights = np.arange(0, ceiling.max() + MARGIN + spacing, spacing)
    rows, columns, levels = np.nonzero((ceiling > 0) & (heights < ceiling + MARGIN))
    points = transform_points(
        raster.base_from_cell, np.column_stack([stride * columns, stride * rows, heights[levels]])
    )
    voxels = transform_points(lattice.voxel_from_base, points[bounds.contains(points)])
    return Blocks.at(np.floor((voxels + 0.5) / SIDE))
