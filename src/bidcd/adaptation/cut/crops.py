"""Random training crops, drawn alike from synthetic and from real frames."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.cut.forecast import depth_steps
from bidcd.adaptation.cut.inputs import COLOUR, PIXEL_DISPARITY, CutFrame
from bidcd.adaptation.disparity import BASELINE
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array
from bidcd.learning.rgbd import recoloured

CONTRAST_STRIDE_PX = 4


def random_crop(frames: Sequence[CutFrame], rows: int, columns: int, rng: Generator) -> dict[str, Array]:
    """Draw the generator's inputs, with the forecast's `steps` and with `focal baseline` in pixel-millimetres."""
    frame = frames[int(rng.integers(len(frames)))]
    crop = frame.inputs(_random_window(frame, rows, columns, rng), rng)
    crop["context"][COLOUR] = recoloured(crop["context"][COLOUR], rng)
    crop["steps"] = depth_steps(crop["disparity"][PIXEL_DISPARITY][0])
    if rng.random() < 0.5:  # never left to right, which would put shadows on the wrong side
        crop = {name: image[:, ::-1] for name, image in crop.items()}
    return crop | {"focal baseline": np.full((1, 1, 1), 1000 * frame.focal * BASELINE, np.float32)}


def _random_window(frame: CutFrame, rows: int, columns: int, rng: Generator) -> CropWindow:
    """Take the busier of two random windows, since much of a frame is bare table."""
    last_corner = np.maximum(np.subtract(frame.depth.shape, (rows, columns)), 0)
    # Corners beyond the image are pulled in, or its edges would hardly ever be seen.
    beyond = columns // 4
    corners = rng.integers(-beyond, last_corner + beyond + 1, (2, 2)).clip(0, last_corner)

    # Judging by depth would treat synthetic and real frames differently.
    def colour_contrast(corner: Array) -> float:
        top, left = corner
        colour = frame.rgb[top : top + rows, left : left + columns]
        return float(colour[::CONTRAST_STRIDE_PX, ::CONTRAST_STRIDE_PX].std())

    top, left = max(corners, key=colour_contrast)
    return CropWindow(top, left, rows, columns)
