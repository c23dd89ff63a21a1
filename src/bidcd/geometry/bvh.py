"""A bounding volume hierarchy (BVH) over a mesh's triangles, for nearest points and for rays."""

from typing import NamedTuple

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.intersections import (
    FAR,
    TINY,
    distance_into_box,
    intersect_triangle,
    nearest_on_triangle,
    squared_distance_to_box,
)
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.vectors import ZERO, Vector, dot, vector_at
from bidcd.parallel import kernel

ROOT = 0
LEAF_TRIANGLES = 4
MAX_DEPTH = 1024  # each level halves one side of a box, which float32 allows fewer times than this


class Bvh(NamedTuple):
    """A binary tree of axis-aligned boxes. A node's second child follows its first."""

    boxes: Array  # (nodes, 2, 3): the lowest and the highest corner
    first_child: Array  # (nodes,); 0 for a leaf
    spans: Array  # (nodes, 2): where each node's triangles start and stop in `corners`
    corners: Array  # (triangles, 3, 3), in the order of the leaves
    triangle_ids: Array  # (triangles,): their numbers in the mesh


def build_bvh(mesh: Mesh) -> Bvh:
    corners = mesh.vertices.astype(np.float32)[mesh.triangles]
    centres = (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
    order = np.arange(len(corners), dtype=np.int32)
    max_nodes = max(2 * len(corners), 1)
    first_child, spans = np.zeros(max_nodes, np.int32), np.zeros((max_nodes, 2), np.int32)
    node_count = _split_nodes(centres, order, first_child, spans)
    boxes = np.full((node_count, 2, 3), [[FAR], [-FAR]], np.float32)
    bvh = Bvh(boxes, first_child[:node_count], spans[:node_count], corners[order], order)
    _fit_boxes(bvh)
    return bvh


@kernel
def _split_nodes(centres: Points, order: Array, first_child: Array, spans: Array) -> int:
    """Halve each node along its longest side, sorting `centres` and `order` to match. Returns the number of nodes."""
    spans[ROOT, 1] = len(order)
    node = ROOT
    node_count = 1
    while node < node_count:
        start, stop = spans[node, 0], spans[node, 1]
        if stop - start > LEAF_TRIANGLES:
            middle = _partition(centres, order, start, stop)
            first_child[node] = node_count
            spans[node_count, 0], spans[node_count, 1] = start, middle
            spans[node_count + 1, 0], spans[node_count + 1, 1] = middle, stop
            node_count += 2
        node += 1
    return node_count


@kernel
def _partition(centres: Points, order: Array, start: int, stop: int) -> int:
    """Move the triangles of a span's lower half to its front, and return where the others start."""
    longest_axis, longest_side, threshold = 0, -1.0, 0.0
    for axis in range(3):
        low = high = centres[start, axis]
        for index in range(start, stop):
            low, high = min(low, centres[index, axis]), max(high, centres[index, axis])
        if high - low > longest_side:
            longest_axis, longest_side, threshold = axis, high - low, 0.5 * low + 0.5 * high
    middle = start
    for index in range(start, stop):
        if centres[index, longest_axis] < threshold:
            order[index], order[middle] = order[middle], order[index]
            for axis in range(3):
                centres[index, axis], centres[middle, axis] = centres[middle, axis], centres[index, axis]
            middle += 1
    return middle if start < middle < stop else (start + stop) // 2


@kernel
def _fit_boxes(bvh: Bvh) -> None:
    boxes = bvh.boxes
    for node in range(len(boxes) - 1, -1, -1):  # children come after their parents
        child = bvh.first_child[node]
        for axis in range(3):
            if child:
                boxes[node, 0, axis] = min(boxes[child, 0, axis], boxes[child + 1, 0, axis])
                boxes[node, 1, axis] = max(boxes[child, 1, axis], boxes[child + 1, 1, axis])
                continue
            for triangle in range(bvh.spans[node, 0], bvh.spans[node, 1]):
                for corner in range(3):
                    boxes[node, 0, axis] = min(boxes[node, 0, axis], bvh.corners[triangle, corner, axis])
                    boxes[node, 1, axis] = max(boxes[node, 1, axis], bvh.corners[triangle, corner, axis])


@kernel
def find_nearest_points(bvh: Bvh, points: Points, nearest: Points) -> None:
    """Fill `nearest` with the point of the surface that is nearest to each of (N, 3) points."""
    boxes, first_child, spans, corners, _ = bvh
    stack = np.empty(MAX_DEPTH, np.int32)
    for index in range(len(points)):
        point = vector_at(points, index, 0)
        best_offset, best_square = ZERO, FAR
        stack[0] = ROOT
        height = 1
        while height:
            height -= 1
            node = stack[height]
            if squared_distance_to_box(boxes, node, point) >= best_square:
                continue
            child = first_child[node]
            if child:
                to_first = squared_distance_to_box(boxes, child, point)
                to_second = squared_distance_to_box(boxes, child + 1, point)
                stack[height] = child + (to_first <= to_second)
                stack[height + 1] = child + (to_first > to_second)  # the nearer child is searched first
                height += 2
                continue
            for triangle in range(spans[node, 0], spans[node, 1]):
                a, b, c = _corners_from(point, corners, triangle)
                offset = nearest_on_triangle(a, b, c)
                if dot(offset, offset) < best_square:
                    best_offset, best_square = offset, dot(offset, offset)
        for axis in range(3):
            nearest[index, axis] = point[axis] + best_offset[axis]


@kernel
def find_first_hits(bvh: Bvh, rays: Array, distances: Array, triangle_ids: Array, barycentric: Array) -> None:
    """Fill the last three arrays for each of (N, 6) rays that hits the mesh. `Hits` describes them."""
    boxes, first_child, spans, corners, _ = bvh
    stack = np.empty(MAX_DEPTH, np.int32)
    for index in range(len(rays)):
        origin = vector_at(rays, index, 0)
        direction = vector_at(rays, index, 3)
        inverse = _reciprocal(direction[0]), _reciprocal(direction[1]), _reciprocal(direction[2])
        best = FAR
        stack[0] = ROOT
        height = 1
        while height:
            height -= 1
            node = stack[height]
            child = first_child[node]
            if child:
                to_first = distance_into_box(boxes, child, origin, inverse)
                to_second = distance_into_box(boxes, child + 1, origin, inverse)
                if max(to_first, to_second) < best:
                    stack[height] = child + (to_first <= to_second)
                    height += 1
                if min(to_first, to_second) < best:
                    stack[height] = child + (to_first > to_second)
                    height += 1
                continue
            for triangle in range(spans[node, 0], spans[node, 1]):
                a, b, c = _corners_from(origin, corners, triangle)
                distance, weight_b, weight_c = intersect_triangle(direction, a, b, c)
                if distance < best:
                    best = distance
                    distances[index] = distance
                    triangle_ids[index] = bvh.triangle_ids[triangle]
                    barycentric[index, 0], barycentric[index, 1] = weight_b, weight_c


@kernel
def _reciprocal(number: float) -> float:
    return 1 / number if abs(number) > TINY else FAR


@kernel
def _corners_from(origin: Vector, corners: Array, triangle: int) -> tuple[Vector, Vector, Vector]:
    x, y, z = origin
    a = corners[triangle, 0, 0] - x, corners[triangle, 0, 1] - y, corners[triangle, 0, 2] - z
    b = corners[triangle, 1, 0] - x, corners[triangle, 1, 1] - y, corners[triangle, 1, 2] - z
    c = corners[triangle, 2, 0] - x, corners[triangle, 2, 1] - y, corners[triangle, 2, 2] - z
    return a, b, c
