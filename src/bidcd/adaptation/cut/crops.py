"""Random training crops, drawn alike from both sides."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from bidcd.adaptation.cut.forecast import depth_steps
from bidcd.adaptation.cut.inputs import COLOUR, View
from bidcd.adaptation.disparity import BASELINE
from bidcd.geometry.arrays import Array
from bidcd.learning.rgbd import recoloured


def random_crop(views: Sequence[View], rows: int, columns: int, rng: Generator) -> dict[str, Array]:
    """The generator's inputs, the forecast's `steps`, and `reach`: millimetres times disparity."""
    view = views[int(rng.integers(len(views)))]
    # Corners beyond the image are pulled in, or its edges would hardly ever be seen.
    room, beyond = np.maximum(np.subtract(view.depth.shape, (rows, columns)), 0), columns // 4
    corners = rng.integers(-beyond, room + beyond + 1, (2, 2)).clip(0, room)
    # The busier of two, since much is bare table. Judging by depth would treat the sides differently.
    top, left = max(corners, key=lambda at: view.rgb[at[0] : at[0] + rows : 4, at[1] : at[1] + columns : 4].std())
    crop = view.inputs(top, left, rows, columns, rng)
    crop["context"][COLOUR] = recoloured(crop["context"][COLOUR], rng)
    crop["steps"] = depth_steps(crop["disparity"][0])
    if rng.random() < 0.5:  # never left to right, which would put shadows on the wrong side
        crop = {name: image[:, ::-1] for name, image in crop.items()}
    return crop | {"reach": np.full((1, 1, 1), 1000 * view.focal * BASELINE, np.float32)}
