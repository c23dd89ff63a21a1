"""Which depth readings other views confirm."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import project, projection_matrix
from bidcd.parallel import kernel

SAMPLED_WIDTH = 160
TOLERANCE = 0.015  # of depth: two readings this close are of one surface
MAX_WITNESSES = 12  # other views that a reading is checked against
MIN_CONFIRMATIONS = 2


def subsampled(frame: Frame, width: int = SAMPLED_WIDTH) -> Frame:
    """A frame of every nth pixel, about `width` wide. Averaging would hide the holes and outliers that matter here."""
    camera = frame.intrinsics
    step = max(round(camera.width / width), 1)
    depth = np.ascontiguousarray(frame.depth[::step, ::step], np.float32)
    rows, columns = depth.shape
    scaled = {name: getattr(camera, name) / step for name in ("fx", "fy", "cx", "cy")}
    intrinsics = replace(camera, width=columns, height=rows, **scaled)
    return Frame(frame.id, frame.rgb[::step, ::step], depth, intrinsics, frame.pose)


def doubtful_pixels(frames: Sequence[Frame]) -> list[Mask]:
    """For each frame, its holes and the readings that the other frames contradict or fail to confirm."""
    projections = [projection_matrix(frame.intrinsics, frame.pose) for frame in frames]
    rng = np.random.default_rng(0)
    masks = []
    for index, frame in enumerate(frames):
        others = np.delete(np.arange(len(frames)), index)
        in_view, confirmed, seen_through = counts = np.zeros((3, *frame.depth.shape), np.uint8)
        for other in rng.permutation(others)[:MAX_WITNESSES]:
            to_witness = projections[other] @ frame.pose
            _compare(frame.depth, frame.intrinsics.rays, to_witness, frames[other].depth, counts)
        is_unconfirmed = (confirmed < MIN_CONFIRMATIONS) & (in_view > MAX_WITNESSES // 2)
        masks.append((frame.depth == 0) | is_unconfirmed | (seen_through > confirmed))
    return masks


@kernel
def _compare(depth: Depth, rays: Array, to_witness: Array, witness: Depth, counts: Array) -> None:
    """Count, for each reading, whether the witness has it in view, confirms it, or sees through it."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            reading = depth[row, column]
            if reading == 0:
                continue
            u, v, z = project(to_witness, rays[row, column, 0] * reading, rays[row, column, 1] * reading, reading)
            if not (0 <= u < witness.shape[1] - 1 and 0 <= v < witness.shape[0] - 1):
                continue
            x, y = int(u), int(v)
            around = witness[y, x], witness[y, x + 1], witness[y + 1, x], witness[y + 1, x + 1]
            counts[0, row, column] += 1
            tolerance = TOLERANCE * z
            nearest_gap = min(abs(around[0] - z), abs(around[1] - z), abs(around[2] - z), abs(around[3] - z))
            counts[1, row, column] += nearest_gap < tolerance
            counts[2, row, column] += min(around) > z + tolerance
