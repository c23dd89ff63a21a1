"""What the generator is fed, in training and in serving.

Depth goes in as the disparity that a stereo camera would see. Noise and shadows are alike at any range in that unit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import bounded_step, padded, smooth_noise, subsample
from bidcd.learning.rgbd import colour_channels

ARCHITECTURE = "cut"
BASELINE = 0.055
FOCAL_PX = 460.0  # of the grid: half of a D415's at 720p
VIEWPOINTS = 1.25, 0.5, -0.5, -1.25  # where imagers and projectors may be, in baselines to the right
NOISE_PX = 2, 5, 14
LEAST_DISPARITY_SHARE = 0.5  # of the input's, that a change may leave

# The context's channels, of which the discriminator is shown only PLACE, and COLOUR as grey.
COLOUR, PLACE, CONTEXT_CHANNELS = slice(0, 3), slice(3, 6), 6 + len(VIEWPOINTS)


@dataclass(frozen=True, eq=False)
class View:
    """A frame on the generator's grid."""

    rgb: Rgb
    depth: Depth
    focal: float

    @classmethod
    def of(cls, frame: Frame) -> Self:
        step = bounded_step(round(frame.intrinsics.fx / FOCAL_PX), frame.intrinsics)
        return cls(subsample(frame.rgb, step), subsample(frame.depth, step), frame.intrinsics.fx / step)

    @cached_property
    def typical_disparity(self) -> float:
        some = self.depth[::4, ::4]
        return self.focal * BASELINE / (float(np.median(some[some > 0])) if some.any() else 1)

    def inputs(self, top: int, left: int, rows: int, columns: int, rng: Generator) -> dict[str, Array]:
        """Of a window, each (channels, rows, columns). Past the image, its edge is repeated."""

        def cut(strip: Array) -> Array:
            return padded(np.ascontiguousarray(strip[:, left : left + columns]), rows, columns, repeat_edge=True)

        disparity = exchanged(self.depth[top : top + rows], self.focal)  # whole rows: a shadow may fall from outside
        y, x = (np.arange(side, dtype=np.float32) for side in self.depth.shape)
        # A band at one side, about as wide as the disparity, is out of one imager's sight, and no block fits the rim.
        place = [np.maximum(3 - 1.5 * way[None] / np.float32(self.typical_disparity), 0) for way in (x, x[::-1])]
        from_rim = np.minimum(np.minimum(y, y[::-1])[top : top + rows, None], np.minimum(x, x[::-1]))
        place.append(np.maximum(3 - from_rim / 4, 0))
        colour = colour_channels(cut(self.rgb[top : top + rows]))
        context = [*colour, *map(cut, place), *(cut(_shadow(disparity, offset)) for offset in VIEWPOINTS)]
        return {
            "context": np.stack(context),
            "disparity": np.stack([cut(disparity), np.full((rows, columns), self.typical_disparity, np.float32)]),
            "noise": np.stack([smooth_noise((rows, columns), size, rng) for size in 2 * NOISE_PX]),
        }


def exchanged(image: Array, focal: float) -> Array:
    """Disparity from depth, or depth from disparity. Holes stay 0."""
    return np.asarray(np.divide(np.float32(focal * BASELINE), image, out=np.zeros_like(image), where=image > 0))


def _shadow(disparity: Array, offset: float) -> Array:
    """From 0 to 2: how deep each pixel is hidden from a viewpoint beside the camera."""
    if offset < 0:
        return _shadow(disparity[:, ::-1], -offset)[:, ::-1]
    seen_at = np.arange(disparity.shape[1], dtype=np.float32) - np.float32(offset) * disparity
    leftmost_beyond = np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(np.minimum(seen_at - leftmost_beyond, 2))
