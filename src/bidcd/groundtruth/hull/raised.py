"""How high the things on the support plane reach, by the readings that several views share."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.projection import apply
from bidcd.groundtruth.hull.raster import Raster
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel, parallel_map

RAISED = 3.0  # lower readings may be the plane's own noise
MIN_VOTES = 3
SAMPLES_PER_SIDE = 2  # of a cube, in each view


def find_roof(views: Sequence[Observation], raster: Raster, cube_side: float, min_vote_share: float) -> Array:
    """By cell, the top of the highest cube in which enough views read a surface; 0 for none."""
    cells_per_cube = max(raster.cells(cube_side), 1)
    columns, rows = (side // cells_per_cube + 1 for side in raster.size)
    votes = np.zeros((rows, columns, int(raster.ceiling / cube_side) + 1), np.uint8)
    across = 1 / cells_per_cube
    cube_from_cell = np.array([[0, across, 0, across / 2], [across, 0, 0, across / 2], [0, 0, 1 / cube_side, 0]])
    step = max(int(2 * cube_side / SAMPLES_PER_SIDE), 1)  # a unit is at least two pixels

    def cubes_read_by(view: Observation) -> Array:
        cube_from_camera = cube_from_cell @ raster.cell_from_base @ view.pose
        return _raised_cubes(view.depth, view.intrinsics.rays, step, cube_from_camera, RAISED / cube_side, votes.shape)

    for cubes in parallel_map(cubes_read_by, views):
        votes.ravel()[cubes] += 1  # once, however often a cube is listed
    is_agreed = votes >= max(min_vote_share * len(views), MIN_VOTES)
    levels = is_agreed.shape[2] - is_agreed[..., ::-1].argmax(axis=2)
    roof = (levels * is_agreed.any(axis=2) * cube_side).astype(np.float32)
    roof = cv2.morphologyEx(roof, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    by_cell = roof.repeat(cells_per_cube, 0).repeat(cells_per_cube, 1)
    return np.ascontiguousarray(by_cell[: raster.size[1], : raster.size[0]])


@kernel
def _raised_cubes(
    depth: Depth, rays: Array, step: int, cube_from_camera: Array, lowest: float, shape: tuple[int, ...]
) -> Array:
    """The flat index of the cube that holds each raised reading."""
    cubes, count = np.empty(depth.size, np.int32), 0
    for y in range(0, len(depth), step):
        for x in range(0, depth.shape[1], step):
            z = depth[y, x]
            row, column, level = apply(cube_from_camera, rays[y, x, 0] * z, rays[y, x, 1] * z, z)
            if z > 0 and lowest < level < shape[2] and 0 <= row < shape[0] and 0 <= column < shape[1]:
                cubes[count] = (int(row) * shape[1] + int(column)) * shape[2] + int(level)
                count += 1
    return cubes[:count]
