"""A camera's readings together with the truth, and random training crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.disparity import BASELINE, exchanged, grid_step
from bidcd.adaptation.inputs import COLOUR, Surface
from bidcd.adaptation.limits import CameraLimits
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import padded, subsample
from bidcd.learning.rgbd import recoloured

DEPTH_STEP = 0.001  # to which a camera's driver rounds
AROUND_PARTS = 0.75  # of the crops
SEARCH_STEP = 4
COARSER = 1.5  # the grid of a small image, or of the fast completion network's training crops


@dataclass(frozen=True, eq=False)
class Pair:
    """A frame and its truth on the generator's grid, in metres."""

    rgb: Rgb
    reading: Depth
    truth: Depth
    is_part: Mask
    focal: float

    @classmethod
    def of(cls, frame: Frame, truth: Depth, is_part: Mask | None, variant: int = 0) -> Self:
        """Some `variant`s are what users also give the generator: a coarser grid, and depth in whole millimetres."""
        step = grid_step(frame.intrinsics) * (COARSER if variant % 3 == 2 else 1)
        truth = truth.round(3) if variant % 4 == 3 else truth
        is_part = truth > 0 if is_part is None else is_part
        rgb, reading, truth, parts = (
            subsample(one, step) for one in (frame.rgb, frame.depth, truth, is_part.view(np.uint8))
        )
        return cls(rgb, reading, truth, parts.view(bool), frame.intrinsics.fx / step)


class Crops:
    """Draws crops from pairs. Pixels without truth, and those in a blind band, are not `scored`."""

    def __init__(self, pairs: Sequence[Pair], limits: CameraLimits) -> None:
        self._pairs = pairs
        self._surfaces = [Surface.of(pair.rgb, pair.truth, pair.focal, limits) for pair in pairs]
        self._scored = [limits.in_sight(pair.truth, pair.focal) for pair in pairs]

    def draw(self, rows: int, columns: int, rng: Generator) -> dict[str, Array]:
        """Give the generator's inputs, and what the camera read there as a `change` of disparity or a hole."""
        index = int(rng.integers(len(self._pairs)))
        pair, surface = self._pairs[index], self._surfaces[index]
        images = [pair.reading, self._scored[index], pair.is_part]
        if rng.random() < 0.5:  # never left to right, which would put shadows on the wrong side
            surface, images = surface.upside_down(), [image[::-1] for image in images]
        reading, scored, is_part = images
        top, left = _corner(scored, is_part, np.array([rows, columns]), rng)

        def cut(image: Array, repeat_edge: bool = False) -> Array:
            window = image[top : top + rows, left : left + columns].astype(np.float32)
            return padded(window, rows, columns, repeat_edge)[None]

        crop = surface.inputs(top, left, rows, columns, rng)
        crop["cues"][COLOUR] = recoloured(crop["cues"][COLOUR], rng)
        true_disparity, disparity = cut(surface.disparity, repeat_edge=True), exchanged(cut(reading), pair.focal)
        return crop | {
            "change": (disparity - true_disparity) * (disparity > 0),
            "is hole": disparity == 0,
            "scored": cut(scored),
            "disparity": true_disparity,
            "resolution": true_disparity**2 * np.float32(DEPTH_STEP / (pair.focal * BASELINE)),
        }


def _corner(scored: Mask, is_part: Mask, size: Array, rng: Generator) -> tuple[int, int]:
    """Place a crop, mostly around a part: much of a whole image is bare table, or has no truth."""
    scored, is_part, room = (
        scored[::SEARCH_STEP, ::SEARCH_STEP],
        is_part[::SEARCH_STEP, ::SEARCH_STEP],
        scored.shape - size,
    )
    on_parts = scored & is_part
    centres = SEARCH_STEP * np.argwhere(on_parts if on_parts.any() and rng.random() < AROUND_PARTS else scored)
    centre = rng.choice(centres) if len(centres) else 0
    top, left = np.clip(centre - size * rng.uniform(0.1, 0.9, 2), 0, np.maximum(room, 0)).astype(int)
    return top, left
