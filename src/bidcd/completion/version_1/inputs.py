"""What the first `nlspn-fast` is fed."""

import cv2
import numpy as np

from bidcd.completion.speckles import without_speckles
from bidcd.completion.version_1.prefill import (
    dominant_plane,
    fill_by_colour,
    fill_smoothly,
    plane_image,
    without_strays,
)
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.grid import fill_nearest
from bidcd.learning.rgbd import colour_channels
from bidcd.parallel import kernel

# The channels of `features`. Those named ABOVE_ are the height of the nearest reading above something.
FEATURES = 16
COLOUR = slice(0, 3)
CONTRAST, TRUST = 3, 4
ABOVE_PLANE, ABOVE_CLOSE_MEAN, ABOVE_WIDE_MEAN, ABOVE_SMOOTH_FILL = 5, 6, 7, 8
DISTANCE_TO_READING, LOG_FOOTPRINT_MM, SLOPE_X, SLOPE_Y = 9, 10, 11, 12
ABOVE_CLOSE_FILL, ABOVE_WIDE_FILL, LIKENESS = 13, 14, 15


def encode_prefilled(rgb: Rgb, depth: Depth, focal: float) -> dict[str, Array]:
    """Make the network's `features`, and the `prior` guesses that it picks among.

    Features describe shape in pixel footprints, so that they look alike at any range and focal length.
    """
    valid, trusted = depth > 0, without_speckles(depth)
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=valid)
    coefficients = dominant_plane(inverse * trusted, focal)
    plane = plane_image(coefficients, depth.shape)
    trusted = without_strays(depth, trusted, plane)
    relief = inverse - plane
    nearest, distance = fill_nearest(relief, trusted)
    np.copyto(nearest, relief, where=valid)
    smooth = cv2.pyrUp(fill_smoothly(relief[::2, ::2], trusted[::2, ::2]))
    # A footprint in inverse depth. The plane may pass behind the camera where a fill runs far along it.
    footprint = np.maximum(plane + smooth, np.float32(0.1)) / np.float32(focal)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    features = np.empty((FEATURES, *depth.shape), np.float32)
    features[COLOUR] = colour_channels(rgb)
    _squash(grey, cv2.blur(grey, (5, 5)), np.full_like(footprint, 2.0), 0.5, features[CONTRAST])
    features[TRUST] = 2 * trusted.view(np.int8) - valid
    close, _ = fill_by_colour(nearest, trusted, features[COLOUR], radii=(2, 4, 6))
    wide, alike = fill_by_colour(nearest, trusted, features[COLOUR], radii=(7, 11, 16))
    features[LIKENESS] = 2 * np.sqrt(alike) - 1
    for channel, reference, gain in (
        (ABOVE_PLANE, np.zeros_like(nearest), 0.3),
        (ABOVE_CLOSE_MEAN, cv2.blur(nearest, (5, 5)), 1.0),
        (ABOVE_WIDE_MEAN, cv2.blur(nearest, (21, 21)), 0.5),
        (ABOVE_SMOOTH_FILL, smooth, 0.5),
        (ABOVE_CLOSE_FILL, close, 0.7),
        (ABOVE_WIDE_FILL, wide, 0.5),
    ):
        _squash(nearest, reference, footprint, gain, features[channel])
    features[DISTANCE_TO_READING] = 0.5 * np.sqrt(np.minimum(distance, 64))
    features[LOG_FOOTPRINT_MM] = -cv2.log(footprint * np.float32(focal**2 / 1000))
    features[SLOPE_X], features[SLOPE_Y] = (np.clip(slope / footprint, -3, 3) for slope in coefficients[:2])
    return {"features": features, "prior": np.stack([nearest, close, wide, smooth, plane, footprint])}


@kernel
def _squash(values: Array, reference: Array, unit: Array, gain: float, out: Array) -> None:
    """Compress differences to linear near zero and a square root beyond, so that noise and outliers share a range."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            difference = (np.float32(values[row, column]) - np.float32(reference[row, column])) / unit[row, column]
            size = np.abs(difference)
            out[row, column] = np.float32(gain) * difference / np.sqrt((1 + size) * (1 + np.float32(0.005) * size))
