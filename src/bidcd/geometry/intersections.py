"""Points and rays against one triangle or one axis-aligned box, for compiled loops.

A triangle's corners a, b and c are given relative to the point, or to the ray's origin.
"""

from bidcd.geometry.arrays import Array
from bidcd.geometry.vectors import Vector, add_scaled, dot, scaled
from bidcd.parallel import kernel

FAR = 1e30  # kernels cannot use infinity
TINY = 1e-30
SLACK = 1e-9  # relative; it keeps a ray from slipping between two triangles or boxes


@kernel
def squared_distance_to_box(boxes: Array, box: int, point: Vector) -> float:
    """`boxes` is (N, 2, 3): the lowest and the highest corner of each."""
    x = max(max(boxes[box, 0, 0] - point[0], point[0] - boxes[box, 1, 0]), 0.0)
    y = max(max(boxes[box, 0, 1] - point[1], point[1] - boxes[box, 1, 1]), 0.0)
    z = max(max(boxes[box, 0, 2] - point[2], point[2] - boxes[box, 1, 2]), 0.0)
    return float(x * x + y * y + z * z)


@kernel
def distance_into_box(boxes: Array, box: int, origin: Vector, inverse_direction: Vector) -> float:
    """Find where a ray enters a box, by the slab method. It is `FAR` for a miss."""
    entering, leaving = 0.0, FAR
    for axis in range(3):
        # The margin is for a ray that runs along one of the box's faces.
        to_low = (boxes[box, 0, axis] - origin[axis] - SLACK) * inverse_direction[axis]
        to_high = (boxes[box, 1, axis] - origin[axis] + SLACK) * inverse_direction[axis]
        entering = max(entering, min(to_low, to_high))
        leaving = min(leaving, max(to_low, to_high))
    return entering if entering <= leaving else FAR


@kernel
def intersect_triangle(direction: Vector, a: Vector, b: Vector, c: Vector) -> Vector:
    """Return a ray's distance to a triangle, and the weights of b and c there. The distance is `FAR` for a miss."""
    # Each corner's barycentric weight is the signed volume that the ray spans with the opposite edge.
    across_bc = _cross(b, c)
    volume_a, volume_b, volume_c = dot(direction, across_bc), dot(direction, _cross(c, a)), dot(direction, _cross(a, b))
    total = volume_a + volume_b + volume_c
    if abs(total) < TINY:
        return FAR, 0.0, 0.0
    weight_b, weight_c = volume_b / total, volume_c / total
    distance = dot(a, across_bc) / total
    if distance < 0 or min(weight_b, weight_c) < -SLACK or weight_b + weight_c > 1 + SLACK:
        return FAR, 0.0, 0.0
    return distance, weight_b, weight_c


@kernel
def nearest_on_triangle(a: Vector, b: Vector, c: Vector) -> Vector:
    """Find a triangle's point that is nearest to the origin. The triangle may have no area."""
    ab, bc, ca = add_scaled(b, -1.0, a), add_scaled(c, -1.0, b), add_scaled(a, -1.0, c)
    normal = _cross(ab, bc)
    if dot(normal, _cross(a, ab)) > 0 and dot(normal, _cross(b, bc)) > 0 and dot(normal, _cross(c, ca)) > 0:
        return scaled(dot(a, normal) / dot(normal, normal), normal)  # the origin is over the face
    nearest = _nearest_on_edge(a, ab)
    for other in _nearest_on_edge(b, bc), _nearest_on_edge(c, ca):
        if dot(other, other) < dot(nearest, nearest):
            nearest = other
    return nearest


@kernel
def _nearest_on_edge(start: Vector, edge: Vector) -> Vector:
    fraction = -dot(start, edge) / max(dot(edge, edge), TINY)
    return add_scaled(start, min(max(fraction, 0.0), 1.0), edge)


@kernel
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
