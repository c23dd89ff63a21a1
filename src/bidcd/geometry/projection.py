"""Projection for use inside compiled loops, and moving a depth image from one camera to another."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import invert
from bidcd.parallel import kernel

MIN_DEPTH = 1e-3  # metres: a point that is nearer counts as behind the camera
OUTSIDE_PX = -1e6  # where such a point is projected to
SPLAT_RADIUS_PX = 0.6  # a little over half a source pixel, so that noise opens no cracks between neighbours


def projection_matrix(intrinsics: Intrinsics, base_from_camera: Transform) -> Array:
    """Return the (3, 4) matrix with which `project` takes points in the base frame to pixels."""
    return np.asarray(intrinsics.matrix @ invert(base_from_camera)[:3])


@kernel
def apply(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Multiply a point by the first three rows of a transform or a projection matrix."""
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@kernel
def project(matrix: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Project a point to its u, v and depth. Points behind the camera land far outside the image."""
    u, v, depth = apply(matrix, x, y, z)
    if depth < MIN_DEPTH:
        return OUTSIDE_PX, OUTSIDE_PX, depth
    return u / depth, v / depth, depth


@kernel
def is_inside(image: Array, u: float, v: float) -> bool:
    """Say whether the four pixels around (u, v) are all in the image."""
    return bool(0 <= u < image.shape[1] - 1 and 0 <= v < image.shape[0] - 1)


@kernel
def bilinear(image: Array, u: float, v: float, channel: int) -> float:
    """Interpolate one channel of an (H, W, C) image at (u, v), which must pass `is_inside`."""
    column, row = int(u), int(v)
    right, down = u - column, v - row
    upper = image[row, column, channel] * (1 - right) + image[row, column + 1, channel] * right
    lower = image[row + 1, column, channel] * (1 - right) + image[row + 1, column + 1, channel] * right
    return float(upper * (1 - down) + lower * down)


@kernel
def pixel_range(lower: float, upper: float, size: int) -> tuple[int, int]:
    """Return the start and stop of the pixels whose centres lie between two coordinates, within an image's side."""
    return max(int(np.ceil(lower)), 0), min(int(np.floor(upper)) + 1, size)


def align_depth(depth: Depth, source: Intrinsics, target: Intrinsics, target_from_source: Transform) -> Depth:
    """Reproject depth into the `target` camera. Each pixel covers its footprint there, and the nearest one wins."""
    aligned = np.zeros(target.shape, np.float32)
    projection = target.matrix @ target_from_source[:3]
    radius_px = SPLAT_RADIUS_PX * target.fx / source.fx
    _splat(depth, source.rays, projection, radius_px, aligned)
    return aligned


@kernel
def _splat(depth: Depth, rays: Array, projection: Array, radius_px: float, aligned: Depth) -> None:
    height, width = aligned.shape
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            z = depth[row, column]
            if z == 0:
                continue
            u, v, target_z = project(projection, rays[row, column, 0] * z, rays[row, column, 1] * z, z)
            left, right = pixel_range(u - radius_px, u + radius_px, width)
            top, bottom = pixel_range(v - radius_px, v + radius_px, height)
            for y in range(top, bottom):
                for x in range(left, right):
                    if aligned[y, x] == 0 or target_z < aligned[y, x]:
                        aligned[y, x] = target_z
