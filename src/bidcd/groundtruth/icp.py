"""RGB-D ICP between two thumbnails: point-to-plane and brightness errors, coarse to fine.

Samples of the source are matched by projecting them into the target image, so there is no neighbour search.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.projection import apply, bilinear, is_inside, project
from bidcd.groundtruth.views import Thumbnail
from bidcd.parallel import kernel

SAMPLES = (3000, 1200, 600)  # by level, finest first
GATES = (0.015, 0.04, 0.12)  # largest depth difference of a match, as a share of depth
ITERATIONS = 12
MIN_MATCHES = 60
MIN_CONTRAST = 0.012  # log brightness per pixel; flatter than this is sensor noise
NOISE_FLOOR = (2e-4, 0.01)  # metres, log brightness
START_SIGMA = np.repeat([np.radians(1.0), 0.005], 3)  # holds the directions that the images leave free

# Channels of a level's map. Samples have the same columns.
POINT, NORMAL, BRIGHTNESS, GRADIENT = 0, 3, 6, 7


@dataclass(frozen=True)
class Level:
    maps: Array  # (H, W, 9); depth is 0 wherever point or normal is unknown
    matrix: Array

    @classmethod
    def pyramid(cls, image: Thumbnail) -> list[Self]:
        half = image.halved()
        return [cls.of(level) for level in (image, half, half.halved())]

    @classmethod
    def of(cls, image: Thumbnail) -> Self:
        # Logarithms less their local mean do not depend on exposure.
        logarithm = cv2.log(cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY) + np.float32(10))
        brightness = cv2.GaussianBlur(logarithm, (0, 0), 0.8) - cv2.blur(logarithm, (31, 31))
        maps = _with_derivatives(image.intrinsics.unproject(image.depth), brightness)
        return cls(maps, image.intrinsics.matrix @ np.eye(3, 4))

    def samples(self, count: int) -> Array:
        """Favours contrast and unusual normals: only they pin down sliding along a table."""
        pixels = self.maps[self.maps[..., 2] > 0]
        if len(pixels) <= count:
            return np.asarray(pixels)
        normals, contrast = pixels[:, NORMAL : NORMAL + 3], np.hypot(pixels[:, GRADIENT], pixels[:, GRADIENT + 1])
        usual = normals.mean(axis=0)
        unusual = normals @ usual < 0.85 * np.linalg.norm(usual)
        interest = np.cumsum(1 + 6 * unusual + 6 * np.minimum(contrast / MIN_CONTRAST, 2) ** 2)
        return np.asarray(pixels[np.unique(np.searchsorted(interest, np.arange(count) * (interest[-1] / count)))])


@dataclass(frozen=True)
class Alignment:
    target_from_source: Transform
    information: Array  # (6, 6), of a small `from_vector` motion applied in the target's frame


def sample_pyramid(image: Thumbnail) -> list[Array]:
    return [level.samples(count) for level, count in zip(Level.pyramid(image), SAMPLES, strict=True)]


def align(source: list[Array], target: list[Level], start: Transform, levels: int = len(SAMPLES)) -> Alignment | None:
    """None if the two overlap too little."""
    pose = start.copy()
    for level in reversed(range(levels)):
        information, matches = _refine(source[level], target[level].maps, target[level].matrix, GATES[level], pose)
    return Alignment(pose, information) if matches >= MIN_MATCHES else None


@kernel
def _with_derivatives(points: Array, brightness: Array) -> Array:
    height, width = brightness.shape
    maps = np.zeros((height, width, 9), np.float32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            maps[y, x, BRIGHTNESS] = brightness[y, x]
            maps[y, x, GRADIENT] = (brightness[y, x + 1] - brightness[y, x - 1]) / 2
            maps[y, x, GRADIENT + 1] = (brightness[y + 1, x] - brightness[y - 1, x]) / 2
            z = points[y, x, 2]
            left, right, up, down = points[y, x - 2, 2], points[y, x + 2, 2], points[y - 2, x, 2], points[y + 2, x, 2]
            if (
                min(z, left, right, up, down) == 0
                or max(abs(left + right - 2 * z), abs(up + down - 2 * z)) > 4 * z / width
            ):
                continue
            ax, ay, az = (
                points[y, x + 2, 0] - points[y, x - 2, 0],
                points[y, x + 2, 1] - points[y, x - 2, 1],
                right - left,
            )
            bx, by, bz = points[y + 2, x, 0] - points[y - 2, x, 0], points[y + 2, x, 1] - points[y - 2, x, 1], down - up
            normal = (by * az - bz * ay, bz * ax - bx * az, bx * ay - by * ax)
            length = np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2)
            for axis in range(3):
                maps[y, x, POINT + axis], maps[y, x, NORMAL + axis] = points[y, x, axis], normal[axis] / length
    return maps


@kernel
def _refine(samples: Array, maps: Array, matrix: Array, gate: float, pose: Transform) -> tuple[Array, int]:
    """Gauss-Newton on `pose`, in place. Returns the information matrix and the number of matches."""
    rows = np.empty((2, len(samples), 7))
    travelled, information, matches = np.zeros(6), np.zeros((6, 6)), 0
    for _ in range(ITERATIONS):
        matches, shaded = _linearise(samples, maps, matrix, gate, pose, rows)
        if matches < MIN_MATCHES:
            break
        moments = _robust_moments(rows[0, :matches], NOISE_FLOOR[0]) + _robust_moments(rows[1, :shaded], NOISE_FLOOR[1])
        information = moments[:6, :6].copy()
        step = -np.linalg.solve(information + np.diag(START_SIGMA**-2), moments[:6, 6] + travelled / START_SIGMA**2)
        travelled += step
        _move(pose, step)
        if np.abs(step).max() < gate * 2e-3:
            break
    return information, matches


@kernel
def _linearise(
    samples: Array, maps: Array, matrix: Array, gate: float, pose: Transform, rows: Array
) -> tuple[int, int]:
    """Fill `rows` with [Jacobian, error] for geometry and for brightness; returns how many of each."""
    matches = shaded = 0
    for index in range(len(samples)):
        x, y, z = apply(pose, samples[index, 0], samples[index, 1], samples[index, 2])
        u, v, _ = project(matrix, x, y, z)
        if not is_inside(maps, u, v):
            continue
        row, column = int(v + 0.5), int(u + 0.5)
        if abs(maps[row, column, 2] - z) > gate * z:
            continue
        nx, ny, nz = maps[row, column, NORMAL], maps[row, column, NORMAL + 1], maps[row, column, NORMAL + 2]
        mx, my, mz = apply(pose, samples[index, NORMAL], samples[index, NORMAL + 1], samples[index, NORMAL + 2])
        if nx * (mx - pose[0, 3]) + ny * (my - pose[1, 3]) + nz * (mz - pose[2, 3]) < 0.75:
            continue
        error = nx * (x - maps[row, column, 0]) + ny * (y - maps[row, column, 1]) + nz * (z - maps[row, column, 2])
        _set_row(rows, 0, matches, (x, y, z), (1.0 * nx, 1.0 * ny, 1.0 * nz), error)
        matches += 1
        if samples[index, GRADIENT] ** 2 + samples[index, GRADIENT + 1] ** 2 > MIN_CONTRAST**2:
            dx = bilinear(maps, u, v, GRADIENT) * matrix[0, 0] / z
            dy = bilinear(maps, u, v, GRADIENT + 1) * matrix[1, 1] / z
            error = bilinear(maps, u, v, BRIGHTNESS) - samples[index, BRIGHTNESS]
            _set_row(rows, 1, shaded, (x, y, z), (dx, dy, -(dx * x + dy * y) / z), error)
            shaded += 1
    return matches, shaded


@kernel
def _set_row(
    rows: Array, kind: int, row: int, point: tuple[float, float, float], slope: tuple[float, float, float], error: float
) -> None:
    for axis in range(3):
        second, third = (axis + 1) % 3, (axis + 2) % 3
        rows[kind, row, axis] = point[second] * slope[third] - point[third] * slope[second]
        rows[kind, row, 3 + axis] = slope[axis]
    rows[kind, row, 6] = error


@kernel
def _robust_moments(rows: Array, noise_floor: float) -> Array:
    """The sum of each row's outer product, with Cauchy weights scaled by the median error."""
    moments = np.zeros((7, 7))
    if len(rows) < MIN_MATCHES:
        return moments
    sigma = max(1.48 * np.median(np.abs(rows[:: len(rows) // MIN_MATCHES // 4 + 1, 6])), noise_floor)
    for row in range(len(rows)):
        weight = 1 / (sigma**2 + rows[row, 6] ** 2 / 2)
        for first in range(7):
            for second in range(7):
                moments[first, second] += weight * rows[row, first] * rows[row, second]
    return moments


@kernel
def _move(pose: Transform, step: Array) -> None:
    """Apply a small motion, turning by Cayley's formula, which is exactly orthogonal."""
    x, y, z = step[0] / 2, step[1] / 2, step[2] / 2
    scale = 2 / (1 + x * x + y * y + z * z)
    for column in range(4):
        a, b, c = pose[0, column], pose[1, column], pose[2, column]
        cross = (y * c - z * b, z * a - x * c, x * b - y * a)
        twice = (y * cross[2] - z * cross[1], z * cross[0] - x * cross[2], x * cross[1] - y * cross[0])
        for axis in range(3):
            pose[axis, column] += scale * (cross[axis] + twice[axis]) + pose[3, column] * step[3 + axis]
