"""Completing one frame."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bidcd.completion.inputs import FEEDS, standalone_inputs
from bidcd.completion.known_cameras import KnownCameras
from bidcd.completion.merge import merge
from bidcd.completion.result import Completion
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import network_shape, padded, subsample
from bidcd.learning.image_encoder import ImageEncoder
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.learning.rgbd import checked_frame
from bidcd.learning.serving import serve


class Completer:
    """Fills the holes in depth images and corrects their wrong readings. Threads may share one.

    Call it as `Completer()(rgb, depth, camera_matrix)`.
    """

    def __init__(self, model: str | Path = COMPLETION_MODEL) -> None:
        """Load `model`: a shipped one's name, a training run's folder, or a .onnx or .safetensors file."""
        self._network = serve(model, FEEDS, "bidcd.completion.networks:CompletionNetwork")
        description = self._network.description
        self.architecture: str = description["architecture"]
        self.device = self._network.device
        self._feed = FEEDS[self.architecture]
        self._is_standalone = description.get("standalone", False)
        self._encoder = ImageEncoder() if self._feed.needs_encoder and not self._is_standalone else None
        self._cameras = KnownCameras.in_notes(description.get("notes", {}))

    def __call__(self, rgb: Rgb, depth: Array, intrinsics: Intrinsics | ArrayLike) -> Completion:
        """Complete `depth`, which is aligned to `rgb`, (H, W, 3) uint8.

        Depth is in float metres or uint16 millimetres, with 0 or NaN for holes. `intrinsics` may be a 3×3 matrix.
        """
        frame = checked_frame(rgb, depth, intrinsics)
        if self._is_standalone:
            return Completion(*(image[0] for image in self._network(standalone_inputs(frame))))

        step = self._feed.step_for(frame.intrinsics)
        grid_rgb, grid_depth = self._feed.colour_on_grid(frame.rgb, step), subsample(frame.depth, step)
        if not grid_depth.any():
            return Completion(frame.depth, np.zeros_like(frame.depth), (frame.depth > 0).view(np.uint8))
        estimate, logits = self._predict(grid_rgb, grid_depth, frame.intrinsics.fx / step)
        unblurred_rgb = subsample(frame.rgb, step) if self._feed.blurs_colour else grid_rgb
        return merge(frame.rgb, frame.depth, unblurred_rgb, estimate, logits, step)

    def _predict(self, rgb: Rgb, depth: Depth, focal_px: float) -> tuple[Depth, Array]:
        """Run the network on a grid of any size. Gives its estimate and its two logits."""
        rows, columns = depth.shape
        rgb, depth = (padded(image, *network_shape(image), repeat_edge=True) for image in (rgb, depth))
        inputs = self._feed.encode(rgb, depth, focal_px)
        if self._encoder:
            inputs["features"] = self._encoder(inputs["rgb"])
        estimate, logits = self._network(inputs)
        return estimate[0, :rows, :columns], logits[:, :rows, :columns]

    def complete_frame(self, frame: Frame) -> Completion:
        """Complete a frame. If nothing has corrected it, and the model knows its camera's depth error, remove that."""
        if frame.depth_correction == NO_CORRECTION:
            frame = frame.corrected(self._cameras.correction_for(frame.intrinsics))
        return self(frame.rgb, frame.depth, frame.intrinsics)

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first frame is not late."""
        self(np.zeros((32, 32, 3), np.uint8), np.ones((32, 32), np.float32), np.eye(3))
