"""Multi-view depth consistency: which readings the other views confirm."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import is_inside, project, projection_matrix
from bidcd.parallel import kernel

SAMPLED_WIDTH_PX = 160
TOLERANCE = 0.015  # as a share of depth: two readings this close are of one surface
MAX_OTHER_VIEWS = 12  # that a reading is checked against
MIN_CONFIRMATIONS = 2

IN_VIEW, CONFIRMED, SEEN_THROUGH = range(3)  # what is counted for each reading


def subsampled(frame: Frame, width: int = SAMPLED_WIDTH_PX) -> Frame:
    """Keep every nth pixel, for a frame about `width` wide. Averaging would hide the holes and outliers."""
    camera = frame.intrinsics
    step = max(round(camera.width / width), 1)
    depth = np.ascontiguousarray(frame.depth[::step, ::step], np.float32)
    rows, columns = depth.shape
    scaled = {name: getattr(camera, name) / step for name in ("fx", "fy", "cx", "cy")}
    intrinsics = replace(camera, width=columns, height=rows, **scaled)
    return Frame(frame.id, frame.rgb[::step, ::step], depth, intrinsics, frame.pose)


def doubtful_pixels(frames: Sequence[Frame]) -> list[Mask]:
    """Mark each frame's holes, and the readings that the other frames contradict or fail to confirm."""
    projections = [projection_matrix(frame.intrinsics, frame.pose) for frame in frames]
    rng = np.random.default_rng(0)
    masks = []
    for index, frame in enumerate(frames):
        others = np.delete(np.arange(len(frames)), index)
        counts = np.zeros((3, *frame.depth.shape), np.uint8)
        for other in rng.permutation(others)[:MAX_OTHER_VIEWS]:
            into_other = projections[other] @ frame.pose
            _compare(frame.depth, frame.intrinsics.rays, into_other, frames[other].depth, counts)
        is_unconfirmed = (counts[CONFIRMED] < MIN_CONFIRMATIONS) & (counts[IN_VIEW] > MAX_OTHER_VIEWS // 2)
        is_contradicted = counts[SEEN_THROUGH] > counts[CONFIRMED]
        masks.append((frame.depth == 0) | is_unconfirmed | is_contradicted)
    return masks


@kernel
def _compare(depth: Depth, rays: Array, into_other: Array, other: Depth, counts: Array) -> None:
    """Count, for each reading, whether another view has it in its image, confirms it, or sees through it."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            reading = depth[row, column]
            if reading == 0:
                continue
            u, v, z = project(into_other, rays[row, column, 0] * reading, rays[row, column, 1] * reading, reading)
            if not is_inside(other, u, v):
                continue
            x, y = int(u), int(v)
            around = other[y, x], other[y, x + 1], other[y + 1, x], other[y + 1, x + 1]
            tolerance = TOLERANCE * z
            nearest_gap = min(abs(around[0] - z), abs(around[1] - z), abs(around[2] - z), abs(around[3] - z))
            counts[IN_VIEW, row, column] += 1
            counts[CONFIRMED, row, column] += nearest_gap < tolerance
            counts[SEEN_THROUGH, row, column] += min(around) > z + tolerance
