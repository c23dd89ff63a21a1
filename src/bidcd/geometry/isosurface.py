"""The surface on which a signed distance field is zero, by surface nets (Gibson, 1998).

A cell is the cube between eight voxels. Each cell that the surface crosses gets one vertex, and each crossed edge gets
a quad between the four cells around it. Fields are negative inside, and vertices are in voxel coordinates.
"""

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.blocks import SIDE, Blocks, split_into_blocks
from bidcd.geometry.mesh import Mesh
from bidcd.parallel import kernel

UNKNOWN = 1e9  # a voxel's value where nothing is known. No surface is drawn beside it

_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T  # corner 4x + 2y + z of a cell
_ALL_INSIDE = 255


def isosurface(field: Array) -> Mesh:
    """Mesh a dense (X, Y, Z) field, in which NaN is unknown."""
    padding = [(0, -length % SIDE) for length in field.shape]
    padded = np.pad(np.nan_to_num(field, nan=UNKNOWN), padding, constant_values=UNKNOWN)
    values = split_into_blocks(padded.astype(np.float32))
    blocks = Blocks.at(np.argwhere(np.ones(values.shape[:3], bool)))
    return sparse_isosurface(blocks, values.reshape(-1, SIDE, SIDE, SIDE))


def sparse_isosurface(blocks: Blocks, values: Array) -> Mesh:
    """Mesh a float32 field that is known only in some blocks."""
    coordinates = blocks.coordinates
    neighbours = blocks.find(coordinates[:, None] + _CORNERS)
    values = np.ascontiguousarray(values)
    signs = _corner_signs(values, neighbours)
    crossed = np.flatnonzero(signs)
    vertices = _vertices(values, neighbours, coordinates, crossed)
    vertex_of_cell = np.full(signs.shape, -1, np.int32)
    vertex_of_cell.ravel()[crossed] = np.arange(len(crossed))
    return Mesh(vertices, _triangles(signs, vertex_of_cell, neighbours, crossed))


@kernel
def _at(array: Array, neighbours: Array, block: int, x: int, y: int, z: int, missing: float) -> float:
    """The entry at a place in a block, which may lie one voxel beyond it."""
    holder = neighbours[block, 4 * (x // SIDE) + 2 * (y // SIDE) + z // SIDE]
    return array[holder, x % SIDE, y % SIDE, z % SIDE] if holder >= 0 else missing


@kernel
def _place(cell: int) -> tuple[int, int, int, int]:
    """The block, x, y and z of a cell's flat index."""
    return cell // SIDE**3, cell // SIDE**2 % SIDE, cell // SIDE % SIDE, cell % SIDE


@kernel
def _corner_signs(values: Array, neighbours: Array) -> Array:
    """By cell, one bit for each corner that is inside; 0 if the surface misses it, or a corner is unknown."""
    signs = np.zeros(values.shape, np.uint8)
    states = np.empty((SIDE + 1, SIDE + 1, SIDE + 1), np.int32)
    for block in range(len(values)):
        for x, y, z in np.ndindex(SIDE + 1, SIDE + 1, SIDE + 1):
            value = _at(values, neighbours, block, x, y, z, UNKNOWN)
            states[x, y, z] = 256 if value > UNKNOWN / 2 else value < 0
        for x, y, z in np.ndindex(SIDE, SIDE, SIDE):
            bits = 0
            for corner in range(8):
                bits |= states[x + corner // 4, y + corner // 2 % 2, z + corner % 2] << corner
            signs[block, x, y, z] = bits if bits < _ALL_INSIDE else 0
    return signs


@kernel
def _vertices(values: Array, neighbours: Array, coordinates: Array, crossed: Array) -> Points:
    """The mean of the crossings on each cell's edges."""
    vertices = np.empty((len(crossed), 3), np.float32)
    corners, total = np.empty(8), np.empty(3)
    for index in range(len(crossed)):
        block, x, y, z = _place(crossed[index])
        for corner in range(8):
            across, along, up = _CORNERS[corner]
            corners[corner] = _at(values, neighbours, block, x + across, y + along, z + up, UNKNOWN)
        total[:], crossings = 0, 0
        for start in range(8):
            for axis in range(3):
                end = start | (4 >> axis)
                if (corners[start] < 0) != (corners[end] < 0):
                    for other in range(3):
                        total[other] += _CORNERS[start, other]
                    total[axis] += corners[start] / (corners[start] - corners[end])
                    crossings += 1
        for axis, offset in enumerate((x, y, z)):
            vertices[index, axis] = SIDE * coordinates[block, axis] + offset + total[axis] / crossings
    return vertices


@kernel
def _triangles(signs: Array, vertex_of_cell: Array, neighbours: Array, crossed: Array) -> Array:
    """Each cell looks after the three edges that end at its last corner."""
    triangles, count = np.empty((6 * len(crossed), 3), np.int32), 0
    quad = np.empty(4, np.int32)
    for index in range(len(crossed)):
        block, x, y, z = _place(crossed[index])
        bits = signs[block, x, y, z]
        for axis in range(3):
            starts_inside = (bits >> (7 - (4 >> axis))) & 1
            if starts_inside == bits >> 7:
                continue
            first, second = 4 >> (axis + 1) % 3, 4 >> (axis + 2) % 3
            for place, corner in enumerate((0, first, first + second, second)):
                across, along, up = _CORNERS[corner]
                quad[place] = _at(vertex_of_cell, neighbours, block, x + across, y + along, z + up, -1)
            if min(quad[1], quad[2], quad[3]) < 0:
                continue
            left, right = (quad[1], quad[3]) if starts_inside else (quad[3], quad[1])
            triangles[count, 0], triangles[count, 1], triangles[count, 2] = quad[0], left, quad[2]
            triangles[count + 1, 0], triangles[count + 1, 1], triangles[count + 1, 2] = quad[0], quad[2], right
            count += 2
    return triangles[:count].copy()
