"""Point-to-plane and photometric residuals between two views, with their Jacobians.

This is ICP with projective data association: samples of the source are matched by projecting them into the target
image, so there is no neighbour search.
"""

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.depth_correction import TERMS
from bidcd.geometry.projection import apply, is_inside
from bidcd.geometry.vectors import Vector, dot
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

# Each residual has one row of the system [J | r]. J starts with six columns for a small motion in the target's frame,
# rotation first. These are the first columns of the source's depth terms, of the target's, and of r.
SOURCE_TERMS = 6
TARGET_TERMS = SOURCE_TERMS + len(TERMS)
RESIDUAL = TARGET_TERMS + len(TERMS)

MIN_MATCHES = 60
MIN_NORMAL_COSINE = 0.75

# Geometric residuals are divided by depth squared, as stereo noise grows, so their unit is 1/m.
DEPTH_NOISE_FLOOR = 0.0012  # 0.2 mm at 0.4 m
BRIGHTNESS_NOISE_FLOOR = 0.01
MAD_TO_SIGMA = 1.48  # a Gaussian's standard deviation, in median absolute deviations
MAD_SAMPLES = 240  # about so many residuals go into that median

# A real camera bends a large plane in ways that no depth correction holds, and all its readings there share that error.
# So the main plane counts less the worse it fits: at full weight, a bare table would turn a sound mount.
UNBENT_NOISE = 0.0025  # 1/m: up to this, the plane has its full weight
MIN_PLANE_WEIGHT = 0.05


def pair_information(
    source: Features,
    target: Features,
    target_from_source: Transform,
    source_terms: Array,
    target_terms: Array,
    gate: float,
) -> Array | None:
    """Linearise a pair of views, and return [J | r]ᵀ W [J | r], or None if they overlap too little.

    That matrix holds both the Hessian and the gradient. The terms are each view's `DepthCorrection.vector`.
    The depths of a match may differ by the share `gate`.
    """
    rows = np.empty((2 * len(source.samples), RESIDUAL + 1))
    geometric_count, photometric_count = _linearise(
        source.samples,
        source.weights,
        (source.depth, source.maps, source.pinhole, source_terms),
        (target.depth, target.maps, target.pinhole, target_terms),
        target_from_source,
        gate,
        rows,
    )
    if geometric_count < MIN_MATCHES:
        return None
    geometric = rows[:geometric_count]
    information: Array = geometric.T @ geometric
    if photometric_count >= MIN_MATCHES:
        photometric = rows[-photometric_count:]
        information += photometric.T @ photometric
    return information


@kernel
def _linearise(
    samples: Array,
    sample_weights: Array,
    source: tuple[Array, Array, Array, Array],
    target: tuple[Array, Array, Array, Array],
    target_from_source: Transform,
    gate: float,
    rows: Array,
) -> tuple[int, int]:
    """Fill `rows` with weighted geometric rows from the start, and photometric ones from the end. Returns both counts.

    (sx, sy) and (tx, ty) are normalised image coordinates in the source and the target, and sz and tz corrected depths.
    Points and directions are in the target's frame.
    """
    source_depth, source_maps, source_pinhole, source_terms = source
    target_depth, target_maps, target_pinhole, target_terms = target
    source_fx, source_fy, source_cx, source_cy = source_pinhole
    fx, fy, cx, cy = target_pinhole
    source_origin = target_from_source[0, 3], target_from_source[1, 3], target_from_source[2, 3]
    weights, on_main_plane = np.empty(len(rows)), np.empty(len(rows))
    geometric_count = photometric_count = 0

    for index in range(len(samples)):
        # Match the sample with the target's pixel that it projects to.
        source_row, source_column = samples[index, 0], samples[index, 1]
        sx, sy = (source_column - source_cx) / source_fx, (source_row - source_cy) / source_fy
        sz = _corrected(source_depth[source_row, source_column], sx, sy, source_terms)
        point = apply(target_from_source, sx * sz, sy * sz, sz)
        x, y, z = point
        u, v = fx * x / z + cx, fy * y / z + cy
        if z <= 0 or not is_inside(target_depth, u, v):
            continue
        target_row, target_column = int(v + 0.5), int(u + 0.5)
        tx, ty = (target_column - cx) / fx, (target_row - cy) / fy
        tz = _corrected(target_depth[target_row, target_column], tx, ty, target_terms)
        if abs(tz - z) > gate * z:
            continue
        normal = _normal(target_maps, target_row, target_column)
        normal_tip = apply(target_from_source, *_normal(source_maps, source_row, source_column))
        if dot(normal, _minus(normal_tip, source_origin)) < MIN_NORMAL_COSINE:
            continue
        source_ray = _minus(point, source_origin)

        # The point-to-plane row. `gradient` is the residual's derivative by the point. Both views' depth terms are
        # taken at the source's point: each at its own noisy point, they would learn to shrink the noise.
        row = geometric_count
        geometric_count += 1
        noise = (sz * sz + z * z) / 2
        gradient = normal[0] / noise, normal[1] / noise, normal[2] / noise
        _set_motion_jacobian(rows, row, point, gradient)
        _set_depth_jacobian(rows, row, SOURCE_TERMS, sx, sy, sz, -dot(gradient, source_ray))
        _set_depth_jacobian(rows, row, TARGET_TERMS, tx, ty, z, dot(gradient, point))
        rows[row, RESIDUAL] = dot(gradient, _minus(point, (tx * tz, ty * tz, tz)))
        weights[row] = sample_weights[index, DEPTH_WEIGHT]
        on_main_plane[row] = sample_weights[index, ON_MAIN_PLANE]

        # The photometric row, where the target has contrast.
        brightness, slope_u, slope_v = _brightness_at(target_maps, u, v)
        if slope_u**2 + slope_v**2 > MIN_CONTRAST**2:
            photometric_count += 1
            row = len(rows) - photometric_count
            slope_x, slope_y = slope_u * fx / z, slope_v * fy / z
            gradient = slope_x, slope_y, -(slope_x * x + slope_y * y) / z
            _set_motion_jacobian(rows, row, point, gradient)
            _set_depth_jacobian(rows, row, SOURCE_TERMS, sx, sy, sz, -dot(gradient, source_ray))
            _set_depth_jacobian(rows, row, TARGET_TERMS, tx, ty, z, 0.0)
            rows[row, RESIDUAL] = brightness - MAP_UNIT * source_maps[source_row, source_column, BRIGHTNESS]
            weights[row] = sample_weights[index, BRIGHTNESS_WEIGHT]

    _weigh_geometric(rows[:geometric_count], weights[:geometric_count], on_main_plane[:geometric_count])
    first_photometric = len(rows) - photometric_count
    _weigh_photometric(rows[first_photometric:], weights[first_photometric:])
    return geometric_count, photometric_count


