"""Completing one frame."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bidcd.completion.inputs import FEEDS, SIDE_MULTIPLE, padded, subsample
from bidcd.completion.merge import Completion, merge
from bidcd.completion.model_files import DEFAULT_MODEL, ONNX_FILE, model_file
from bidcd.depth_units import depth_from_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.learning.extras import needs_torch
from bidcd.learning.serving import Served

READING_RANGE = 0.01, 66.0  # what lies outside is a hole; 16-bit millimetres end at 65.5 m


class Completer:
    """`Completer()(rgb, depth, camera_matrix)`. Threads may share one."""

    def __init__(self, model: str | Path = DEFAULT_MODEL) -> None:
        """`model` is the shipped one, a training run's folder, or a .onnx or .safetensors file."""
        self._network = _served(model_file(model, ONNX_FILE))
        self.architecture: str = self._network.description["architecture"]
        self.device = self._network.device
        self._feed = FEEDS[self.architecture]

    def __call__(self, rgb: Rgb, depth: Array, intrinsics: Intrinsics | ArrayLike) -> Completion:
        """`rgb` is (H, W, 3) uint8. `depth` is aligned to it, in float metres or uint16 millimetres, with 0 or NaN
        for holes. `intrinsics` may be a 3×3 camera matrix."""
        frame = _checked(np.require(rgb, requirements=["C", "W"]), np.asarray(depth), intrinsics)
        step = self._feed.step_for(frame.intrinsics)
        small_rgb, small_depth = subsample(frame.rgb, step), subsample(frame.depth, step)
        rows, columns = small_depth.shape
        if not small_depth.any():
            return Completion(frame.depth, np.zeros_like(frame.depth), (frame.depth > 0).view(np.uint8))
        grid = rows + -rows % SIDE_MULTIPLE, columns + -columns % SIDE_MULTIPLE
        small_rgb, small_depth = (padded(image, *grid, repeat_edge=True) for image in (small_rgb, small_depth))
        estimate, logits = self._network(self._feed.encode(small_rgb, small_depth, frame.intrinsics.fx / step))
        return merge(frame.rgb, frame.depth, estimate[0, :rows, :columns], logits[:, :rows, :columns], step)

    def warm_up(self) -> None:
        """Compile the kernels now, so that the first frame is not late."""
        self(np.zeros((32, 32, 3), np.uint8), np.ones((32, 32), np.float32), np.eye(3))


def _served(path: Path) -> Served:
    if path.suffix != ".safetensors":
        return Served(path)
    with needs_torch(), tempfile.TemporaryDirectory() as folder:
        from bidcd.completion.networks import Network

        Network.load(path).export(Path(folder) / ONNX_FILE)
        return Served(Path(folder) / ONNX_FILE)


def _checked(rgb: Array, depth: Array, intrinsics: Intrinsics | ArrayLike) -> Frame:
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or not rgb.size:
        raise BidcdError(f"Colour must be (H, W, 3) uint8, not {rgb.shape} {rgb.dtype}.")
    if depth.ndim != 2:
        raise BidcdError(f"Depth must be (H, W), not {depth.shape}.")
    if not isinstance(intrinsics, Intrinsics):
        if np.size(intrinsics) != 9:
            raise BidcdError(f"The camera matrix must be 3×3, not {np.shape(intrinsics)}.")
        intrinsics = Intrinsics.from_matrix(intrinsics, rgb.shape[1], rgb.shape[0])
    return Frame(0, rgb, _metres(depth), intrinsics)


def _metres(depth: Array) -> Depth:
    if depth.dtype == np.uint16:
        depth = depth_from_units(depth, mm_per_unit=1.0)
    elif depth.dtype.kind != "f":
        raise BidcdError(f"Depth must be float metres or uint16 millimetres, not {depth.dtype}.")
    nearest, farthest = READING_RANGE
    in_range, some = (depth > nearest) & (depth < farthest), depth[::8, ::8]
    if np.count_nonzero(np.isfinite(some) & (some >= farthest)) > np.count_nonzero(in_range[::8, ::8]):
        raise BidcdError(f"Most of the depth is past {farthest:g} m. Float depth must be in metres.")
    return np.ascontiguousarray(np.where(in_range, depth, 0), np.float32)
