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

# A cell's corners are numbered 4x + 2y + z, so a step along an axis sets one bit of the number.
_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T  # x, y and z, by number
_LAST_CORNER = 7
_ALL_INSIDE = 0b1111_1111  # a cell's signs have one bit for each corner
_UNKNOWN_SIGN = 1 << 8  # at whichever corner it stands, it lifts the cell's signs above `_ALL_INSIDE`


def isosurface(field: Array) -> Mesh:
    """Mesh a dense (X, Y, Z) field, in which NaN is unknown."""
    to_whole_blocks = [(0, -length % SIDE) for length in field.shape]
    padded = np.pad(np.nan_to_num(field, nan=UNKNOWN), to_whole_blocks, constant_values=UNKNOWN)
    values = split_into_blocks(padded.astype(np.float32))
    every_block = np.argwhere(np.ones(values.shape[:3], bool))
    return sparse_isosurface(Blocks.at(every_block), values.reshape(-1, SIDE, SIDE, SIDE))


def sparse_isosurface(blocks: Blocks, values: Array) -> Mesh:
    """Mesh a float32 field of shape (blocks, SIDE, SIDE, SIDE), which is unknown outside the blocks."""
    coordinates = blocks.coordinates
    neighbours = blocks.find(coordinates[:, None] + _CORNERS)  # each block itself, and the seven after it
    values = np.ascontiguousarray(values)
    signs = _corner_signs(values, neighbours)
    crossed_cells = np.flatnonzero(signs)
    vertices = _vertices(values, neighbours, coordinates, crossed_cells)
    vertex_of_cell = np.full(signs.shape, -1, np.int32)
    vertex_of_cell.ravel()[crossed_cells] = np.arange(len(crossed_cells))
    return Mesh(vertices, _triangles(signs, vertex_of_cell, neighbours, crossed_cells))


@kernel
def _value_at(array: Array, neighbours: Array, block: int, x: int, y: int, z: int, missing: float) -> float:
    """Look up a voxel of a block. A coordinate of `SIDE` reaches into the next block."""
    owner = neighbours[block, 4 * (x // SIDE) + 2 * (y // SIDE) + z // SIDE]
    return array[owner, x % SIDE, y % SIDE, z % SIDE] if owner >= 0 else missing


@kernel
def _unravel(cell: int) -> tuple[int, int, int, int]:
    """Split a cell's flat index into its block, x, y and z."""
    return cell // SIDE**3, cell // SIDE**2 % SIDE, cell // SIDE % SIDE, cell % SIDE


@kernel
def _axis_bit(axis: int) -> int:
    """Return the bit that a step along an axis sets in a corner's number."""
    return 4 >> axis


@kernel
def _corner_signs(values: Array, neighbours: Array) -> Array:
    """Give each cell a bit for each corner that is inside. It gets 0 if it is not crossed, or a corner is unknown."""
    signs = np.zeros(values.shape, np.uint8)
    voxel_signs = np.empty((SIDE + 1, SIDE + 1, SIDE + 1), np.int32)
    for block in range(len(values)):
        for x, y, z in np.ndindex(SIDE + 1, SIDE + 1, SIDE + 1):
            value = _value_at(values, neighbours, block, x, y, z, UNKNOWN)
            voxel_signs[x, y, z] = _UNKNOWN_SIGN if value > UNKNOWN / 2 else value < 0
        for x, y, z in np.ndindex(SIDE, SIDE, SIDE):
            bits = 0
            for corner in range(8):
                dx, dy, dz = corner // 4, corner // 2 % 2, corner % 2
                bits |= voxel_signs[x + dx, y + dy, z + dz] << corner
            signs[block, x, y, z] = bits if bits < _ALL_INSIDE else 0
    return signs


@kernel
def _vertices(values: Array, neighbours: Array, coordinates: Array, crossed_cells: Array) -> Points:
    """Put each cell's vertex at the mean of the zero crossings on its edges."""
    vertices = np.empty((len(crossed_cells), 3), np.float32)
    corner_values = np.empty(8)
    crossing_sum = np.empty(3)
    for index in range(len(crossed_cells)):
        block, x, y, z = _unravel(crossed_cells[index])
        for corner in range(8):
            dx, dy, dz = _CORNERS[corner]
            corner_values[corner] = _value_at(values, neighbours, block, x + dx, y + dy, z + dz, UNKNOWN)

        crossing_sum[:] = 0
        crossing_count = 0
        for start in range(8):
            for axis in range(3):
                end = start | _axis_bit(axis)  # the same corner, if no edge leads on along this axis
                if (corner_values[start] < 0) != (corner_values[end] < 0):
                    for component in range(3):
                        crossing_sum[component] += _CORNERS[start, component]
                    crossing_sum[axis] += corner_values[start] / (corner_values[start] - corner_values[end])
                    crossing_count += 1

        for axis, offset in enumerate((x, y, z)):
            cell_origin = SIDE * coordinates[block, axis] + offset
            vertices[index, axis] = cell_origin + crossing_sum[axis] / crossing_count
    return vertices


@kernel
def _triangles(signs: Array, vertex_of_cell: Array, neighbours: Array, crossed_cells: Array) -> Array:
    """Make two triangles for each crossed edge. An edge is handled by the cell at whose last corner it ends."""
    triangles = np.empty((6 * len(crossed_cells), 3), np.int32)
    count = 0
    quad = np.empty(4, np.int32)
    for index in range(len(crossed_cells)):
        block, x, y, z = _unravel(crossed_cells[index])
        bits = signs[block, x, y, z]
        ends_inside = bits >> _LAST_CORNER
        for axis in range(3):
            start = _LAST_CORNER - _axis_bit(axis)
            starts_inside = (bits >> start) & 1
            if starts_inside == ends_inside:
                continue

            # Go round the edge through the four cells that share it, by steps along the other two axes.
            first_step = _axis_bit((axis + 1) % 3)
            second_step = _axis_bit((axis + 2) % 3)
            for place, corner in enumerate((0, first_step, first_step + second_step, second_step)):
                dx, dy, dz = _CORNERS[corner]
                quad[place] = _value_at(vertex_of_cell, neighbours, block, x + dx, y + dy, z + dz, -1)
            if min(quad[1], quad[2], quad[3]) < 0:
                continue

            # The triangles must be counter-clockwise from outside.
            left, right = (quad[1], quad[3]) if starts_inside else (quad[3], quad[1])
            triangles[count, 0], triangles[count, 1], triangles[count, 2] = quad[0], left, quad[2]
            triangles[count + 1, 0], triangles[count + 1, 1], triangles[count + 1, 2] = quad[0], quad[2], right
            count += 2
    return triangles[:count].copy()
