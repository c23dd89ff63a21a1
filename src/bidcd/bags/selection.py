"""Which images of a continuous recording are worth keeping."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from bidcd.bags.rests import MIN_REST_NS, Span, Track
from bidcd.geometry.arrays import Transform

MAX_KEYFRAMES = 48  # for each camera
MAX_CANDIDATES = 600
MIN_KEYFRAME_GAP = 0.015  # metres that the camera, or the point that it looks at, has moved
LOOK_AHEAD = 0.4

Pair: TypeAlias = tuple[int, int]  # the stamps of colour and depth
Stop: TypeAlias = dict[str, list[Pair]]  # by camera


def stops_at(rests: Sequence[Span], pairs: Mapping[str, Sequence[Pair]]) -> list[Stop]:
    """For each rest and camera, the images around its middle, when any swinging has died down."""
    stops = []
    for start_ns, end_ns in rests:
        stop = {}
        for camera, own in pairs.items():
            if inside := [pair for pair in own if start_ns <= min(pair) and max(pair) <= end_ns]:
                middle_ns = inside[len(inside) // 2][1]
                stop[camera] = [pair for pair in inside if abs(pair[1] - middle_ns) < MIN_REST_NS / 2]
        stops.append(stop)
    return [stop for stop in stops if stop]


def is_sweep(rests: Sequence[Span], tracks: Sequence[Track]) -> bool:
    """Whether the arm is mostly on the move, and rests at most before it starts and after it ends."""
    start_ns, end_ns = max(track[0][0] for track in tracks), min(track[-1][0] for track in tracks)
    stops_between = any(start_ns < first and last < end_ns for first, last in rests)
    return not stops_between and sum(last - first for first, last in rests) < (end_ns - start_ns) / 2


def keyframes(pairs: Mapping[str, Sequence[Pair]], leader: str, pose_at: Callable[[int], Transform]) -> list[Stop]:
    """Choose well-spread stops of a sweep. `pose_at` is the pose of the camera `leader`."""
    stamps = [depth_ns for _, depth_ns in pairs[leader][:: len(pairs[leader]) // MAX_CANDIDATES + 1]]
    chosen = [stamps[place] for place in spread_poses(np.array([pose_at(stamp) for stamp in stamps]))]
    stops: list[Stop] = [{} for _ in chosen]
    for camera, own in pairs.items():
        nearest = np.abs(np.array(own)[:, 1] - np.array(chosen)[:, None]).argmin(axis=1)
        for index, stop in zip(*np.unique(nearest, return_index=True), strict=True):
            stops[stop][camera] = [own[index]]
    return stops


def spread_poses(poses: Transform) -> list[int]:
    """Choose keyframes from a stack of poses, each as far as can be from those before. Returns indices, in order."""
    places = np.hstack([poses[:, :3, 3], poses[:, :3, 3] + LOOK_AHEAD * poses[:, :3, 2]])
    chosen, gaps = list[int](), np.full(len(poses), np.inf)
    while len(chosen) < MAX_KEYFRAMES and gaps.max() >= MIN_KEYFRAME_GAP:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(places - places[chosen[-1]], axis=1))
    return sorted(chosen)
