"""What the generator is fed, in training and in serving: a surface, and the wrong readings that geometry offers."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, FOCAL_PX, exchanged, occlusion
from bidcd.adaptation.limits import CameraLimits
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.grid import enlarge, fill_nearest, padded, subsample
from bidcd.learning.rgbd import colour_channels

ARCHITECTURE = "mixture"
ERROR_KINDS = "nearer edge", "farther edge", "see-through", "mirror image", "false match"
VIEWPOINTS = 1.25, 0.75, 0.25, -0.75  # where imagers and projectors may be, in baselines to the right
CUES = (
    "red", "green", "blue", "slope across", "slope down", "curvature", "step up", "step down", "height",
    *(f"shadow from {offset}" for offset in VIEWPOINTS), "too near", "too far", "grid scale",
)  # fmt: skip
COLOUR, OUT_OF_RANGE = slice(0, 3), slice(CUES.index("too near"), CUES.index("too far") + 1)

GRAIN_PX = 2, 5, 14, 40  # the sizes of the noise that the generator mixes
KIND_GRAIN_PX, ERROR_GRAIN_PX = 24, 16  # a wrong patch is mostly of one kind, and is a smooth surface
CUBIC_DEVIATION = 0.86  # of white noise, after cubic interpolation
BLOCK = np.ones((7, 7), np.uint8)  # about a stereo matcher's window, on the grid
WIDEST_PART = 0.26  # in focal lengths: 10 cm from 0.4 m
COARSE_STEP = 4
RELIEF_PX = 0.25  # of disparity: above the steps of depth that was stored in whole millimetres


@dataclass(frozen=True, eq=False)
class Surface:
    """Exact depth on the generator's grid, as pixels of disparity with no gaps."""

    rgb: Rgb
    disparity: Array
    behind: Array  # what would be seen without the things that stand on the table
    focal: float
    limits: CameraLimits

    @classmethod
    def of(cls, rgb: Rgb, depth: Depth, focal: float, limits: CameraLimits) -> Self:
        disparity = exchanged(depth, focal)
        if not disparity.all():
            disparity, _ = fill_nearest(disparity, disparity > 0)
        return cls(rgb, disparity, _background(disparity, focal), focal, limits)

    def upside_down(self) -> Self:
        return replace(self, rgb=self.rgb[::-1], disparity=self.disparity[::-1], behind=self.behind[::-1])

    def inputs(self, top: int, left: int, rows: int, columns: int, rng: Generator) -> dict[str, Array]:
        """Describe a window as `cues`, `candidates` and `noise`, each (channels, rows, columns).

        The candidates are changes of disparity, one for each of `ERROR_KINDS`. Past the image, its edge is repeated.
        """

        def cut(strip: Array) -> Array:
            return padded(np.ascontiguousarray(strip[:, left : left + columns]), rows, columns, repeat_edge=True)

        strip = self.disparity[top : top + rows]  # whole rows: a shadow may fall from outside the window
        disparity = cut(strip)
        step_up, step_down = cv2.dilate(disparity, BLOCK) - disparity, disparity - cv2.erode(disparity, BLOCK)
        height = disparity - cut(self.behind[top : top + rows])
        reach = self.focal * BASELINE
        least, most = reach * self.limits.inverse_far, reach * self.limits.inverse_near
        slopes = [cv2.Sobel(disparity, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1))]
        curvature = disparity - cv2.blur(disparity, (5, 5))
        shadows = [cut(occlusion(strip, offset)) for offset in VIEWPOINTS]
        cues = [
            *colour_channels(cut(self.rgb[top : top + rows])),
            *(np.copysign(_compressed(np.abs(relief)), relief) for relief in (*slopes, curvature)),
            *(_compressed(relief) / 2 for relief in (step_up, step_down, height, *shadows)),
            disparity > most,
            disparity < least,
            np.full_like(disparity, np.log2(self.focal / FOCAL_PX).clip(-1, 0)),
        ]
        # An upright mirror shows the table just where it would be seen through glass. Other mirrors lie between.
        candidates = step_up, -step_down, -height, -height / 2, disparity.clip(least, most) - disparity
        noise = [_noise(rows, columns, size, rng) for size in (*GRAIN_PX, *GRAIN_PX, KIND_GRAIN_PX, ERROR_GRAIN_PX)]
        return {"cues": np.stack(cues), "candidates": np.stack(candidates), "noise": np.stack(noise)}


def _background(disparity: Array, focal: float) -> Array:
    """Level the scene by its most common slope, and open it, which removes whatever is narrow and stands out."""
    coarse = subsample(disparity, COARSE_STEP)
    down, across = (np.median(np.diff(coarse, axis=axis)) if coarse.shape[axis] > 1 else 0 for axis in (0, 1))
    rows, columns = (np.arange(side, dtype=np.float32) for side in coarse.shape)
    slope = down * rows[:, None] + across * columns
    window = np.ones(2 * [int(WIDEST_PART * focal / COARSE_STEP) | 1], np.uint8)
    opened = cv2.morphologyEx(coarse - slope, cv2.MORPH_OPEN, window) + slope
    return np.asarray(np.minimum(enlarge(opened, COARSE_STEP, disparity.shape), disparity))


def _compressed(relief: Array) -> Array:
    """Bring a screw's thread and a bin's wall into one range."""
    return np.asarray(np.log(1 + relief * np.float32(1 / RELIEF_PX)))


def _noise(rows: int, columns: int, size_px: int, rng: Generator) -> Array:
    """Draw smooth, standard normal noise. Its grain is the same in a small crop as in a whole frame."""
    knots = rng.standard_normal((rows // size_px + 4, columns // size_px + 4), np.float32) / CUBIC_DEVIATION
    top, left = rng.integers(size_px, 2 * size_px, 2)
    field = cv2.resize(knots, None, fx=size_px, fy=size_px, interpolation=cv2.INTER_CUBIC)
    return np.asarray(field[top : top + rows, left : left + columns])
