"""Which messages of several streams were taken at the same moment."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bidcd.messages.decoding import stamp_ns

MAX_LIVE_GAP_NS = 20_000_000  # over half a period at 30 Hz, for cameras whose streams are not synchronised
MAX_RECORDED_GAP_NS = 100_000_000  # over half a period at a RealSense's slowest rate
BACKLOG = 8  # messages of one stream that may arrive before their partners


def match_stamps(streams: Sequence[Iterable[int]], max_gap_ns: int) -> list[tuple[int, ...]]:
    """Group the stamps of several streams by moment, in order of time. Each match has one stamp of every stream.

    A stamp of the first stream is matched if every other stream has a partner for it: the two are each other's
    nearest, and at most `max_gap_ns` apart.
    """
    leader, *others = (sorted(set(stamps)) for stamps in streams)
    if not all(others):
        return []
    matches = []
    for stamp in leader:
        partners = [_nearest(other, stamp) for other in others]
        are_close = all(abs(partner - stamp) <= max_gap_ns for partner in partners)
        if are_close and all(_nearest(leader, partner) == stamp for partner in partners):
            matches.append((stamp, *partners))
    return matches


def _nearest(stamps: Sequence[int], stamp: int) -> int:
    index = bisect_left(stamps, stamp)
    neighbours = stamps[max(index - 1, 0) : index + 1]
    return min(neighbours, key=lambda other: abs(other - stamp))


@dataclass(frozen=True)
class Arrival:
    """A stamped message, and when it came by the receiver's clock."""

    message: Any
    stamp_ns: int
    arrived_ns: int


class LiveMatcher:
    """Matches messages as they arrive. It forgets by arrival, so it carries on when a bag loops and time jumps back."""

    def __init__(self, streams: Sequence[str]) -> None:
        self._waiting = {name: deque[Arrival](maxlen=BACKLOG) for name in streams}
        self._latest_ns = dict.fromkeys(streams, 0)
        self._period_ns = dict.fromkeys(streams, 2 * MAX_LIVE_GAP_NS)

    def add(self, stream: str, message: Any, now_ns: int) -> dict[str, Arrival] | None:
        """Return the match that this message makes whole, by stream. Whatever came before it is forgotten."""
        stamp = stamp_ns(message)
        self._period_ns[stream] = abs(stamp - self._latest_ns[stream])
        self._latest_ns[stream] = stamp
        self._waiting[stream].append(Arrival(message, stamp, now_ns))

        # Within half a period, so that a fast camera's image is not matched with its neighbour's partner.
        max_gap_ns = min(MAX_LIVE_GAP_NS, min(self._period_ns.values()) // 2)
        waiting_stamps = [[arrival.stamp_ns for arrival in waiting] for waiting in self._waiting.values()]
        for match in match_stamps(waiting_stamps, max_gap_ns):
            stamps = dict(zip(self._waiting, match, strict=True))
            if stamps[stream] == stamp:
                return {name: self._take(name, matched) for name, matched in stamps.items()}
        return None

    def _take(self, stream: str, stamp: int) -> Arrival:
        """Remove and return the latest arrival with that stamp, and drop those before it."""
        waiting = self._waiting[stream]
        while any(arrival.stamp_ns == stamp for arrival in waiting):
            taken = waiting.popleft()
        return taken
