"""tf without ROS: a tree of frames whose links are fixed or change with time."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import interpolate, invert

# How long a link's first and last samples hold beyond their stamps. An image often lies just outside the transforms.
HOLD_NS = 50_000_000
MIN_MOTION = 1e-6  # in any entry of a link's matrix: less is rounding


class TransformError(BidcdError):
    """tf does not give a pose that can be trusted."""


class TransformUnavailableError(TransformError):
    """The frames are connected, but not at that time."""


@dataclass
class _Link:
    """The poses of one frame in its parent."""

    parent: str
    is_static: bool
    samples: list[tuple[int, Transform]] = field(default_factory=list)  # stamp and pose, in order of time
    moves: bool = False

    def add(self, stamp_ns: int, pose: Transform) -> None:
        if self.samples and not self.moves:
            self.moves = bool(np.abs(pose - self._first_pose).max() > MIN_MOTION)
        insort(self.samples, (stamp_ns, pose), key=_stamp)

    def at(self, stamp_ns: int) -> Transform | None:
        """Interpolate the pose. It is None more than `HOLD_NS` outside the samples."""
        if self.is_static:
            return self._first_pose
        index = bisect_left(self.samples, stamp_ns, key=_stamp)
        if 0 < index < len(self.samples):
            start_ns, start = self.samples[index - 1]
            end_ns, end = self.samples[index]
            return interpolate(start, end, (stamp_ns - start_ns) / (end_ns - start_ns))
        nearest_ns, nearest = self.samples[0] if index == 0 else self.samples[-1]
        return nearest if abs(stamp_ns - nearest_ns) <= HOLD_NS else None

    @property
    def first_ns(self) -> int:
        return _stamp(self.samples[0])

    @property
    def last_ns(self) -> int:
        return _stamp(self.samples[-1])

    @property
    def _first_pose(self) -> Transform:
        _, pose = self.samples[0]
        return pose


def _stamp(sample: tuple[int, Transform]) -> int:
    return sample[0]


class TransformTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child frame

    def add(self, parent: str, child: str, parent_from_child: Transform, stamp_ns: int | None = None) -> None:
        """Add a sample of a link. Without a stamp it is static, and replaces the link's earlier samples."""
        link = self._links.get(child)
        if link is not None and link.parent != parent:
            raise TransformError(f"tf gives frame '{child}' two parents: '{link.parent}' and '{parent}'.")
        if link is None and child in self.ancestry(parent):
            raise TransformError(f"tf has a loop through '{parent}' and '{child}'.")
        if link is None or stamp_ns is None or link.is_static:
            link = self._links[child] = _Link(parent, is_static=stamp_ns is None)
        link.add(stamp_ns or 0, parent_from_child)

    def detach(self, child: str) -> None:
        """Remove the link from a frame to its parent."""
        del self._links[child]

    def copy(self) -> "TransformTree":
        """Return a tree that can be given further frames. The samples of the present ones are shared."""
        tree = TransformTree()
        tree._links = dict(self._links)
        return tree

    def connects(self, first: str, second: str) -> bool:
        return self._root(first) == self._root(second)

    def stamps(self, child: str) -> list[int]:
        """List the stamps of the link from a frame to its parent, in order."""
        return [stamp_ns for stamp_ns, _ in self._links[child].samples]

    @property
    def moving_frames(self) -> list[str]:
        """The frames that move relative to their parent."""
        return sorted(child for child, link in self._links.items() if link.moves)

    @property
    def frames(self) -> list[str]:
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def ancestry(self, frame: str) -> list[str]:
        """List the frame, its parent, and so on up to the root."""
        chain = [frame]
        while chain[-1] in self._links:
            chain.append(self._links[chain[-1]].parent)
        return chain

    def fixed_base(self, frames: list[str]) -> str:
        """Find the frame that carries whatever moves `frames`.

        It is the parent of the first moving link on the way down from the root, or the root if nothing moves.
        """
        for frame in frames:
            for child in reversed(self.ancestry(frame)[:-1]):
                if self._links[child].moves:
                    return self._links[child].parent
        return self._root(frames[0])

    def lookup(self, target: str, source: str, stamp_ns: int) -> Transform:
        """Return `target_from_source`, interpolated at the stamp."""
        ancestor = self._common_ancestor(target, source)
        ancestor_from_target = self._pose_in_ancestor(target, ancestor, stamp_ns)
        ancestor_from_source = self._pose_in_ancestor(source, ancestor, stamp_ns)
        return invert(ancestor_from_target) @ ancestor_from_source

    def moving_links(self, target: str, source: str) -> list[list[tuple[int, Transform]]]:
        """List the stamped samples of each moving link between two frames."""
        return [link.samples for link in self._links_between(target, source) if link.moves]

    def span(self, target: str, source: str) -> tuple[float, float]:
        """Find the first and the last stamp at which `lookup` succeeds. They are infinite if all links are static."""
        dynamic = [link for link in self._links_between(target, source) if not link.is_static]
        first_ns = max((link.first_ns - HOLD_NS for link in dynamic), default=-np.inf)
        last_ns = min((link.last_ns + HOLD_NS for link in dynamic), default=np.inf)
        return first_ns, last_ns

    def _root(self, frame: str) -> str:
        return self.ancestry(frame)[-1]

    def _links_between(self, target: str, source: str) -> list[_Link]:
        ancestor = self._common_ancestor(target, source)
        children = []
        for chain in (self.ancestry(target), self.ancestry(source)):
            children += chain[: chain.index(ancestor)]
        return [self._links[child] for child in children]

    def _common_ancestor(self, target: str, source: str) -> str:
        if not self.connects(target, source):
            raise TransformError(
                f"tf does not connect '{source}' (under '{self._root(source)}') to '{target}' "
                f"(under '{self._root(target)}'). Its frames are: {', '.join(self.frames) or 'none'}."
            )
        above_target = self.ancestry(target)
        return next(frame for frame in self.ancestry(source) if frame in above_target)

    def _pose_in_ancestor(self, frame: str, ancestor: str, stamp_ns: int) -> Transform:
        pose: Transform = np.eye(4)
        while frame != ancestor:
            link = self._links[frame]
            parent_from_frame = link.at(stamp_ns)
            if parent_from_frame is None:
                raise TransformUnavailableError(
                    f"tf has '{link.parent}' → '{frame}' from {link.first_ns / 1e9:.3f} s to "
                    f"{link.last_ns / 1e9:.3f} s, but not at {stamp_ns / 1e9:.3f} s."
                )
            pose = parent_from_frame @ pose
            frame = link.parent
        return pose
