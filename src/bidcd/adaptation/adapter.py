"""Adapting one frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bidcd.adaptation import inputs
from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.disparity import exchanged, grid_step
from bidcd.adaptation.limits import CameraLimits
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import enlarge, enlarge_nearest, network_shape, subsample
from bidcd.learning.model_files import GAN_MODEL
from bidcd.learning.rgbd import checked_frame
from bidcd.learning.serving import serve

ARCHITECTURES = inputs.ARCHITECTURE, cut.ARCHITECTURE


class Adapter:
    """Gives exact depth a camera's holes, noise and errors: `Adapter()(rgb, depth, camera_matrix)`.

    Threads may share one.
    """

    def __init__(self, model: str | Path = GAN_MODEL, depth_range: tuple[float, float] | None = None) -> None:
        """`model` is the shipped one, a training run's folder, or a .onnx or .safetensors file.

        `depth_range` is the camera's nearest and farthest reading, in metres. Without it, the model's own range is
        used, and is shifted for a frame that would be mostly outside it.
        """
        self._network = serve(model, ARCHITECTURES, "bidcd.adaptation.networks:AdaptationNetwork")
        self._is_cut = self._network.description["architecture"] == cut.ARCHITECTURE
        limits = CameraLimits.in_notes(self._network.description.get("notes", {}))
        self._limits = limits.with_range(*depth_range) if depth_range else limits
        self._is_range_given = bool(depth_range)

    def __call__(
        self, rgb: Rgb, depth: Array, intrinsics: Intrinsics | ArrayLike, seed: int | Sequence[int] = 0
    ) -> Depth:
        """Float32 metres with 0 for holes, from the arguments that a Completer takes. A seed is one draw."""
        frame = checked_frame(rgb, depth, intrinsics)
        limits, rng = self._limits_for(frame.depth), np.random.default_rng(seed)
        focal, step = frame.intrinsics.fx, grid_step(frame.intrinsics)
        reading = self._reading(frame.rgb, frame.depth, focal, step, limits, rng, is_crop=False)
        return reading * limits.in_sight(frame.depth, focal)

    def redraw(self, rgb: Rgb, depth: Depth, focal: float, rng: Generator) -> Depth:
        """Adapt a training crop at its own resolution. Its edges are not the image's, so it has no blind band."""
        reading = self._reading(rgb, depth, focal, 1, self._limits_for(depth), rng, is_crop=True)
        return np.round(reading, 3) * (depth > 0)

    def _limits_for(self, depth: Depth) -> CameraLimits:
        return self._limits if self._is_range_given else self._limits.shifted_to_suit(depth)

    def _reading(
        self, rgb: Rgb, depth: Depth, focal: float, step: float, limits: CameraLimits, rng: Generator, *, is_crop: bool
    ) -> Depth:
        on_grid = subsample(rgb, step), subsample(depth, step), focal / step
        exact = exchanged(depth, focal / step)
        if self._is_cut:
            reading = exchanged(self._from_cut(cut.View(*on_grid), exact, step, rng, is_crop), focal / step)
        else:
            disparity = self._from_mixture(inputs.Surface.of(*on_grid, limits), exact, step, rng)
            reading = exchanged(disparity, focal / step).round(3)  # as a driver does
        return np.asarray(reading * limits.in_range(reading))

    def _from_mixture(self, surface: inputs.Surface, exact: Array, step: float, rng: Generator) -> Array:
        rows, columns = surface.disparity.shape
        outputs = self._network(surface.inputs(0, 0, *network_shape(surface.disparity), rng))
        ripple, error, is_lost, is_wrong = (image[0, :rows, :columns] for image in outputs)
        # Right readings keep the precision and the edges of the full image. Wrong ones must not blend across edges.
        ripple, is_lost, is_wrong = (enlarge(image, step, exact.shape) for image in (ripple, is_lost, is_wrong))
        wrong = enlarge_nearest(surface.disparity + error, step, exact.shape)
        return np.where(is_wrong > 0, wrong, (exact + ripple) * (is_lost <= 0))

    def _from_cut(self, view: cut.View, exact: Array, step: float, rng: Generator, is_crop: bool) -> Array:
        fed = view.inputs(0, 0, *network_shape(view.depth), rng)
        if is_crop:
            fed["context"][cut.PLACE] = 0
        change, hole = (enlarge(image[0], step, exact.shape) for image in self._network(fed))
        return np.asarray(np.maximum(exact + change, cut.LEAST_DISPARITY_SHARE * exact) * (hole < 0))
