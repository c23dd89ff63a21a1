"""Adapting one frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bidcd.adaptation.inputs import ARCHITECTURE, LEAST_DISPARITY_SHARE, PLACE, View, exchanged
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import enlarge, network_shape
from bidcd.learning.model_files import GAN_MODEL
from bidcd.learning.rgbd import checked_frame
from bidcd.learning.serving import serve


class Adapter:
    """`Adapter()(rgb, depth, camera_matrix)`. Threads may share one."""

    def __init__(self, model: str | Path = GAN_MODEL) -> None:
        """`model` is the shipped one, a training run's folder, or a .onnx or .safetensors file."""
        self._network = serve(model, [ARCHITECTURE], "bidcd.adaptation.networks:Network")

    def __call__(
        self, rgb: Rgb, depth: Array, intrinsics: Intrinsics | ArrayLike, seed: int | Sequence[int] = 0
    ) -> Depth:
        """Float32 metres with 0 for holes, from the arguments that a Completer takes. A seed is one draw."""
        frame = checked_frame(rgb, depth, intrinsics)
        view = View.of(frame)
        outputs = self._network(view.inputs(0, 0, *network_shape(view.depth), np.random.default_rng(seed)))
        # Only the change is enlarged, so depth keeps the precision and the edges of the full image.
        change, hole = (enlarge(image[0], frame.intrinsics.fx / view.focal, frame.depth.shape) for image in outputs)
        return _measured(frame.depth, view.focal, change, hole)

    def redraw(self, rgb: Rgb, depth: Depth, focal: float, rng: Generator) -> Depth:
        """For a training crop: at its own resolution, with sides that are multiples of 16 and are not the image's."""
        inputs = View(rgb, depth, focal).inputs(0, 0, *network_shape(depth), rng)
        inputs["context"][PLACE] = 0
        (change,), (hole,) = self._network(inputs)
        return np.round(_measured(depth, focal, change, hole), 3)


def _measured(depth: Depth, focal: float, change: Array, hole: Array) -> Depth:
    disparity = exchanged(depth, focal)
    changed = np.maximum(disparity + change, LEAST_DISPARITY_SHARE * disparity)
    return exchanged(changed * ((depth > 0) & (hole < 0)), focal)
