"""What one view tells the shape network about each of its pixels, beside the reading."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.groundtruth.hull.orthophoto import LOG_LEVELS, Orthophoto
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.hull.silhouettes import SceneSilhouette
from bidcd.groundtruth.masks import scaled_px
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel

# A pixel's features are the four bytes of one number, so that one read gets them all. These are their bit shifts.
SILHOUETTE_SHIFT, BRIGHTNESS_SHIFT, CONTRAST_SHIFT, FLAGS_SHIFT = 0, 8, 16, 24

# The flags.
AT_DEPTH_EDGE = 1  # near a hole or a step in depth, where stereo matching widens things
MIRRORED = 2  # reads the support or what is behind it, though colour shows something in front
BLOCKED = 4  # shows an obstacle

MID_GREY = 128  # the brightness that a view's median is moved to
MEDIAN_STRIDE_PX = 8
DEPTH_EDGE_RADIUS_PX = 3
MIN_DEPTH_STEP = 0.01  # as a share of depth, across three pixels


@dataclass(frozen=True, eq=False)
class PixelFeatures:
    """A view, with each pixel's distance to the silhouette, brightness, contrast and flags."""

    view: Observation
    packed: Array  # (H, W) uint32

    @classmethod
    def of(cls, view: Observation, photo: Orthophoto) -> Self:
        heights = photo.raster.heights(view, view.depth)
        silhouette = SceneSilhouette.of(view, photo, heights)
        is_mirrored = silhouette.foreground & (heights < THICKNESS)
        flags = _near_depth_edges(view.depth) * np.uint8(AT_DEPTH_EDGE)
        flags |= is_mirrored * np.uint8(MIRRORED)
        flags |= view.obstacles * np.uint8(BLOCKED)
        brightness, contrast = _brightness_and_contrast(view.rgb)
        packed_bytes = cv2.merge([silhouette.signed_distances().view(np.uint8), brightness, contrast, flags])
        return cls(view, packed_bytes.view(np.uint32)[..., 0])


def _brightness_and_contrast(rgb: Rgb) -> tuple[Array, Array]:
    """Give log brightness around the view's median, which exposure does not change, and the size of its gradient."""
    brightness = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), LOG_LEVELS)
    across, down = (cv2.convertScaleAbs(slope, alpha=0.5) for slope in cv2.spatialGradient(brightness))
    median = float(np.median(brightness[::MEDIAN_STRIDE_PX, ::MEDIAN_STRIDE_PX]))
    return cv2.add(brightness, MID_GREY - median), cv2.add(across, down)


def _near_depth_edges(depth: Depth) -> Mask:
    side = 2 * scaled_px(DEPTH_EDGE_RADIUS_PX, depth.shape[1]) + 1
    return np.asarray(cv2.dilate(_depth_edges(depth), np.ones((side, side), np.uint8)).view(bool))


@kernel
def _depth_edges(depth: Depth) -> Array:
    edges = np.zeros(depth.shape, np.uint8)
    for row in range(1, depth.shape[0] - 1):
        for column in range(1, depth.shape[1] - 1):
            across = abs(depth[row, column + 1] - depth[row, column - 1])
            down = abs(depth[row + 1, column] - depth[row - 1, column])
            edges[row, column] = max(across, down) >= np.float32(MIN_DEPTH_STEP) * depth[row, column]
    return edges