@kernel
def _corrected(reading: float, x: float, y: float, terms: Array) -> float:
    """Do `DepthCorrection.apply` for one reading, at normalised image coordinates."""
    shift = terms[1] + terms[2] * x + terms[3] * y + terms[4] * x * x + terms[5] * x * y + terms[6] * y * y
    return float(reading / (1 + terms[0] + shift * reading))


@kernel
def _minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def _normal(maps: Array, y: int, x: int) -> Vector:
    return MAP_UNIT * maps[y, x, NORMAL], MAP_UNIT * maps[y, x, NORMAL + 1], MAP_UNIT * maps[y, x, NORMAL + 2]


@kernel
def _brightness_at(maps: Array, u: float, v: float) -> Vector:
    """Interpolate brightness bilinearly, and return it with its slopes per pixel along u and v."""
    x, y = int(u), int(v)
    right, down = u - x, v - y
    upper_left, upper_right = MAP_UNIT * maps[y, x, BRIGHTNESS], MAP_UNIT * maps[y, x + 1, BRIGHTNESS]
    lower_left, lower_right = MAP_UNIT * maps[y + 1, x, BRIGHTNESS], MAP_UNIT * maps[y + 1, x + 1, BRIGHTNESS]
    upper = upper_left + right * (upper_right - upper_left)
    lower = lower_left + right * (lower_right - lower_left)
    slope_u = (1 - down) * (upper_right - upper_left) + down * (lower_right - lower_left)
    slope_v = lower - upper
    return upper + down * slope_v, slope_u, slope_v


@kernel
def _set_motion_jacobian(rows: Array, row: int, point: Vector, gradient: Vector) -> None:
    """Write point × gradient for the rotation, and the gradient itself for the translation."""
    rows[row, 0] = point[1] * gradient[2] - point[2] * gradient[1]
    rows[row, 1] = point[2] * gradient[0] - point[0] * gradient[2]
    rows[row, 2] = point[0] * gradient[1] - point[1] * gradient[0]
    rows[row, 3], rows[row, 4], rows[row, 5] = gradient


@kernel
def _set_depth_jacobian(rows: Array, row: int, first: int, x: float, y: float, depth: float, by_scale: float) -> None:
    """Write the derivatives by one view's depth terms, which follow `DepthCorrection.basis`, from column `first` on.

    `by_scale` is the first of them: the residual's derivative by the share by which depth shrinks.
    """
    by_offset = by_scale * depth
    rows[row, first] = by_scale
    rows[row, first + 1] = by_offset
    rows[row, first + 2] = by_offset * x
    rows[row, first + 3] = by_offset * y
    rows[row, first + 4] = by_offset * x * x
    rows[row, first + 5] = by_offset * x * y
    rows[row, first + 6] = by_offset * y * y


@kernel
def _weigh_geometric(rows: Array, weights: Array, on_main_plane: Array) -> None:
    sigma = _robust_sigma(rows, DEPTH_NOISE_FLOOR)
    plane_weight = min(max((UNBENT_NOISE / sigma) ** 2, MIN_PLANE_WEIGHT), 1)
    _apply_cauchy_weights(rows, weights * (1 + (plane_weight - 1) * on_main_plane), sigma)


@kernel
def _weigh_photometric(rows: Array, weights: Array) -> None:
    _apply_cauchy_weights(rows, weights, _robust_sigma(rows, BRIGHTNESS_NOISE_FLOOR))


@kernel
def _robust_sigma(rows: Array, floor: float) -> float:
    """Estimate the residuals' standard deviation from their median absolute value."""
    if len(rows) == 0:
        return floor
    step = len(rows) // MAD_SAMPLES + 1
    return float(max(MAD_TO_SIGMA * np.median(np.abs(rows[::step, RESIDUAL])), floor))


@kernel
def _apply_cauchy_weights(rows: Array, weights: Array, sigma: float) -> None:
    """Scale each row by the square root of its weight, times that of a Cauchy loss that is `sigma` wide."""
    for row in range(len(rows)):
        root = np.sqrt(weights[row] / (sigma**2 + rows[row, RESIDUAL] ** 2 / 2))
        for column in range(RESIDUAL + 1):
            rows[row, column] *= root
