"""What registration compares between views: depth, surface normals and brightness, at one image size."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.groundtruth.views import Thumbnail
from bidcd.parallel import kernel

# The channels of `Features.maps`: a normal's x, y and z, and brightness. They are int16, to keep long scenes small.
NORMAL, BRIGHTNESS = 0, 3
MAP_UNIT = 1 / 8192
HAS_NORMAL = 3  # the channel of `_normals` that follows x, y and z

DEPTH_WEIGHT, BRIGHTNESS_WEIGHT, ON_MAIN_PLANE = range(3)  # the columns of `Features.weights`

MAX_BEND = 4.0  # second difference of depth, in depths per image width; more is an edge
FLAT_WINDOW = 0.05  # of the image width
MIN_FLAT_LENGTH = 0.96  # a window is one plane if its mean normal is longer than this
MIN_MAIN_PLANE_COSINE = 0.85  # between a pixel's normal and the view's mean normal

BLACK_LEVEL = 10  # grey levels, added before the logarithm so that noise in dark pixels stays small
MIN_CONTRAST = 0.012  # log brightness per pixel; flatter than this is sensor noise
MAX_CONTRAST_SCORE = 4.0  # in squares of `MIN_CONTRAST`

IMPORTANCE = 6.0  # how much more often a pixel is sampled if it is off the main plane, or for each unit of contrast
CORRELATED_AREA = 25  # pixels that share their errors: samples closer together than this count as one


@dataclass(frozen=True, eq=False)
class Features:
    """One view, as registration sees it at one level of the image pyramid."""

    depth: Depth  # uncorrected; 0 wherever the reading or its normal is unknown
    maps: Array  # (H, W, 4)
    pinhole: Array  # fx, fy, cx, cy
    samples: Array  # (N, 2): the row and column of the pixels that are looked for in other views
    weights: Array  # (N, 3): how much each sample counts

    @classmethod
    def of(cls, image: Thumbnail, correction: DepthCorrection, sample_count: int, *, uses_brightness: bool) -> Self:
        """Describe an image. `correction` is the best known so far, and serves only to get the normals right."""
        intrinsics = image.intrinsics
        normals = _normals(image.corrected(correction).depth, intrinsics.rays)
        window = 2 * round(FLAT_WINDOW * intrinsics.width / 2) + 1
        mean_normals = cv2.blur(normals, (window, window))
        brightness, contrast = _brightness_and_contrast(image)
        maps, importance, on_main_plane = _maps_and_importance(normals, mean_normals, brightness, contrast)

        rows, columns, area_per_sample = _importance_samples(importance, sample_count)
        independence = np.minimum(area_per_sample / CORRELATED_AREA, 1)
        is_photometric = (contrast[rows, columns] > MIN_CONTRAST) & uses_brightness
        return cls(
            depth=image.depth * (importance > 0),
            maps=maps,
            pinhole=np.array([intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy]),
            samples=np.column_stack([rows, columns]).astype(np.int32),
            weights=np.column_stack([independence, independence * is_photometric, on_main_plane[rows, columns]]),
        )


def _importance_samples(importance: Array, count: int) -> tuple[Array, Array, Array]:
    """Draw up to `count` pixels by systematic sampling. Returns their rows, columns, and the pixels each stands for."""
    cumulative = np.cumsum(importance)
    total = cumulative[-1]
    thresholds = (np.arange(count) + 0.5) * total / count
    pixels = np.unique(np.searchsorted(cumulative, thresholds))
    pixels = pixels[importance.ravel()[pixels] > 0]
    rows, columns = np.divmod(pixels, importance.shape[1])
    return rows, columns, total / (count * importance[rows, columns])


def _brightness_and_contrast(image: Thumbnail) -> tuple[Array, Array]:
    """Return log brightness less its local mean, which is independent of exposure, and its slope per pixel.

    The slope is taken before the mean is subtracted, since that draws a halo on the bare table around each part.
    A halo moves with its part but has the table's depth, and matching it would make depth seem too long.
    """
    grey = cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY)
    logarithm = cv2.log(grey + np.float32(BLACK_LEVEL))
    denoised = cv2.GaussianBlur(logarithm, (5, 5), 0.8)
    local_mean = cv2.blur(logarithm, (31, 31))
    slope_x = cv2.Sobel(denoised, cv2.CV_32F, dx=1, dy=0, ksize=1, scale=0.5)
    slope_y = cv2.Sobel(denoised, cv2.CV_32F, dx=0, dy=1, ksize=1, scale=0.5)
    return denoised - local_mean, cv2.magnitude(slope_x, slope_y)


@kernel
def _normals(depth: Depth, rays: Points) -> Array:
    """Estimate normals, (H, W, 4): a unit vector and 1 wherever the surface is smooth, and zeros elsewhere."""
    height, width = depth.shape
    normals = np.zeros((height, width, 4), np.float32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            z = depth[y, x]
            left, right = depth[y, x - 2], depth[y, x + 2]
            up, down = depth[y - 2, x], depth[y + 2, x]
            bend = max(abs(left + right - 2 * z), abs(up + down - 2 * z))
            if min(z, left, right, up, down) == 0 or bend > MAX_BEND * z / width:
                continue
            # On a plane, inverse depth is linear in the ray, and its coefficients are the normal.
            nx = (1 / right - 1 / left) / (rays[y, x + 2, 0] - rays[y, x - 2, 0])
            ny = (1 / down - 1 / up) / (rays[y + 2, x, 1] - rays[y - 2, x, 1])
            nz = 1 / z - nx * rays[y, x, 0] - ny * rays[y, x, 1]
            scale = -1 / np.sqrt(nx**2 + ny**2 + nz**2)
            normals[y, x, 0], normals[y, x, 1], normals[y, x, 2] = scale * nx, scale * ny, scale * nz
            normals[y, x, HAS_NORMAL] = 1
    return normals


@kernel
def _maps_and_importance(
    normals: Array, mean_normals: Array, brightness: Array, contrast: Array
) -> tuple[Array, Array, Mask]:
    """Make `Features.maps`, an image of how much each pixel is worth sampling, and a mask of the main plane.

    Noisy normals on a plane would seem to constrain sliding along it, so flat windows take their mean normal.
    Only contrast and surfaces off the main plane really constrain it, so sampling favours them.
    """
    height, width = brightness.shape
    maps = np.zeros((height, width, 4), np.int16)
    importance = np.zeros((height, width))
    on_main_plane: Mask = np.zeros((height, width), np.bool_)
    main_normal = normals[::4, ::4, :3].sum(axis=0).sum(axis=0)
    main_normal /= np.float32(np.sqrt(np.sum(main_normal**2)) + 1e-9)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            maps[y, x, BRIGHTNESS] = brightness[y, x] / MAP_UNIT
            if normals[y, x, HAS_NORMAL] == 0:
                continue

            length = np.sqrt(mean_normals[y, x, 0] ** 2 + mean_normals[y, x, 1] ** 2 + mean_normals[y, x, 2] ** 2)
            is_flat = length > MIN_FLAT_LENGTH * mean_normals[y, x, HAS_NORMAL]
            cosine = 0.0
            for axis in range(3):
                component = mean_normals[y, x, axis] / length if is_flat else normals[y, x, axis]
                maps[y, x, NORMAL + axis] = component / MAP_UNIT
                cosine += component * main_normal[axis]
            on_main_plane[y, x] = cosine >= MIN_MAIN_PLANE_COSINE

            contrast_score = min((contrast[y, x] / MIN_CONTRAST) ** 2, MAX_CONTRAST_SCORE)
            importance[y, x] = 1 + IMPORTANCE * (not on_main_plane[y, x]) + IMPORTANCE * contrast_score
    return maps, importance, on_main_plane
