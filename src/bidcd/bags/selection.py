"""Which images of a continuous recording are worth keeping."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from bidcd.bags.pairing import StampPair
from bidcd.bags.rests import MIN_REST_NS, Span, Track
from bidcd.geometry.arrays import Transform

MAX_KEYFRAMES = 48  # for each camera
MAX_CANDIDATES = 600  # a longer sweep is thinned before keyframes are chosen
MIN_KEYFRAME_GAP = 0.015  # metres that the camera, or the point that it looks at, has moved
LOOK_AHEAD = 0.4  # metres from the camera to that point

PairsByCamera: TypeAlias = dict[str, list[StampPair]]


def stops_at(rests: Sequence[Span], pairs: PairsByCamera) -> list[PairsByCamera]:
    """Choose each camera's images around the middle of each rest, when any swinging has died down."""
    stops = []
    for rest in rests:
        stop = {}
        for camera, camera_pairs in pairs.items():
            inside = [pair for pair in camera_pairs if rest.start_ns <= min(pair) and max(pair) <= rest.end_ns]
            if inside:
                middle_ns = inside[len(inside) // 2].depth_ns
                stop[camera] = [pair for pair in inside if abs(pair.depth_ns - middle_ns) < MIN_REST_NS / 2]
        if stop:
            stops.append(stop)
    return stops


def is_sweep(rests: Sequence[Span], tracks: Sequence[Track]) -> bool:
    """Whether the arm is mostly on the move, and rests at most before it starts and after it ends."""
    tracked = Span(max(track[0][0] for track in tracks), min(track[-1][0] for track in tracks))
    rests_midway = any(tracked.start_ns < rest.start_ns and rest.end_ns < tracked.end_ns for rest in rests)
    resting_ns = sum(rest.duration_ns for rest in rests)
    return not rests_midway and resting_ns < tracked.duration_ns / 2


def keyframes(pairs: PairsByCamera, leader: str, pose_at: Callable[[int], Transform]) -> list[PairsByCamera]:
    """Choose well-spread moments of a sweep, and each camera's nearest pair. `pose_at` is the camera `leader`'s."""
    stride = len(pairs[leader]) // MAX_CANDIDATES + 1
    candidates_ns = [pair.depth_ns for pair in pairs[leader][::stride]]
    poses = np.array([pose_at(stamp_ns) for stamp_ns in candidates_ns])
    chosen_ns = np.array([candidates_ns[index] for index in spread_poses(poses)])

    stops: list[PairsByCamera] = [{} for _ in chosen_ns]
    for camera, camera_pairs in pairs.items():
        stamps_ns = np.array([pair.depth_ns for pair in camera_pairs])
        nearest_pairs = np.abs(stamps_ns - chosen_ns[:, None]).argmin(axis=1)
        # A pair that is the nearest to several moments goes to the first of them.
        pair_indices, stop_indices = np.unique(nearest_pairs, return_index=True)
        for pair_index, stop_index in zip(pair_indices, stop_indices, strict=True):
            stops[stop_index][camera] = [camera_pairs[pair_index]]
    return stops


def spread_poses(poses: Transform) -> list[int]:
    """Choose keyframes from a stack of camera poses by farthest-point sampling. Returns their indices, in order."""
    positions, view_axes = poses[:, :3, 3], poses[:, :3, 2]
    viewpoints = np.hstack([positions, positions + LOOK_AHEAD * view_axes])
    chosen: list[int] = []
    gaps = np.full(len(poses), np.inf)  # to the nearest chosen viewpoint
    while len(chosen) < MAX_KEYFRAMES and gaps.max() >= MIN_KEYFRAME_GAP:
        farthest = int(gaps.argmax())
        chosen.append(farthest)
        gaps = np.minimum(gaps, np.linalg.norm(viewpoints - viewpoints[farthest], axis=1))
    return sorted(chosen)
