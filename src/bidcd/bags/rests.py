"""When an arm stands still, by its tf alone."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from bidcd.bags.exposures import REST_ANGLE, REST_DISTANCE
from bidcd.geometry.arrays import Array, Transform

MIN_REST_NS = 500_000_000
MIN_SAMPLED_REST_NS = 0.9 * MIN_REST_NS  # tf samples fall short of a rest's true ends
MAX_PERIOD_NS = 250_000_000  # between the messages of a continuous stream

# By column of a transform: three of rotation, then the translation.
REST_TOLERANCE = np.array([REST_ANGLE, REST_ANGLE, REST_ANGLE, REST_DISTANCE])
JITTER_TOLERANCE = 2 * REST_TOLERANCE

Track: TypeAlias = Sequence[tuple[int, Transform]]  # the stamps and poses of one moving link


class Span(NamedTuple):
    start_ns: int
    end_ns: int

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


def is_continuous(stamps: Sequence[int]) -> bool:
    """Whether the stamps cover most of their time, as against snapshots with long gaps between."""
    gaps = np.diff(sorted(stamps))
    total_ns = gaps.sum()
    covered_ns = gaps[gaps <= MAX_PERIOD_NS].sum()
    return bool(total_ns >= MIN_REST_NS and covered_ns > total_ns / 2)


def ever_moves(track: Track) -> bool:
    """Whether a link does more than jitter."""
    _, first_pose = track[0]
    return not all(_is_near(pose, first_pose, JITTER_TOLERANCE) for _, pose in track)


def find_rests(tracks: Sequence[Track]) -> list[Span]:
    """Find the spans of half a second or more in which no link moves."""
    return reduce(_shared_rests, map(_rests_of, tracks))


def _rests_of(track: Track) -> list[Span]:
    rests: list[Span] = []
    _, rest_pose = track[0]
    for span, pose in _still_spans(track):
        follows_rest = bool(rests) and span.start_ns - rests[-1].end_ns <= MAX_PERIOD_NS
        # Jitter can cross the tolerance in the middle of a rest.
        if follows_rest and _is_near(pose, rest_pose, JITTER_TOLERANCE):
            rests[-1] = Span(rests[-1].start_ns, span.end_ns)
        elif span.duration_ns >= MIN_SAMPLED_REST_NS:
            rests.append(span)
            rest_pose = pose
    return rests


def _still_spans(track: Track) -> Iterator[tuple[Span, Transform]]:
    """Cut a track into spans that each stay near their first pose. Each comes with that pose."""
    start_ns, first_pose = track[0]
    end_ns = start_ns
    for stamp_ns, pose in track:
        if not _is_near(pose, first_pose, REST_TOLERANCE):
            yield Span(start_ns, end_ns), first_pose
            start_ns, first_pose = stamp_ns, pose
        end_ns = stamp_ns
    yield Span(start_ns, end_ns), first_pose


def _is_near(first: Transform, second: Transform, tolerance: Array) -> bool:
    return bool(np.all(np.abs(first - second) <= tolerance))


def _shared_rests(first: list[Span], second: list[Span]) -> list[Span]:
    overlaps = (
        Span(max(one.start_ns, other.start_ns), min(one.end_ns, other.end_ns)) for one in first for other in second
    )
    return [span for span in overlaps if span.duration_ns >= MIN_SAMPLED_REST_NS]
