"""Cutting polygons into triangles."""

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh


def triangulate(vertices: Points, corners: Array, corner_counts: Array) -> Mesh:
    """Make a mesh of polygons, which may be concave. Triangles keep the order and the winding of their polygons.

    `corners` has the vertex indices of all polygons in a row, and `corner_counts` says how many each has.
    """
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError("a face names a vertex that does not exist")
    if np.all(corner_counts == 3):
        return Mesh(vertices, corners.reshape(-1, 3))

    # Each polygon starts as a fan around its first corner.
    triangle_counts = np.maximum(corner_counts - 2, 0)
    first_corners = np.cumsum(corner_counts) - corner_counts
    first_triangles = np.cumsum(triangle_counts) - triangle_counts
    polygon_of = np.repeat(np.arange(len(corner_counts)), triangle_counts)
    apex = first_corners[polygon_of]
    place_in_fan = np.arange(len(apex)) - first_triangles[polygon_of]
    triangles = corners[np.column_stack([apex, apex + place_in_fan + 1, apex + place_in_fan + 2])]

    # A fan that leaves its polygon has a triangle that faces the other way.
    areas = Mesh(vertices, triangles).area_vectors
    normals = np.column_stack([np.bincount(polygon_of, component) for component in areas.T])
    faces_away = np.einsum("ij,ij->i", areas, normals[polygon_of]) < 0
    for polygon in np.unique(polygon_of[faces_away]):
        outline = corners[first_corners[polygon] :][: corner_counts[polygon]]
        ears = _clip_ears(_flattened(vertices[outline], normals[polygon]))
        triangles[first_triangles[polygon] :][: len(ears)] = outline[ears]
    return Mesh(vertices, triangles)


def _flattened(points: Points, normal: Points) -> Array:
    """Project a polygon along the axis nearest to its normal, so that it runs counter-clockwise."""
    axis = np.abs(normal).argmax()
    flat = points[:, [(axis + 1) % 3, (axis + 2) % 3]]
    return flat if normal[axis] > 0 else flat[:, ::-1]


def _clip_ears(points: Array) -> Array:
    """Triangulate a counter-clockwise (N, 2) polygon by ear clipping. Returns (N - 2, 3) indices."""
    left = list(range(len(points)))
    triangles = []
    place = 0
    while len(left) > 2:
        # A polygon that crosses itself, or has no area left, may have no ear. Then any corner goes.
        for _ in left:
            place = (place + 1) % len(left)
            triangle = [left[place - 1], left[place], left[(place + 1) % len(left)]]
            if _is_ear(points[triangle], points):
                break
        triangles.append(triangle)
        del left[place]
    return np.array(triangles)


def _is_ear(triangle: Array, points: Array) -> bool:
    """Tell whether a corner is convex, and its triangle holds no point but its own three."""
    a, b, c = triangle
    if _turn(a, b, c) <= 0:
        return False
    inside = points[(_turn(a, b, points) >= 0) & (_turn(b, c, points) >= 0) & (_turn(c, a, points) >= 0)]
    is_own = (inside[:, None] == triangle).all(axis=2).any(axis=1)  # a cut that leads to a hole repeats its ends
    return bool(is_own.all())


def _turn(start: Array, end: Array, points: Array) -> Array:
    """Give the cross product that is positive for points to the left of a line."""
    along, offsets = end - start, points - start
    return np.asarray(along[0] * offsets[..., 1] - along[1] * offsets[..., 0])
