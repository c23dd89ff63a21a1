"""What one view tells the shape network about each of its pixels, beside the reading."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.groundtruth.hull.orthophoto import LEVELS, Orthophoto
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.hull.silhouettes import Silhouette
from bidcd.groundtruth.masks import scaled_px
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel

# A pixel's cues are four bytes, so that one read gets them all.
OUTLINE, BRIGHTNESS, CONTRAST, FLAGS = range(4)
ON_RIM = 1  # near a hole or a step in depth, where stereo matching widens things
MIRRORED = 2  # reads the support or what is behind it, though colour shows something in front
IN_THE_WAY = 4  # shows an obstacle

RIM_PX = 4
MIN_STEP = 0.01  # of depth, across three pixels


@dataclass(frozen=True, eq=False)
class Cues:
    view: Observation
    packed: Array  # (H, W) uint32

    @classmethod
    def of(cls, view: Observation, photo: Orthophoto) -> Self:
        heights = photo.raster.heights(view, view.depth)
        silhouette = Silhouette.of(view, photo, heights)
        is_mirrored = silhouette.hidden & (heights < THICKNESS)
        flags = _rims(view.depth) * np.uint8(ON_RIM)
        flags |= is_mirrored * np.uint8(MIRRORED)
        flags |= view.obstacles * np.uint8(IN_THE_WAY)
        channels = [silhouette.distances().view(np.uint8), *_brightness_and_contrast(view.rgb), flags]
        return cls(view, cv2.merge(channels).view(np.uint32)[..., 0])


def _brightness_and_contrast(rgb: Rgb) -> tuple[Array, Array]:
    """Log brightness around the view's median, which exposure does not change, and the size of its gradient."""
    brightness = cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), LEVELS)
    across, down = (cv2.convertScaleAbs(slope, alpha=0.5) for slope in cv2.spatialGradient(brightness))
    median = float(np.median(brightness[::8, ::8]))
    return cv2.add(brightness, 128 - median), cv2.add(across, down)


def _rims(depth: Depth) -> Mask:
    side = 2 * scaled_px(RIM_PX - 1, depth.shape[1]) + 1
    return np.asarray(cv2.dilate(_steps(depth), np.ones((side, side), np.uint8)).view(bool))


@kernel
def _steps(depth: Depth) -> Array:
    steps = np.zeros(depth.shape, np.uint8)
    for row in range(1, depth.shape[0] - 1):
        for column in range(1, depth.shape[1] - 1):
            across = abs(depth[row, column + 1] - depth[row, column - 1])
            down = abs(depth[row + 1, column] - depth[row - 1, column])
            steps[row, column] = max(across, down) >= np.float32(MIN_STEP) * depth[row, column]
    return steps
