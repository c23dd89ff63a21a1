"""When an arm stands still, by its tf alone."""

from collections.abc import Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np

from bidcd.bags.views import REST_ANGLE, REST_DISTANCE
from bidcd.geometry.arrays import Transform

MIN_REST_NS = 500_000_000
MAX_PERIOD_NS = 250_000_000

Span: TypeAlias = tuple[int, int]
Track: TypeAlias = Sequence[tuple[int, Transform]]  # one moving link

_TOLERANCE = np.array([REST_ANGLE] * 3 + [REST_DISTANCE])  # by column of a transform


def is_continuous(stamps: Sequence[int]) -> bool:
    """Whether the stamps cover most of their time, as against snapshots with long gaps between."""
    gaps = np.diff(sorted(stamps))
    return bool(gaps.sum() >= MIN_REST_NS and gaps[gaps <= MAX_PERIOD_NS].sum() > gaps.sum() / 2)


def ever_moves(track: Track) -> bool:
    """Whether a link does more than jitter."""
    return not all(_is_near(pose, track[0][1], 2) for _, pose in track)


def find_rests(tracks: Sequence[Track]) -> list[Span]:
    """The spans of half a second or more in which no link moves."""
    return reduce(_overlaps, map(_rests_of, tracks))


def _rests_of(track: Track) -> list[Span]:
    spans: list[Span] = []
    (start_ns, anchor), end_ns = track[0], track[0][0]
    last_anchor = anchor
    for stamp_ns, pose in [*track, (0, np.full((4, 4), np.inf))]:  # the last one closes the last span
        if _is_near(pose, anchor, 1):
            end_ns = stamp_ns
            continue
        # Jitter can cross the tolerance in the middle of a rest.
        if spans and start_ns - spans[-1][1] <= MAX_PERIOD_NS and _is_near(anchor, last_anchor, 2):
            spans[-1] = spans[-1][0], end_ns
        elif _is_long(start_ns, end_ns):
            spans.append((start_ns, end_ns))
            last_anchor = anchor
        start_ns, end_ns, anchor = stamp_ns, stamp_ns, pose
    return spans


def _is_near(first: Transform, second: Transform, tolerances: int) -> bool:
    return bool(np.all(np.abs(first - second) <= tolerances * _TOLERANCE))


def _is_long(start_ns: int, end_ns: int) -> bool:
    return end_ns - start_ns >= 0.9 * MIN_REST_NS  # tf samples fall short of a rest's true ends


def _overlaps(first: list[Span], second: list[Span]) -> list[Span]:
    shared = ((max(one[0], other[0]), min(one[1], other[1])) for one in first for other in second)
    return [span for span in shared if _is_long(*span)]
