"""Cheap guesses at the missing depth, which the fast network chooses among and corrects.

They are made in inverse depth, where a plane is linear in the pixel coordinates, and as relief: the difference from
the plane that most of the image lies on. A fill that runs off the measured area then follows the table's slope.
"""

import cv2
import numpy as np

from bidcd.completion.speckles import without_speckles
from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.parallel import kernel

PLANE_TRIALS = np.random.default_rng(0).random((3, 128))  # fixed, so that a frame always gives the same result
PLANE_TOLERANCE = 2.0  # in pixel footprints: the width of a pixel at its depth
STRAY_PX = 500
STRAY_DISTANCE = 0.05  # behind the plane, as a share of its depth
COLOUR_TOLERANCE = 0.3  # summed over the channels, in units of 64 grey levels


def plane_image(plane: Array, shape: tuple[int, ...]) -> Array:
    slope_x, slope_y, offset = plane
    rows, columns = (np.arange(side, dtype=np.float32) for side in shape)
    return np.asarray(slope_x * columns + (slope_y * rows + offset)[:, None])


def dominant_plane(inverse: Array, focal: float) -> Array:
    """Fit (a, b, c) by RANSAC, so that a·column + b·row + c is close to most of the non-zero inverse depth."""
    step = max(1, round(np.sqrt(np.count_nonzero(inverse) / 2000)))
    rows, columns = np.nonzero(inverse[::step, ::step])
    if len(rows) < 3:
        return np.array([0, 0, inverse.max()], np.float32)
    values = inverse[::step, ::step][rows, columns].astype(float)
    pixels = np.column_stack([step * columns, step * rows, np.ones(len(rows))])
    tolerance = PLANE_TOLERANCE * values / focal
    first, second, third = trials = (PLANE_TRIALS * len(rows)).astype(int)
    twice_area = np.abs(np.cross(pixels[second] - pixels[first], pixels[third] - pixels[first])[:, 2])
    corners = trials.T[twice_area > 0.5]
    through_corners = np.linalg.solve(pixels[corners], values[corners, None])[..., 0]
    facing_camera = 0, 0, np.median(values)
    planes = np.vstack([through_corners, facing_camera])
    misfit = np.minimum(np.abs(planes @ pixels[::4].T - values[::4]) / tolerance[::4], 1)
    plane = planes[misfit.sum(axis=1).argmin()]
    for _ in range(2):
        near = np.abs(pixels @ plane - values) < tolerance
        plane = plane + np.linalg.lstsq(pixels[near], values[near] - pixels[near] @ plane, rcond=None)[0]
    return np.asarray(plane, np.float32)


def without_strays(depth: Depth, trusted: Mask, plane: Array) -> Mask:
    """Drop the small patches behind the plane: false matches, which a fill would spread over a whole blind area."""
    behind = trusted & (depth * plane > 1 + STRAY_DISTANCE)
    kept = trusted & ~(behind & ~without_speckles(depth, STRAY_PX)) if behind.any() else trusted
    return np.asarray(kept if kept.any() else trusted)


def fill_smoothly(values: Array, known: Mask) -> Array:
    """Blur an image so that each hole takes the blend of its surroundings, from an image pyramid."""
    weight = known.astype(np.float32)
    return _push_pull(values * weight, weight)


def _push_pull(weighted: Array, weight: Array) -> Array:
    if max(weight.shape) <= 2:
        return np.asarray(weighted / np.maximum(weight, 1e-20))
    coarse = _push_pull(cv2.pyrDown(weighted), cv2.pyrDown(weight))
    filled = cv2.pyrUp(coarse, dstsize=weight.shape[::-1])
    return np.asarray((weighted + np.float32(0.05) * filled) / (weight + np.float32(0.05)))


def fill_by_colour(values: Array, known: Mask, colour: Array, radii: tuple[int, ...]) -> tuple[Array, Array]:
    """Give each pixel the mean of the known pixels around it that look like it, and the share of them that do.

    This moves depth edges to colour edges, which a small network is slow to learn for itself. `colour` is (3, H, W).
    """
    angles = (np.arange(8) + np.arange(len(radii))[:, None] / 2) * np.pi / 4
    taps = np.rint(np.reshape(radii, (-1, 1, 1)) * np.dstack([np.sin(angles), np.cos(angles)])).astype(int)
    mean, alike = np.empty_like(values), np.empty_like(values)
    _mean_by_colour(values, known.astype(np.float32), colour, taps.reshape(-1, 2), mean, alike)
    return mean, alike


@kernel
def _mean_by_colour(values: Array, known: Array, colour: Array, taps: Array, mean: Array, alike: Array) -> None:
    height, width = values.shape
    for row in range(height):
        sums, weights = values[row] * np.float32(1e-4), np.full(width, 1e-4, np.float32)
        for down, right in taps:
            if not 0 <= row + down < height or abs(right) >= width:
                continue
            # Slices of one length, indexed from zero, are what the compiler vectorises.
            here, there = slice(max(-right, 0), width - max(right, 0)), slice(max(right, 0), width - max(-right, 0))
            red, green, blue = colour[0, row, here], colour[1, row, here], colour[2, row, here]
            y = row + down
            their_red, their_green, their_blue = colour[0, y, there], colour[1, y, there], colour[2, y, there]
            their_value, is_known, total, weight = values[y, there], known[y, there], sums[here], weights[here]
            for x in range(len(red)):
                distance = abs(red[x] - their_red[x]) + abs(green[x] - their_green[x]) + abs(blue[x] - their_blue[x])
                ratio = distance / np.float32(COLOUR_TOLERANCE)
                falloff = np.float32(1) + ratio * ratio
                share = is_known[x] / (falloff * falloff)
                total[x] += share * their_value[x]
                weight[x] += share
        for x in range(width):
            mean[row, x], alike[row, x] = sums[x] / weights[x], weights[x] / np.float32(len(taps))
