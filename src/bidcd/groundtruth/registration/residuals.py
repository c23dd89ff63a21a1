"""Point-to-plane and brightness residuals between two views, and their normal equations.

Samples of the source are matched by projecting them into the target image, so there is no neighbour search.
"""

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.depth_correction import TERMS
from bidcd.geometry.projection import apply, is_inside
from bidcd.groundtruth.registration.features import (
    BRIGHTNESS,
    BRIGHTNESS_WEIGHT,
    DEPTH_WEIGHT,
    MAP_UNIT,
    MIN_CONTRAST,
    NORMAL,
    ON_MAIN_PLANE,
    Features,
)
from bidcd.parallel import kernel

Vector = tuple[float, float, float]

# A row holds the Jacobian for a small motion in the target's frame and for both views' depth terms, then the residual.
SOURCE_TERMS = 6
TARGET_TERMS = SOURCE_TERMS + len(TERMS)
RESIDUAL = TARGET_TERMS + len(TERMS)

MIN_MATCHES = 60
MIN_NORMAL_COSINE = 0.75
DEPTH_NOISE_FLOOR = 0.0012  # 1/m: 0.2 mm at 0.4 m
BRIGHTNESS_NOISE_FLOOR = 0.01
# A real camera bends a large plane in ways that no depth correction holds, and all its readings there share that error.
# So the main plane counts less the worse it fits: at full weight, a bare table would turn a sound mount.
UNBENT_NOISE, MIN_PLANE_WEIGHT = 0.0025, 0.05


def pair_moments(
    source: Features, target: Features, target_from_source: Transform, terms: tuple[Array, Array], gate: float
) -> Array | None:
    """The sum of each weighted row's outer product; None if the views overlap too little.

    `terms` are the source's and the target's `DepthCorrection.vector`. A match may differ by `gate` of its depth.
    """
    rows = np.empty((2 * len(source.samples), RESIDUAL + 1))
    images = source.depth, source.maps, source.camera, target.depth, target.maps, target.camera
    matches, shaded = _linearise(source.samples, source.weights, *images, target_from_source, *terms, gate, rows)
    if matches < MIN_MATCHES:
        return None
    geometric, photometric = rows[:matches], rows[len(rows) - shaded * (shaded >= MIN_MATCHES) :]
    return np.asarray(geometric.T @ geometric + photometric.T @ photometric)


@kernel
def _corrected(reading: float, x: float, y: float, terms: Array) -> float:
    """`DepthCorrection.apply` for one reading."""
    shift = terms[1] + terms[2] * x + terms[3] * y + terms[4] * x * x + terms[5] * x * y + terms[6] * y * y
    return float(reading / (1 + terms[0] + shift * reading))


