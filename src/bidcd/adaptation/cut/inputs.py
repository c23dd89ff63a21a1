"""What CUT's generator is fed, in training and in serving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, grid_step, stereo_shadow, to_disparity
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import smooth_noise, subsample
from bidcd.learning.rgbd import colour_channels

ARCHITECTURE = "cut"
VIEWPOINTS = 1.25, 0.5, -0.5, -1.25  # where imagers and projectors may be, in baselines to the right
MAX_SHADOW_PX = 2
GRAIN_PX = 2, 5, 14  # the sizes of the noise that the generator mixes
MIN_DISPARITY_SHARE = 0.5  # of the input's, that a change may leave

# The channels of `context`, which end with a shadow for each viewpoint.
COLOUR = slice(0, 3)
BORDERS = slice(3, 6)  # nearness to the image's left edge, to its right edge, and to any edge
CONTEXT_CHANNELS = BORDERS.stop + len(VIEWPOINTS)

# The channels of `disparity`.
PIXEL_DISPARITY = slice(0, 1)
MEDIAN_DISPARITY = slice(1, 2)  # of the whole frame

# Nearness to an edge falls from this value to 0.
AT_EDGE = 3
FALL_PER_DISPARITY = 1.5  # a band at one side, about as wide as the disparity, is hidden from one imager
FALL_PER_PX = 0.25  # no matching block fits at the very edge


@dataclass(frozen=True, eq=False)
class CutFrame:
    """A frame on the grid of CUT's generator."""

    rgb: Rgb
    depth: Depth
    focal: float  # pixels

    @classmethod
    def of(cls, frame: Frame) -> Self:
        step = grid_step(frame.intrinsics)
        return cls(subsample(frame.rgb, step), subsample(frame.depth, step), frame.intrinsics.fx / step)

    @cached_property
    def median_disparity(self) -> float:
        sampled = self.depth[::4, ::4]
        median_depth = float(np.median(sampled[sampled > 0])) if sampled.any() else 1
        return self.focal * BASELINE / median_depth

    def inputs(self, window: CropWindow, rng: Generator) -> dict[str, Array]:
        """Describe a window as `context`, `disparity` and `noise`, each (channels, rows, columns)."""
        disparity = to_disparity(window.strip(self.depth), self.focal)
        colour = colour_channels(window.crop(self.rgb))
        shadows = [np.minimum(stereo_shadow(disparity, offset), MAX_SHADOW_PX) for offset in VIEWPOINTS]
        context = [*colour, *map(window.crop_strip, self._borders(window)), *map(window.crop_strip, shadows)]
        shape = window.rows, window.columns
        return {
            "context": np.stack(context),
            "disparity": np.stack([window.crop_strip(disparity), np.full(shape, self.median_disparity, np.float32)]),
            "noise": np.stack([smooth_noise(shape, grain, rng) for grain in 2 * GRAIN_PX]),
        }

    def _borders(self, window: CropWindow) -> list[Array]:
        """Give the `BORDERS` channels as strips. The first two have one row, which cropping repeats."""
        from_top, from_left = (np.arange(side, dtype=np.float32) for side in self.depth.shape)
        from_bottom, from_right = from_top[::-1], from_left[::-1]
        from_top_or_bottom = window.strip(np.minimum(from_top, from_bottom))
        from_any_edge = np.minimum(from_top_or_bottom[:, None], np.minimum(from_left, from_right))
        falls = (
            FALL_PER_DISPARITY * from_left[None] / np.float32(self.median_disparity),
            FALL_PER_DISPARITY * from_right[None] / np.float32(self.median_disparity),
            FALL_PER_PX * from_any_edge,
        )
        return [np.maximum(AT_EDGE - fall, 0) for fall in falls]
