"""How high the things on the support plane reach, by the readings that several views share."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.projection import apply
from bidcd.groundtruth.hull.raster import Raster
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel, parallel_map

MIN_RAISED_HEIGHT = 3.0  # lower readings may be the plane's own noise
MIN_VOTES = 3
SAMPLES_PER_SIDE = 2  # of a cube, in each view
MIN_PX_PER_UNIT = 2


def height_map(views: Sequence[Observation], raster: Raster, cube_side: float, min_vote_share: float) -> Array:
    """Give each cell the top of the highest cube above it in which enough views read a surface, or 0."""
    cells_per_cube = max(raster.cells(cube_side), 1)
    votes = _cube_votes(views, raster, cube_side, cells_per_cube)
    is_occupied = votes >= max(min_vote_share * len(views), MIN_VOTES)
    top_layers = is_occupied.shape[2] - is_occupied[..., ::-1].argmax(axis=2)
    heights = (top_layers * is_occupied.any(axis=2) * cube_side).astype(np.float32)
    heights = cv2.morphologyEx(heights, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    by_cell = heights.repeat(cells_per_cube, 0).repeat(cells_per_cube, 1)
    columns, rows = raster.size
    return np.ascontiguousarray(by_cell[:rows, :columns])


def _cube_votes(views: Sequence[Observation], raster: Raster, cube_side: float, cells_per_cube: int) -> Array:
    """Count the views that have a raised reading in each cube, as (rows, columns, layers)."""
    columns, rows = (side // cells_per_cube + 1 for side in raster.size)
    layers = int(raster.max_height / cube_side) + 1
    votes = np.zeros((rows, columns, layers), np.uint8)
    scale = 1 / cells_per_cube
    cube_from_cell = np.array([[0, scale, 0, scale / 2], [scale, 0, 0, scale / 2], [0, 0, 1 / cube_side, 0]])
    step_px = max(int(MIN_PX_PER_UNIT * cube_side / SAMPLES_PER_SIDE), 1)
    lowest_layer = MIN_RAISED_HEIGHT / cube_side

    def cubes_read_by(view: Observation) -> Array:
        cube_from_camera = cube_from_cell @ raster.cell_from_base @ view.pose
        return _raised_cubes(view.depth, view.intrinsics.rays, step_px, cube_from_camera, lowest_layer, votes.shape)

    for cubes in parallel_map(cubes_read_by, views):
        votes.ravel()[cubes] += 1  # once, however often a cube is listed
    return votes


@kernel
def _raised_cubes(
    depth: Depth, rays: Array, step_px: int, cube_from_camera: Array, lowest_layer: float, shape: tuple[int, ...]
) -> Array:
    """List the flat index of the cube that holds each raised reading."""
    rows, columns, layers = shape
    cubes = np.empty(depth.size, np.int32)
    count = 0
    for y in range(0, len(depth), step_px):
        for x in range(0, depth.shape[1], step_px):
            z = depth[y, x]
            row, column, layer = apply(cube_from_camera, rays[y, x, 0] * z, rays[y, x, 1] * z, z)
            if z > 0 and lowest_layer < layer < layers and 0 <= row < rows and 0 <= column < columns:
                cubes[count] = (int(row) * columns + int(column)) * layers + int(layer)
                count += 1
    return cubes[:count]
