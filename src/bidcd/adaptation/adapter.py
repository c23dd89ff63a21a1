"""Adapting one frame."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bidcd.adaptation import inputs
from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.disparity import grid_step, to_depth, to_disparity
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.window import CropWindow
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import enlarge, enlarge_nearest, subsample
from bidcd.learning.model_files import GAN_MODEL
from bidcd.learning.rgbd import checked_frame
from bidcd.learning.serving import serve

ARCHITECTURES = inputs.ARCHITECTURE, cut.ARCHITECTURE


class Adapter:
    """Gives exact depth a camera's holes, noise and errors: `Adapter()(rgb, depth, camera_matrix)`.

    Threads may share one.
    """

    def __init__(self, model: str | Path = GAN_MODEL, depth_range: tuple[float, float] | None = None) -> None:
        """Load a model: the shipped one, a training run's folder, or a .onnx or .safetensors file.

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
        """Draw what the camera might have read, as (H, W) float32 metres with 0 for holes.

        `rgb` is (H, W, 3) uint8, and `depth` is (H, W) in float metres or uint16 millimetres. `intrinsics` may be a
        3×3 camera matrix. The same seed gives the same draw.
        """
        frame = checked_frame(rgb, depth, intrinsics)
        limits = self._limits_for(frame.depth)
        focal = frame.intrinsics.fx
        step = grid_step(frame.intrinsics)
        reading = self._draw(frame.rgb, frame.depth, focal, step, limits, np.random.default_rng(seed), is_crop=False)
        return reading * limits.outside_blind_bands(frame.depth, focal)

    def redraw(self, rgb: Rgb, depth: Depth, focal: float, rng: Generator) -> Depth:
        """Adapt a training crop at its own resolution. Its edges are not the image's, so it has no blind band."""
        reading = self._draw(rgb, depth, focal, step=1, limits=self._limits_for(depth), rng=rng, is_crop=True)
        return np.round(reading, 3) * (depth > 0)

    def _limits_for(self, depth: Depth) -> CameraLimits:
        return self._limits if self._is_range_given else self._limits.shifted_to_suit(depth)

    def _draw(
        self, rgb: Rgb, depth: Depth, focal: float, step: float, limits: CameraLimits, rng: Generator, *, is_crop: bool
    ) -> Depth:
        """Run the generator on every `step`th pixel, and apply its changes to the full image."""
        grid_rgb = subsample(rgb, step)
        grid_depth = subsample(depth, step)
        grid_focal = focal / step
        exact = to_disparity(depth, grid_focal)
        if self._is_cut:
            disparity = self._cut_disparity(cut.CutFrame(grid_rgb, grid_depth, grid_focal), exact, step, rng, is_crop)
            reading = to_depth(disparity, grid_focal)
        else:
            frame = inputs.MixtureFrame.of(grid_rgb, grid_depth, grid_focal, limits)
            disparity = self._mixture_disparity(frame, exact, step, rng)
            reading = to_depth(disparity, grid_focal).round(3)  # to millimetres, as a driver does
        return np.asarray(reading * limits.in_range(reading))

    def _mixture_disparity(self, frame: inputs.MixtureFrame, exact: Array, step: float, rng: Generator) -> Array:
        rows, columns = frame.disparity.shape
        outputs = self._network(frame.inputs(CropWindow.over(frame.disparity), rng))
        ripple, error, is_lost, is_wrong = (image[0, :rows, :columns] for image in outputs)
        # Right readings keep the precision and the edges of the full image. Wrong ones must not blend across edges.
        ripple, is_lost, is_wrong = (enlarge(image, step, exact.shape) for image in (ripple, is_lost, is_wrong))
        right = (exact + ripple) * (is_lost <= 0)
        wrong = enlarge_nearest(frame.disparity + error, step, exact.shape)
        return np.where(is_wrong > 0, wrong, right)

    def _cut_disparity(self, frame: cut.CutFrame, exact: Array, step: float, rng: Generator, is_crop: bool) -> Array:
        network_inputs = frame.inputs(CropWindow.over(frame.depth), rng)
        if is_crop:
            network_inputs["context"][cut.BORDERS] = 0
        change, hole = (enlarge(image[0], step, exact.shape) for image in self._network(network_inputs))
        return np.asarray(np.maximum(exact + change, cut.MIN_DISPARITY_SHARE * exact) * (hole < 0))
