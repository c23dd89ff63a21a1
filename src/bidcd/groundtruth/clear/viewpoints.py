"""Choosing frames by the direction from which they see a place."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.views import Observation

MIN_FRAMES = 8
MIN_SPREAD_DEG = 12  # the directions' standard deviation, on the axis where they differ least


def spread_frames(frames: Sequence[Frame], target: Array, count: int) -> list[Frame]:
    """Choose up to `count` frames by farthest-point sampling of their directions from a point. Their order is kept."""
    directions = _directions(frames, target)
    chosen = []
    nearest_cosine = np.full(len(frames), -1.0)
    for _ in range(min(count, len(frames))):
        index = int(nearest_cosine.argmin())
        chosen.append(index)
        nearest_cosine = np.maximum(nearest_cosine, directions @ directions[index])
        nearest_cosine[index] = np.inf
    return [frames[index] for index in sorted(chosen)]


def is_surrounded(target: Array, frames: Sequence[Frame | Observation]) -> bool:
    """Tell whether the frames see a point from directions that differ enough for their silhouettes to enclose it."""
    # The least variance lies along the mean direction, since all directions have one length.
    _, narrowest_variance, _ = np.linalg.eigvalsh(np.cov(_directions(frames, target).T))
    return bool(narrowest_variance > np.radians(MIN_SPREAD_DEG) ** 2)


def _directions(frames: Sequence[Frame | Observation], target: Array) -> Points:
    offsets = np.array([frame.pose[:3, 3] for frame in frames]) - target
    return np.asarray(offsets / np.linalg.norm(offsets, axis=1, keepdims=True))
