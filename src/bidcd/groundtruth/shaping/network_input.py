"""From views to the shape network's input: the blocks where the support is not bare, and the evidence in them."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.blocks import SIDE, Blocks
from bidcd.geometry.transforms import transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.hull.height_map import height_map
from bidcd.groundtruth.hull.orthophoto import Orthophoto
from bidcd.groundtruth.hull.raster import Raster
from bidcd.groundtruth.lattice import Lattice
from bidcd.groundtruth.shaping.evidence import gather_evidence
from bidcd.groundtruth.shaping.pixel_features import PixelFeatures
from bidcd.groundtruth.views import Observation
from bidcd.parallel import parallel_map

# Lengths are in the raster's units.
SURE_HEIGHTS = {"cube_side": 2.0, "min_vote_share": 0.12}
LIKELY_HEIGHTS = {"cube_side": 5.0, "min_vote_share": 0.15}  # also over fins, and faces that scatter their readings
MARGIN = 3.0  # around and above what the views agree on
UNEXPLAINED_HEIGHT = 9.0  # what is looked at where the support is not bare, though no reading stands above it


def network_input(
    views: Sequence[Observation], bounds: Workspace, base_from_support: Transform, lattice: Lattice, unit: float
) -> tuple[Blocks, Array]:
    """Find the blocks in which something may stand on the support, and gather their evidence."""
    raster = Raster.under(bounds, base_from_support, unit)
    photo = Orthophoto.of(views, raster, height_map(views, raster, **SURE_HEIGHTS))
    likely_heights = height_map(views, raster, **LIKELY_HEIGHTS)
    heights = np.maximum(likely_heights, np.float32(UNEXPLAINED_HEIGHT) * photo.is_unexplained)
    blocks = _blocks_under(heights, raster, bounds, lattice)
    features = list(parallel_map(lambda view: PixelFeatures.of(view, photo), views))
    return blocks, gather_evidence(features, blocks, lattice)


def _blocks_under(heights: Array, raster: Raster, bounds: Workspace, lattice: Lattice) -> Blocks:
    """Find the blocks under a height map and its margin, by sampling so densely that none is missed."""
    half_block = SIDE / 2 * lattice.voxel / raster.unit
    stride = max(raster.cells(half_block / 2), 1)
    side = 2 * raster.cells(MARGIN) + 1
    tops = cv2.dilate(heights, np.ones((side, side), np.uint8))[::stride, ::stride, None]
    layer_heights = np.arange(0, tops.max() + MARGIN + half_block, half_block)
    rows, columns, layers = np.nonzero((tops > 0) & (layer_heights < tops + MARGIN))
    samples = np.column_stack([stride * columns, stride * rows, layer_heights[layers]])
    points = transform_points(raster.base_from_cell, samples)
    voxels = transform_points(lattice.voxel_from_base, points[bounds.contains(points)])
    return Blocks.at(np.floor((voxels + 0.5) / SIDE))
