"""Choosing which views registration compares."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.views import View

AIM_WEIGHT = 2  # for overlap, where a camera looks counts so many times more than where it stands
FARTHEST_PARTNER = 0.75  # of the way down the list of other views, nearest first. The last ones overlap too little


def choose_partners(views: Sequence[View], distance: float, count: int) -> list[list[int]]:
    """List, for each view, the indices of up to `count` others to compare it with.

    Most are its nearest, which overlap best. A few are far, which keeps errors from adding up along chains.
    A fixed count makes the time linear in the number of frames. `distance` is the viewing distance in metres.
    """
    poses = np.array([view.pose for view in views])
    positions = poses[:, :3, 3]
    aim_points = positions + distance * poses[:, :3, 2]
    descriptors = np.hstack([positions, AIM_WEIGHT * aim_points])
    ranks = _partner_ranks(count, candidates=len(views) - 1)

    partners = []
    for index, descriptor in enumerate(descriptors):
        nearest_first = np.argsort(np.linalg.norm(descriptors - descriptor, axis=1), kind="stable")
        others = nearest_first[nearest_first != index]
        partners.append(others[ranks].tolist())
    return partners


def unique_pairs(partners: list[list[int]]) -> list[tuple[int, int]]:
    """List the (source, target) pairs of view indices. Two views that chose each other make one pair."""
    pairs = []
    for target, sources in enumerate(partners):
        for source in sources:
            is_mutual = target in partners[source]
            if source < target or not is_mutual:
                pairs.append((source, target))
    return pairs


def _partner_ranks(count: int, candidates: int) -> Array:
    """Pick places in a list of candidates that has the nearest first, with gaps that grow geometrically."""
    if candidates <= count:
        return np.arange(candidates)
    most_skipped = FARTHEST_PARTNER * (candidates - count)
    skipped = np.geomspace(1, most_skipped + 1, count).astype(int) - 1
    return np.asarray(np.arange(count) + skipped)
