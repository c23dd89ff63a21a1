"""Completing one frame."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bidcd.completion.inputs import FEEDS
from bidcd.completion.merge import Completion, merge
from bidcd.geometry.arrays import Array, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.learning.grid import network_shape, padded, subsample
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.learning.rgbd import checked_frame
from bidcd.learning.serving import serve


class Completer:
    """`Completer()(rgb, depth, camera_matrix)`. Threads may share one."""

    def __init__(self, model: str | Path = COMPLETION_MODEL) -> None:
        """`model` is the shipped one, a training run's folder, or a .onnx or .safetensors file."""
        self._network = serve(model, FEEDS, "bidcd.completion.networks:Network")
        self.architecture: str = self._network.description["architecture"]
        self.device = self._network.device
        self._feed = FEEDS[self.architecture]

    def __call__(self, rgb: Rgb, depth: Array, intrinsics: Intrinsics | ArrayLike) -> Completion:
        """`rgb` is (H, W, 3) uint8. `depth` is aligned to it, in float metres or uint16 millimetres, with 0 or NaN
        for holes. `intrinsics` may be a 3×3 camera matrix."""
        frame = checked_frame(rgb, depth, intrinsics)
        step = self._feed.step_for(frame.intrinsics)
        small_rgb, small_depth = subsample(frame.rgb, step), subsample(frame.depth, step)
        rows, columns = small_depth.shape
        if not small_depth.any():
            return Completion(frame.depth, np.zeros_like(frame.depth), (frame.depth > 0).view(np.uint8))
        small_rgb, small_depth = (
            padded(one, *network_shape(one), repeat_edge=True) for one in (small_rgb, small_depth)
        )
        estimate, logits = self._network(self._feed.encode(small_rgb, small_depth, frame.intrinsics.fx / step))
        return merge(frame.rgb, frame.depth, estimate[0, :rows, :columns], logits[:, :rows, :columns], step)

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first frame is not late."""
        self(np.zeros((32, 32, 3), np.uint8), np.ones((32, 32), np.float32), np.eye(3))
