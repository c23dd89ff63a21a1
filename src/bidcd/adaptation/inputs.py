"""What the mixture generator is fed, in training and in serving: features, candidate wrong readings, and noise."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, FOCAL_PX, stereo_shadow, to_disparity
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.grid import enlarge, fill_nearest, subsample
from bidcd.learning.rgbd import colour_channels

ARCHITECTURE = "mixture"
VIEWPOINTS = 1.25, 0.75, 0.25, -0.75  # where imagers and projectors may be, in baselines to the right

# The channels of the inputs, in the order that stored weights need.
FEATURES = (
    "red", "green", "blue", "slope across", "slope down", "curvature", "step up", "step down", "height",
    *(f"shadow from {offset}" for offset in VIEWPOINTS), "too near", "too far", "grid scale",
)  # fmt: skip
COLOUR = slice(FEATURES.index("red"), FEATURES.index("blue") + 1)
OUT_OF_RANGE = slice(FEATURES.index("too near"), FEATURES.index("too far") + 1)
ERROR_KINDS = "nearer edge", "farther edge", "see-through", "mirror image", "false match"

# A noise field's grain is the size of its bumps. The generator mixes several for the outcome, and for the ripple.
GRAIN_PX = 2, 5, 14, 40
KIND_GRAIN_PX = 24  # a wrong patch is mostly of one kind
ERROR_GRAIN_PX = 16  # and is a smooth surface
NOISE_GRAINS_PX = *GRAIN_PX, *GRAIN_PX, KIND_GRAIN_PX, ERROR_GRAIN_PX
CUBIC_DEVIATION = 0.86  # of white noise, after cubic interpolation

MATCHING_BLOCK = np.ones((7, 7), np.uint8)  # about a stereo matcher's window, on the grid
CURVATURE_BLOCK_PX = 5, 5
WIDEST_PART = 0.26  # in focal lengths: 10 cm from 0.4 m
BACKGROUND_STEP_PX = 4
RELIEF_UNIT_PX = 0.25  # of disparity: above the steps of depth that was stored in whole millimetres


@dataclass(frozen=True, eq=False)
class MixtureFrame:
    """A frame on the mixture generator's grid, with its exact depth as pixels of disparity and no gaps."""

    rgb: Rgb
    disparity: Array
    background: Array  # the disparity that would be seen without the things that stand on the table
    focal: float  # pixels
    limits: CameraLimits

    @classmethod
    def of(cls, rgb: Rgb, depth: Depth, focal: float, limits: CameraLimits) -> Self:
        disparity = to_disparity(depth, focal)
        if not disparity.all():
            disparity, _ = fill_nearest(disparity, disparity > 0)
        return cls(rgb, disparity, _background(disparity, focal), focal, limits)

    def upside_down(self) -> Self:
        return replace(self, rgb=self.rgb[::-1], disparity=self.disparity[::-1], background=self.background[::-1])

    def inputs(self, window: CropWindow, rng: Generator) -> dict[str, Array]:
        """Describe a window as (channels, rows, columns) arrays, under the names that stored models give their inputs.

        `cues` holds the `FEATURES`, `candidates` a change of disparity for each of `ERROR_KINDS`, and `noise` a field
        for each of `NOISE_GRAINS_PX`.
        """
        disparity = window.crop(self.disparity)
        step_up = cv2.dilate(disparity, MATCHING_BLOCK) - disparity
        step_down = disparity - cv2.erode(disparity, MATCHING_BLOCK)
        height = disparity - window.crop(self.background)
        far_limit = self.focal * BASELINE * self.limits.inverse_far
        near_limit = self.focal * BASELINE * self.limits.inverse_near
        red, green, blue = colour_channels(window.crop(self.rgb))
        features = {
            "red": red,
            "green": green,
            "blue": blue,
            "slope across": _signed_log(cv2.Sobel(disparity, cv2.CV_32F, 1, 0, scale=1 / 8)),
            "slope down": _signed_log(cv2.Sobel(disparity, cv2.CV_32F, 0, 1, scale=1 / 8)),
            "curvature": _signed_log(disparity - cv2.blur(disparity, CURVATURE_BLOCK_PX)),
            "step up": _log(step_up) / 2,
            "step down": _log(step_down) / 2,
            "height": _log(height) / 2,
            "too near": disparity > near_limit,
            "too far": disparity < far_limit,
            "grid scale": np.full_like(disparity, np.log2(self.focal / FOCAL_PX).clip(-1, 0)),
        }
        for offset in VIEWPOINTS:
            shadow = stereo_shadow(window.strip(self.disparity), offset)
            features[f"shadow from {offset}"] = _log(window.crop_strip(shadow)) / 2
        # An upright mirror shows the table just where it would be seen through glass. Other mirrors lie between.
        candidates = {
            "nearer edge": step_up,
            "farther edge": -step_down,
            "see-through": -height,
            "mirror image": -height / 2,
            "false match": disparity.clip(far_limit, near_limit) - disparity,
        }
        return {
            "cues": np.stack([features[name] for name in FEATURES]),
            "candidates": np.stack([candidates[kind] for kind in ERROR_KINDS]),
            "noise": np.stack([_noise(window.rows, window.columns, grain, rng) for grain in NOISE_GRAINS_PX]),
        }


def _background(disparity: Array, focal: float) -> Array:
    """Remove whatever is narrow and stands out, by a morphological opening of the levelled scene."""
    coarse = subsample(disparity, BACKGROUND_STEP_PX)
    rows, columns = (np.arange(side, dtype=np.float32) for side in coarse.shape)
    tilt = _median_slope(coarse, axis=0) * rows[:, None] + _median_slope(coarse, axis=1) * columns
    odd_side = int(WIDEST_PART * focal / BACKGROUND_STEP_PX) | 1
    opened = cv2.morphologyEx(coarse - tilt, cv2.MORPH_OPEN, np.ones((odd_side, odd_side), np.uint8)) + tilt
    return np.asarray(np.minimum(enlarge(opened, BACKGROUND_STEP_PX, disparity.shape), disparity))


def _median_slope(image: Array, axis: int) -> float:
    return float(np.median(np.diff(image, axis=axis))) if image.shape[axis] > 1 else 0.0


def _log(relief: Array) -> Array:
    """Compress relief, so that a screw's thread and a bin's wall share one range."""
    return np.asarray(np.log(1 + relief * np.float32(1 / RELIEF_UNIT_PX)))


def _signed_log(relief: Array) -> Array:
    return np.asarray(np.copysign(_log(np.abs(relief)), relief))


def _noise(rows: int, columns: int, grain_px: int, rng: Generator) -> Array:
    """Draw smooth, standard normal noise. Its grain is the same in a small crop as in a whole frame."""
    knots = rng.standard_normal((rows // grain_px + 4, columns // grain_px + 4), np.float32) / CUBIC_DEVIATION
    top, left = rng.integers(grain_px, 2 * grain_px, 2)
    field = cv2.resize(knots, None, fx=grain_px, fy=grain_px, interpolation=cv2.INTER_CUBIC)
    return np.asarray(field[top : top + rows, left : left + columns])