@kernel
def _linearise(
    samples: Array,
    sample_weights: Array,
    source_depth: Array,
    source_maps: Array,
    source_camera: Array,
    depth: Array,
    maps: Array,
    camera: Array,
    pose: Transform,
    source_terms: Array,
    target_terms: Array,
    gate: float,
    rows: Array,
) -> tuple[int, int]:
    """Fill `rows` from the start for geometry, and from the end for brightness. Returns how many of each."""
    matches = shaded = 0
    weights, on_main_plane = np.empty(len(rows)), np.empty(len(rows))
    fx, fy, cx, cy = camera
    for index in range(len(samples)):
        line, place = samples[index, 0], samples[index, 1]
        sx, sy = (place - source_camera[2]) / source_camera[0], (line - source_camera[3]) / source_camera[1]
        sz = _corrected(source_depth[line, place], sx, sy, source_terms)
        x, y, z = point = apply(pose, sx * sz, sy * sz, sz)
        u, v = fx * x / z + cx, fy * y / z + cy
        if z <= 0 or not is_inside(depth, u, v):
            continue
        row, column = int(v + 0.5), int(u + 0.5)
        tx, ty = (column - cx) / fx, (row - cy) / fy
        tz = _corrected(depth[row, column], tx, ty, target_terms)
        if abs(tz - z) > gate * z:
            continue
        nx, ny, nz = _normal(maps, row, column)
        mx, my, mz = apply(pose, *_normal(source_maps, line, place))
        if nx * (mx - pose[0, 3]) + ny * (my - pose[1, 3]) + nz * (mz - pose[2, 3]) < MIN_NORMAL_COSINE:
            continue
        sight = x - pose[0, 3], y - pose[1, 3], z - pose[2, 3]

        # Divided by depth squared, as stereo noise grows. Both views' terms are taken at the source's point:
        # each at its own noisy point, they would learn to shrink the noise.
        noise = (sz * sz + z * z) / 2
        slope = nx / noise, ny / noise, nz / noise
        _set_motion(rows, matches, point, slope)
        _set_terms(rows, matches, SOURCE_TERMS, sx, sy, sz, -_dot(slope, sight))
        _set_terms(rows, matches, TARGET_TERMS, tx, ty, z, _dot(slope, point))
        rows[matches, RESIDUAL] = _dot(slope, (x - tx * tz, y - ty * tz, z - tz))
        weights[matches] = sample_weights[index, DEPTH_WEIGHT]
        on_main_plane[matches] = sample_weights[index, ON_MAIN_PLANE]
        matches += 1

        brightness, across, along = _brightness_at(maps, u, v)
        if across**2 + along**2 > MIN_CONTRAST**2:
            shaded += 1
            last, dx, dy = len(rows) - shaded, across * fx / z, along * fy / z
            slope = dx, dy, -(dx * x + dy * y) / z
            _set_motion(rows, last, point, slope)
            _set_terms(rows, last, SOURCE_TERMS, sx, sy, sz, -_dot(slope, sight))
            _set_terms(rows, last, TARGET_TERMS, tx, ty, z, 0.0)
            rows[last, RESIDUAL] = brightness - MAP_UNIT * source_maps[line, place, BRIGHTNESS]
            weights[last] = sample_weights[index, BRIGHTNESS_WEIGHT]

    sigma = _robust_deviation(rows[:matches], DEPTH_NOISE_FLOOR)
    plane_weight = min(max((UNBENT_NOISE / sigma) ** 2, MIN_PLANE_WEIGHT), 1)
    _weigh(rows[:matches], weights[:matches] * (1 + (plane_weight - 1) * on_main_plane[:matches]), sigma)
    photometric = rows[len(rows) - shaded :]
    _weigh(photometric, weights[len(rows) - shaded :], _robust_deviation(photometric, BRIGHTNESS_NOISE_FLOOR))
    return matches, shaded


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _normal(maps: Array, y: int, x: int) -> Vector:
    return MAP_UNIT * maps[y, x, NORMAL], MAP_UNIT * maps[y, x, NORMAL + 1], MAP_UNIT * maps[y, x, NORMAL + 2]


@kernel
def _brightness_at(maps: Array, u: float, v: float) -> Vector:
    """Interpolated brightness, and its slopes per pixel across and down the image."""
    x, y = int(u), int(v)
    right, down = u - x, v - y
    upper_left, upper_right = MAP_UNIT * maps[y, x, BRIGHTNESS], MAP_UNIT * maps[y, x + 1, BRIGHTNESS]
    lower_left, lower_right = MAP_UNIT * maps[y + 1, x, BRIGHTNESS], MAP_UNIT * maps[y + 1, x + 1, BRIGHTNESS]
    upper = upper_left + right * (upper_right - upper_left)
    lower = lower_left + right * (lower_right - lower_left)
    across = (1 - down) * (upper_right - upper_left) + down * (lower_right - lower_left)
    return upper + down * (lower - upper), across, lower - upper


@kernel
def _set_motion(rows: Array, row: int, point: Vector, slope: Vector) -> None:
    rows[row, 0] = point[1] * slope[2] - point[2] * slope[1]
    rows[row, 1] = point[2] * slope[0] - point[0] * slope[2]
    rows[row, 2] = point[0] * slope[1] - point[1] * slope[0]
    rows[row, 3], rows[row, 4], rows[row, 5] = slope


@kernel
def _set_terms(rows: Array, row: int, first: int, x: float, y: float, depth: float, per_share: float) -> None:
    """`DepthCorrection.basis`, for a residual that grows by `per_share` times the share by which depth shrinks."""
    factor = per_share * depth
    rows[row, first], rows[row, first + 1] = per_share, factor
    rows[row, first + 2], rows[row, first + 3] = factor * x, factor * y
    rows[row, first + 4], rows[row, first + 5], rows[row, first + 6] = factor * x * x, factor * x * y, factor * y * y


@kernel
def _robust_deviation(rows: Array, floor: float) -> float:
    if len(rows) == 0:
        return floor
    some = rows[:: len(rows) // (4 * MIN_MATCHES) + 1, RESIDUAL]
    return float(max(1.48 * np.median(np.abs(some)), floor))


@kernel
def _weigh(rows: Array, weights: Array, sigma: float) -> None:
    """Scale the rows by the roots of `weights`, and of Cauchy weights that are `sigma` wide."""
    for row in range(len(rows)):
        root = np.sqrt(weights[row] / (sigma**2 + rows[row, RESIDUAL] ** 2 / 2))
        for column in range(RESIDUAL + 1):
            rows[row, column] *= root
