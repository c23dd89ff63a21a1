"""What CUT's generator is fed, in training and in serving."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, exchanged, grid_step, occlusion
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import padded, smooth_noise, subsample
from bidcd.learning.rgbd import colour_channels

ARCHITECTURE = "cut"
VIEWPOINTS = 1.25, 0.5, -0.5, -1.25  # where imagers and projectors may be, in baselines to the right
DEEPEST_SHADOW_PX = 2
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
        step = grid_step(frame.intrinsics)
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
        shadows = [np.minimum(occlusion(disparity, offset), DEEPEST_SHADOW_PX) for offset in VIEWPOINTS]
        context = [*colour, *map(cut, place), *map(cut, shadows)]
        return {
            "context": np.stack(context),
            "disparity": np.stack([cut(disparity), np.full((rows, columns), self.typical_disparity, np.float32)]),
            "noise": np.stack([smooth_noise((rows, columns), size, rng) for size in 2 * NOISE_PX]),
        }
