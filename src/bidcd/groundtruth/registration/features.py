"""What registration compares between views: depth, surface normals and brightness, at one image size."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.groundtruth.views import Thumbnail
from bidcd.parallel import kernel

# Channels of `Features.maps`, which are int16 to keep long scenes small.
NORMAL, BRIGHTNESS = 0, 3
MAP_UNIT = 1 / 8192

MIN_CONTRAST = 0.012  # log brightness per pixel; flatter than this is sensor noise
MAX_BEND = 4.0  # second difference of depth, in depths per image width; more is an edge
FLAT_WINDOW = 0.05  # of the image width
FLAT_AGREEMENT = 0.96  # the length of a window's mean normal, above which it is one plane
UNUSUAL_COSINE = 0.85
INTEREST = 6.0  # how much more often an unusual normal, or contrast, is sampled
CORRELATED_AREA = 25  # pixels that share their errors: samples closer together than this count as one

DEPTH_WEIGHT, BRIGHTNESS_WEIGHT, ON_MAIN_PLANE = range(3)  # the columns of `Features.weights`


@dataclass(frozen=True, eq=False)
class Features:
    depth: Depth  # uncorrected; 0 wherever the reading or its normal is unknown
    maps: Array  # (H, W, 4)
    camera: Array  # fx, fy, cx, cy
    samples: Array  # (N, 2): the row and column of the pixels that are looked for in other views
    weights: Array  # (N, 3): how much each sample counts

    @classmethod
    def of(cls, image: Thumbnail, correction: DepthCorrection, sample_count: int, *, uses_brightness: bool) -> Self:
        """`correction` is the best known so far, and serves only to get the normals right."""
        intrinsics = image.intrinsics
        normals = _normals(image.corrected(correction).depth, intrinsics.rays)
        window = 2 * round(FLAT_WINDOW * intrinsics.width / 2) + 1
        maps, interest, on_main_plane = _packed(normals, cv2.blur(normals, (window, window)), _brightness(image))
        running = np.cumsum(interest)
        chosen = np.unique(np.searchsorted(running, (np.arange(sample_count) + 0.5) * running[-1] / sample_count))
        samples = np.column_stack(np.divmod(chosen[interest.ravel()[chosen] > 0], intrinsics.width))
        area_by_sample = running[-1] / (sample_count * interest[*samples.T])
        independence = np.minimum(area_by_sample / CORRELATED_AREA, 1)
        weights = np.column_stack([independence, independence * uses_brightness, on_main_plane[*samples.T]])
        camera = np.array([intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy])
        return cls(image.depth * (interest > 0), maps, camera, samples.astype(np.int32), weights)


def _brightness(image: Thumbnail) -> Array:
    """Logarithms less their local mean, which do not depend on exposure."""
    logarithm = cv2.log(cv2.cvtColor(image.rgb, cv2.COLOR_RGB2GRAY) + np.float32(10))
    return np.asarray(cv2.GaussianBlur(logarithm, (5, 5), 0.8) - cv2.blur(logarithm, (31, 31)))


@kernel
def _normals(depth: Depth, rays: Points) -> Array:
    """(H, W, 4): a unit normal and 1 wherever the surface is smooth, and zeros elsewhere."""
    height, width = depth.shape
    normals = np.zeros((height, width, 4), np.float32)
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            z, left, right, up, down = depth[y, x], depth[y, x - 2], depth[y, x + 2], depth[y - 2, x], depth[y + 2, x]
            bend = max(abs(left + right - 2 * z), abs(up + down - 2 * z))
            if min(z, left, right, up, down) == 0 or bend > MAX_BEND * z / width:
                continue
            # On a plane, inverse depth is linear in the ray, and its coefficients are the normal.
            across = (1 / right - 1 / left) / (rays[y, x + 2, 0] - rays[y, x - 2, 0])
            along = (1 / down - 1 / up) / (rays[y + 2, x, 1] - rays[y - 2, x, 1])
            forward = 1 / z - across * rays[y, x, 0] - along * rays[y, x, 1]
            scale = -1 / np.sqrt(across**2 + along**2 + forward**2)
            normals[y, x, 0], normals[y, x, 1], normals[y, x, 2] = scale * across, scale * along, scale * forward
            normals[y, x, 3] = 1
    return normals


@kernel
def _packed(normals: Array, window_means: Array, brightness: Array) -> tuple[Array, Array, Mask]:
    """The maps, how much each pixel is worth sampling, and whether its normal is the view's usual one.

    Noisy normals on a plane would seem to pin down sliding along it, so flat windows take their mean normal.
    Only contrast and unusual normals really pin it down, so sampling favours them.
    """
    height, width = brightness.shape
    maps, interest = np.zeros((height, width, 4), np.int16), np.zeros((height, width))
    is_usual: Mask = np.zeros((height, width), np.bool_)
    usual = normals[::4, ::4, :3].sum(axis=0).sum(axis=0)
    usual /= np.float32(np.sqrt(np.sum(usual**2)) + 1e-9)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            maps[y, x, BRIGHTNESS] = brightness[y, x] / MAP_UNIT
            if normals[y, x, 3] == 0:
                continue
            length = np.sqrt(window_means[y, x, 0] ** 2 + window_means[y, x, 1] ** 2 + window_means[y, x, 2] ** 2)
            is_flat = length > FLAT_AGREEMENT * window_means[y, x, 3]
            cosine = 0.0
            for axis in range(3):
                component = window_means[y, x, axis] / length if is_flat else normals[y, x, axis]
                maps[y, x, NORMAL + axis] = component / MAP_UNIT
                cosine += component * usual[axis]
            across, along = brightness[y, x + 1] - brightness[y, x - 1], brightness[y + 1, x] - brightness[y - 1, x]
            contrast = min((across**2 + along**2) / (2 * MIN_CONTRAST) ** 2, 4.0)
            is_usual[y, x] = cosine >= UNUSUAL_COSINE
            interest[y, x] = 1 + INTEREST * (not is_usual[y, x]) + INTEREST * contrast
    return maps, interest, is_usual
