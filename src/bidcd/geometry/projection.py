"""Projection for use inside compiled loops, and moving a depth image from one camera to another."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import invert
from bidcd.parallel import kernel


def projection_matrix(intrinsics: Intrinsics, base_from_camera: Transform) -> Array:
    """(3, 4) for `project`: from the base frame to pixels."""
    return np.asarray(intrinsics.matrix @ invert(base_from_camera)[:3])


@kernel
def apply(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The first three rows of a transform or projection matrix, times a point."""
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@kernel
def project(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point's u, v and depth. Points behind the camera land far outside the image."""
    u, v, depth = apply(matrix, x, y, z)
    if depth < 1e-3:
        return -1e6, -1e6, depth
    return u / depth, v / depth, depth


@kernel
def is_inside(image: Array, u: float, v: float) -> bool:
    """Whether the four pixels around (u, v) are all in the image."""
    return bool(0 <= u < image.shape[1] - 1 and 0 <= v < image.shape[0] - 1)


@kernel
def bilinear(image: Array, u: float, v: float, channel: int) -> float:
    column, row = int(u), int(v)
    right, down = u - column, v - row
    upper = image[row, column, channel] * (1 - right) + image[row, column + 1, channel] * right
    lower = image[row + 1, column, channel] * (1 - right) + image[row + 1, column + 1, channel] * right
    return float(upper * (1 - down) + lower * down)


def align_depth(depth: Depth, source: Intrinsics, target: Intrinsics, target_from_source: Transform) -> Depth:
    """Depth as `target` would see it. Each pixel covers its footprint there, and the nearest one wins."""
    aligned = np.zeros(target.shape, np.float32)
    matrix = target.matrix @ target_from_source[:3]
    # A little over half a pixel, so that noise opens no cracks between neighbours.
    _splat(depth, source.rays, matrix, 0.6 * target.fx / source.fx, aligned)
    return aligned


@kernel
def _splat(depth: Depth, rays: Array, matrix: Array, reach: float, aligned: Depth) -> None:
    height, width = aligned.shape
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = depth[row, column]
            if z == 0:
                continue
            u, v, moved = project(matrix, rays[row, column, 0] * z, rays[row, column, 1] * z, z)
            for y in range(max(int(np.ceil(v - reach)), 0), min(int(np.floor(v + reach)) + 1, height)):
                for x in range(max(int(np.ceil(u - reach)), 0), min(int(np.floor(u + reach)) + 1, width)):
                    if aligned[y, x] == 0 or moved < aligned[y, x]:
                        aligned[y, x] = moved
