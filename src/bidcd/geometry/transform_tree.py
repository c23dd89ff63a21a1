"""tf without ROS: a tree of frames whose links are fixed or change with time."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import interpolate, invert

# A recording's first or last image often lies just outside its transforms.
HOLD_NS = 50_000_000


class TransformError(BidcdError):
    """tf does not give a pose that can be trusted."""


class TransformUnavailableError(TransformError):
    """The frames are connected, but not at that time."""


@dataclass
class _Link:
    parent: str
    is_static: bool
    samples: list[tuple[int, Transform]] = field(default_factory=list)
    moves: bool = False

    def at(self, stamp_ns: int) -> Transform | None:
        if self.is_static:
            return self.samples[0][1]
        index = bisect_left(self.samples, stamp_ns, key=_stamp)
        if 0 < index < len(self.samples):
            (start_ns, start), (end_ns, end) = self.samples[index - 1 : index + 1]
            return interpolate(start, end, (stamp_ns - start_ns) / (end_ns - start_ns))
        nearest_ns, nearest = self.samples[-1 if index else 0]
        return nearest if abs(stamp_ns - nearest_ns) <= HOLD_NS else None


def _stamp(sample: tuple[int, Transform]) -> int:
    return sample[0]


class TransformTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, parent: str, child: str, parent_from_child: Transform, stamp_ns: int | None = None) -> None:
        """Add a sample; without a stamp it holds for all time."""
        link = self._links.get(child)
        if link is not None and link.parent != parent:
            raise TransformError(f"tf gives frame '{child}' two parents: '{link.parent}' and '{parent}'.")
        if link is None and child in self.ancestry(parent):
            raise TransformError(f"tf has a loop through '{parent}' and '{child}'.")
        if link is None or stamp_ns is None or link.is_static:
            link = self._links[child] = _Link(parent, is_static=stamp_ns is None)
        if link.samples and not link.moves:
            link.moves = bool(np.abs(parent_from_child - link.samples[0][1]).max() > 1e-6)
        insort(link.samples, (stamp_ns or 0, parent_from_child), key=_stamp)

    def detach(self, child: str) -> None:
        """Remove the link from a frame to its parent."""
        del self._links[child]

    def copy(self) -> "TransformTree":
        """Return a tree that can be given further frames. The samples of the present ones are shared."""
        tree = TransformTree()
        tree._links = dict(self._links)
        return tree

    def connects(self, first: str, second: str) -> bool:
        return self.ancestry(first)[-1] == self.ancestry(second)[-1]

    def stamps(self, child: str) -> list[int]:
        """The stamps of the link from a frame to its parent, in order."""
        return [stamp_ns for stamp_ns, _ in self._links[child].samples]

    @property
    def moving_frames(self) -> list[str]:
        """The frames that move relative to their parent."""
        return sorted(child for child, link in self._links.items() if link.moves)

    @property
    def frames(self) -> list[str]:
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while chain[-1] in self._links:
            chain.append(self._links[chain[-1]].parent)
        return chain

    def fixed_base(self, frames: list[str]) -> str:
        """The frame that carries whatever moves `frames`: the parent of the first moving link on the way
        down from the root, or the root if nothing moves."""
        for frame in frames:
            for child in reversed(self.ancestry(frame)[:-1]):
                if self._links[child].moves:
                    return self._links[child].parent
        return self.ancestry(frames[0])[-1]

    def lookup(self, target: str, source: str, stamp_ns: int) -> Transform:
        """`target_from_source`, interpolated at the stamp."""
        common = self._common_ancestor(target, source)
        return invert(self._climb(target, common, stamp_ns)) @ self._climb(source, common, stamp_ns)

    def moving_links(self, target: str, source: str) -> list[list[tuple[int, Transform]]]:
        """The stamped samples of each link between the two that changes."""
        return [link.samples for link in self._between(target, source) if link.moves]

    def span(self, target: str, source: str) -> tuple[float, float]:
        """The first and last stamp at which `lookup` succeeds."""
        timed = [link.samples for link in self._between(target, source) if not link.is_static]
        return (
            max((samples[0][0] - HOLD_NS for samples in timed), default=-np.inf),
            min((samples[-1][0] + HOLD_NS for samples in timed), default=np.inf),
        )

    def _between(self, target: str, source: str) -> list[_Link]:
        common = self._common_ancestor(target, source)
        chains = self.ancestry(target), self.ancestry(source)
        return [self._links[frame] for chain in chains for frame in chain[: chain.index(common)]]

    def _common_ancestor(self, target: str, source: str) -> str:
        above_target, above_source = self.ancestry(target), self.ancestry(source)
        if not self.connects(target, source):
            raise TransformError(
                f"tf does not connect '{source}' (under '{above_source[-1]}') to '{target}' "
                f"(under '{above_target[-1]}'). Its frames are: {', '.join(self.frames) or 'none'}."
            )
        return next(frame for frame in above_source if frame in above_target)

    def _climb(self, frame: str, ancestor: str, stamp_ns: int) -> Transform:
        ancestor_from_frame: Transform = np.eye(4)
        while frame != ancestor:
            link = self._links[frame]
            step = link.at(stamp_ns)
            if step is None:
                raise TransformUnavailableError(
                    f"tf has '{link.parent}' → '{frame}' from {link.samples[0][0] / 1e9:.3f} s to "
                    f"{link.samples[-1][0] / 1e9:.3f} s, but not at {stamp_ns / 1e9:.3f} s."
                )
            ancestor_from_frame, frame = step @ ancestor_from_frame, link.parent
        return ancestor_from_frame
