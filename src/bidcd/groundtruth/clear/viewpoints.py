"""Choosing frames by the direction from which they see a place."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.views import Observation

MIN_FRAMES = 8
MIN_SPREAD_DEG = 12  # of the directions about their mean, on the axis where they differ least


def spread_frames(frames: Sequence[Frame], target: Array, count: int) -> list[Frame]:
    """Up to `count` of the frames, in their order, that see a point from directions as far apart as can be."""
    directions = _directions(frames, target)
    chosen = []
    nearest_cosine = np.full(len(frames), -1.0)
    for _ in range(min(count, len(frames))):
        index = int(nearest_cosine.argmin())
        chosen.append(index)
        nearest_cosine = np.maximum(nearest_cosine, directions @ directions[index])
        nearest_cosine[index] = np.inf
    return [frames[index] for index in sorted(chosen)]


def surround(frames: Sequence[Frame | Observation], target: Array) -> bool:
    """Whether the frames see a point from directions that differ enough for their silhouettes to enclose it."""
    variances = np.linalg.eigvalsh(np.cov(_directions(frames, target).T))
    # The least variance lies along the mean direction, since all directions have one length.
    return bool(variances[1] > np.radians(MIN_SPREAD_DEG) ** 2)


def _directions(frames: Sequence[Frame | Observation], target: Array) -> Points:
    offsets = np.array([frame.pose[:3, 3] for frame in frames]) - target
    return np.asarray(offsets / np.linalg.norm(offsets, axis=1, keepdims=True))
