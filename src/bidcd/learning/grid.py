"""Between a camera's image and the coarser grid that a network works on."""

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.camera import Intrinsics

SIDE_MULTIPLE = 16  # no network halves its input more than four times
MAX_PIXELS = 1280 * 720


def bounded_step(wanted: float, intrinsics: Intrinsics) -> float:
    """Limit the image pixels per grid pixel, so that the grid is neither finer than the image nor too large."""
    step_for_max_pixels = float(np.sqrt(np.prod(intrinsics.shape) / MAX_PIXELS))
    return max(1.0, wanted, step_for_max_pixels)


def subsample(image: Array, step: float) -> Array:
    """Pick the pixels nearest to 0, step, 2·step and so on. Averaging would invent surfaces across depth edges."""
    rows, columns = (int((side - 1) / step) + 1 for side in image.shape[:2])
    return _scaled(image, step, (rows, columns), cv2.INTER_NEAREST)


def enlarge(image: Array, step: float, shape: tuple[int, ...]) -> Array:
    """Bring an image back from `subsample`'s grid, by linear interpolation."""
    return _scaled(image, 1 / step, shape, cv2.INTER_LINEAR)


def _scaled(image: Array, step: float, shape: tuple[int, ...], method: int) -> Array:
    flags, border = method | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(image, step * np.eye(2, 3), shape[::-1], flags=flags, borderMode=border))


def padded(image: Array, rows: int, columns: int, repeat_edge: bool = False) -> Array:
    """Extend an image down and to the right, with zeros or with its edge."""
    border = cv2.BORDER_REPLICATE if repeat_edge else cv2.BORDER_CONSTANT
    return np.asarray(cv2.copyMakeBorder(image, 0, rows - image.shape[0], 0, columns - image.shape[1], border))


def network_shape(image: Array) -> tuple[int, int]:
    """Give the smallest rows and columns that hold the image and that a network takes."""
    rows, columns = (side + -side % SIDE_MULTIPLE for side in image.shape[:2])
    return rows, columns


def smooth_noise(shape: tuple[int, ...], size_px: float, rng: Generator) -> Array:
    """Draw noise with a deviation of about one, whose bumps are about `size_px` across."""
    knots = rng.standard_normal([int(side / size_px) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC))


def fill_nearest(values: Array, known: Mask) -> tuple[Array, Array]:
    """Give every pixel the nearest known value, and how many pixels away it is."""
    distance, labels = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    value_by_label = np.concatenate([np.zeros(1, values.dtype), values[known]])  # labels start at 1
    return value_by_label.take(labels, mode="clip"), distance
