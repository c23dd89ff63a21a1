"""Between a camera's image and the coarser grid that a network works on."""

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.camera import Intrinsics

SIDE_MULTIPLE = 16  # no network halves its input more than four times
MAX_PIXELS = 1280 * 720


def bounded_step(wanted: float, intrinsics: Intrinsics) -> float:
    """Image pixels per grid pixel: the grid is never finer than the image, nor too large to work on."""
    return max(1.0, wanted, float(np.sqrt(np.prod(intrinsics.shape) / MAX_PIXELS)))


def subsample(image: Array, step: float) -> Array:
    """The pixels nearest to 0, step, 2·step and so on. Averaging would invent surfaces across depth edges."""
    rows, columns = (int((side - 1) / step) + 1 for side in image.shape[:2])
    return _scaled(image, step, (rows, columns), cv2.INTER_NEAREST)


def enlarge(image: Array, step: float, shape: tuple[int, ...]) -> Array:
    """Back from `subsample`'s grid, by linear interpolation."""
    return _scaled(image, 1 / step, shape, cv2.INTER_LINEAR)


def enlarge_nearest(image: Array, step: float, shape: tuple[int, ...]) -> Array:
    """Like `enlarge`, but with no values between the grid's."""
    return _scaled(image, 1 / step, shape, cv2.INTER_NEAREST)


def _scaled(image: Array, step: float, shape: tuple[int, ...], method: int) -> Array:
    flags, border = method | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(image, step * np.eye(2, 3), shape[::-1], flags=flags, borderMode=border))


def padded(image: Array, rows: int, columns: int, repeat_edge: bool = False) -> Array:
    border = cv2.BORDER_REPLICATE if repeat_edge else cv2.BORDER_CONSTANT
    return np.asarray(cv2.copyMakeBorder(image, 0, rows - image.shape[0], 0, columns - image.shape[1], border))


def network_shape(image: Array) -> tuple[int, int]:
    """The least that a network takes and that holds the image."""
    rows, columns = (side + -side % SIDE_MULTIPLE for side in image.shape[:2])
    return rows, columns


def smooth_noise(shape: tuple[int, ...], size_px: float, rng: Generator) -> Array:
    """With a deviation of about one."""
    knots = rng.standard_normal([int(side / size_px) + 2 for side in shape], np.float32)
    return np.asarray(cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC))


def fill_nearest(values: Array, known: Mask) -> tuple[Array, Array]:
    """The nearest known value at every pixel, and how many pixels away it is."""
    distance, labels = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.concatenate([np.zeros(1, values.dtype), values[known]]).take(labels, mode="clip"), distance
