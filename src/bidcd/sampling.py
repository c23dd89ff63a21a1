"""Choosing some of a recording's frames. A plain stride would fall in step with the cameras, and miss all but one."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice
from typing import TypeVar

Key = TypeVar("Key")


def sample_evenly(cameras: Mapping[Key, str], count: int) -> list[Key]:
    """Choose up to `count` frames, shared equally among the cameras and spread over each one's frames.

    `cameras` names each frame's camera. The frames keep its order.
    """
    groups = _by_camera(cameras)
    # The cameras take a frame each in turn, for as long as they have any left.
    turns = (index for turn in range(count) for index, group in enumerate(groups) if turn < len(group))
    shares = Counter(islice(turns, count))
    chosen = set()
    for index, group in enumerate(groups):
        share = shares[index]
        phase = index / len(groups)  # so that the cameras show different stops
        chosen |= {group[int((sample + phase) * len(group) / share)] for sample in range(share)}
    return [frame for frame in cameras if frame in chosen]


def sample_every(cameras: Mapping[Key, str], step: int) -> list[Key]:
    """Choose every `step`th frame of each camera, and at least one. The frames keep the order of `cameras`."""
    groups = _by_camera(cameras)
    chosen = set()
    for index, group in enumerate(groups):
        phase = index * step // len(groups)
        first = phase % len(group)
        chosen |= set(group[first::step])
    return [frame for frame in cameras if frame in chosen]


def _by_camera(cameras: Mapping[Key, str]) -> list[list[Key]]:
    groups = defaultdict(list)
    for frame, camera in cameras.items():
        groups[camera].append(frame)
    return list(groups.values())
