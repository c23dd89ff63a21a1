"""A camera's readings together with the truth, and random training crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, grid_step, to_disparity
from bidcd.adaptation.inputs import COLOUR, MixtureFrame
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import subsample
from bidcd.learning.rgbd import recoloured

DEPTH_STEP = 0.001  # metres, to which a camera's driver rounds
SHARE_AROUND_PARTS = 0.75  # of the crops
SEARCH_STEP_PX = 4
COARSER_STEP = 1.5  # the grid of a small image, or of the fast completion network's training crops


@dataclass(frozen=True, eq=False)
class PairedFrame:
    """A frame and its truth on the generator's grid, in metres."""

    rgb: Rgb
    reading: Depth
    truth: Depth
    is_part: Mask
    focal: float  # pixels

    @classmethod
    def of(cls, frame: Frame, truth: Depth, is_part: Mask | None, variant: int = 0) -> Self:
        """Subsample a frame and its truth.

        Every third `variant` has a coarser grid and every fourth has truth in whole millimetres, since users give the
        generator those too.
        """
        step = grid_step(frame.intrinsics)
        if variant % 3 == 2:
            step *= COARSER_STEP
        if variant % 4 == 3:
            truth = truth.round(3)
        if is_part is None:
            is_part = truth > 0
        return cls(
            rgb=subsample(frame.rgb, step),
            reading=subsample(frame.depth, step),
            truth=subsample(truth, step),
            is_part=subsample(is_part.view(np.uint8), step).view(bool),
            focal=frame.intrinsics.fx / step,
        )


class PairCrops:
    """Draws crops from pairs. Pixels without truth, and those in a blind band, are not `scored`."""

    def __init__(self, pairs: Sequence[PairedFrame], limits: CameraLimits) -> None:
        self._pairs = pairs
        self._frames = [MixtureFrame.of(pair.rgb, pair.truth, pair.focal, limits) for pair in pairs]
        self._scored = [limits.outside_blind_bands(pair.truth, pair.focal) for pair in pairs]

    def draw(self, rows: int, columns: int, rng: Generator) -> dict[str, Array]:
        """Give the generator's inputs, and what the camera read there as a `change` of disparity or a hole.

        `disparity` is the true one, and `resolution` is how much of it one `DEPTH_STEP` makes.
        """
        index = int(rng.integers(len(self._pairs)))
        pair, frame, scored = self._pairs[index], self._frames[index], self._scored[index]
        reading, is_part = pair.reading, pair.is_part
        if rng.random() < 0.5:  # never left to right, which would put shadows on the wrong side
            frame = frame.upside_down()
            reading, scored, is_part = reading[::-1], scored[::-1], is_part[::-1]
        window = _random_window(scored, is_part, rows, columns, rng)

        def zero_padded(image: Array) -> Array:
            return window.crop_strip(window.strip(image).astype(np.float32), repeat_edge=False)[None]

        crop = frame.inputs(window, rng)
        crop["cues"][COLOUR] = recoloured(crop["cues"][COLOUR], rng)
        true_disparity = window.crop(frame.disparity)[None]
        read_disparity = to_disparity(zero_padded(reading), pair.focal)
        return crop | {
            "change": (read_disparity - true_disparity) * (read_disparity > 0),
            "is hole": read_disparity == 0,
            "scored": zero_padded(scored),
            "disparity": true_disparity,
            "resolution": true_disparity**2 * np.float32(DEPTH_STEP / (pair.focal * BASELINE)),
        }


def _random_window(scored: Mask, is_part: Mask, rows: int, columns: int, rng: Generator) -> CropWindow:
    """Place a crop, mostly around a part: much of a whole image is bare table, or has no truth."""
    searched = np.s_[::SEARCH_STEP_PX, ::SEARCH_STEP_PX]
    on_parts = scored[searched] & is_part[searched]
    is_around_part = on_parts.any() and rng.random() < SHARE_AROUND_PARTS
    targets = SEARCH_STEP_PX * np.argwhere(on_parts if is_around_part else scored[searched])
    target = rng.choice(targets) if len(targets) else 0
    size = np.array([rows, columns])
    target_in_crop = size * rng.uniform(0.1, 0.9, 2)
    last_corner = np.maximum(scored.shape - size, 0)
    top, left = np.clip(target - target_in_crop, 0, last_corner).astype(int)
    return CropWindow(top, left, rows, columns)
