"""What each network is fed. Training and serving both come through here, so they cannot drift apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from bidcd.completion.version_1.inputs import encode_prefilled
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import bounded_step, subsample
from bidcd.learning.rgbd import IMAGENET_DEVIATION, IMAGENET_MEAN

Inputs: TypeAlias = dict[str, Array]  # one frame's, without a batch axis

PAPER_ROWS = 432
BLUR_PER_STEP, MAX_BLUR = 0.25, 1 / 3  # a neighbour's weight in the blur of colour


@dataclass(frozen=True)
class Feed:
    """How a frame becomes one architecture's inputs."""

    encode: Callable[[Rgb, Depth, float], Inputs]  # from the grid's colour, depth and focal length
    focal_px: float | None  # about that of the grid that the network works on; None for the paper's fixed size
    blurs_colour: bool = False  # before it is subsampled, so that a glass's thin outline is not missed
    needs_encoder: bool = False

    def step_for(self, intrinsics: Intrinsics) -> float:
        """Choose the image pixels per pixel of the grid: a multiple of a half, where the image allows."""
        if self.focal_px is None:
            return bounded_step(intrinsics.height / PAPER_ROWS, intrinsics)
        half_steps = round(2 * intrinsics.fx / self.focal_px)
        return bounded_step(half_steps / 2, intrinsics)

    def colour_on_grid(self, rgb: Rgb, step: float) -> Rgb:
        if self.blurs_colour:
            neighbour_weight = min(BLUR_PER_STEP * (step - 1), MAX_BLUR)
            weights = np.array([neighbour_weight, 1 - 2 * neighbour_weight, neighbour_weight])
            rgb = cv2.sepFilter2D(rgb, -1, weights, weights, borderType=cv2.BORDER_REPLICATE)
        return subsample(rgb, step)


def encode_plainly(rgb: Rgb, depth: Depth, focal: float) -> Inputs:
    """Pass colour and depth on as they are, channels first, for a network that makes its own features."""
    return {"rgb": np.stack(cv2.split(rgb)), "depth": depth[None], "focal": np.array([focal], np.float32)}


def standalone_inputs(frame: Frame) -> Inputs:
    """Make the inputs of the graph that `bidcd export` writes."""
    matrix = frame.intrinsics.matrix.astype(np.float32)
    return {"rgb": np.stack(cv2.split(frame.rgb)), "raw_depth": frame.depth[None], "camera_matrix": matrix}


def encode_for_paper(rgb: Rgb, depth: Depth, focal: float) -> Inputs:
    """Normalise colour as for ImageNet, and pass depth on in metres."""
    colour = (rgb / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return {"rgb": np.ascontiguousarray(colour.transpose(2, 0, 1), np.float32), "raw": depth[None]}


FEEDS = {
    "nlspn-fast": Feed(encode_plainly, focal_px=330),
    "nlspn": Feed(encode_plainly, focal_px=460, blurs_colour=True, needs_encoder=True),
    "nlspn-paper": Feed(encode_for_paper, focal_px=None),
    "nlspn-fast-1": Feed(encode_prefilled, focal_px=360),
}
