"""The last moments of tf. One thread adds messages while another reads."""

from collections import deque
from typing import Any, TypeAlias

from bidcd.capture.waiting import NotReadyError
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transform_tree import TransformTree
from bidcd.geometry.transforms import invert
from bidcd.messages import decoding, topics
from bidcd.messages.encoding import Message

Link: TypeAlias = tuple[str, str, Transform]  # parent, child, parent_from_child

KEPT = 200


class LiveTransforms:
    def __init__(self) -> None:
        self._static: dict[str, Any] = {}  # by child, from all publishers
        self._moving: dict[str, deque[Any]] = {}

    def add_static(self, cdr: bytes) -> None:
        self._static = self._static | {decoding.frame_name(link.child_frame_id): link for link in _transforms(cdr)}

    def add_moving(self, cdr: bytes) -> None:
        for link in _transforms(cdr):
            samples = self._moving.setdefault(decoding.frame_name(link.child_frame_id), deque(maxlen=KEPT))
            if samples and decoding.stamp_ns(link) < decoding.stamp_ns(samples[-1]):  # a replay has started again
                samples.clear()
            samples.append(link)

    @property
    def static(self) -> list[Link]:
        return [_decoded(link) for link in self._static.values()]

    def moving_at(self, stamp_ns: int) -> list[Link]:
        """Each link's first sample from that stamp on. For an arm at rest that is exact, where interpolating from
        an earlier sample might not be."""
        later = (
            next((link for link in list(samples) if decoding.stamp_ns(link) >= stamp_ns), None)
            for samples in list(self._moving.values())
        )
        return [_decoded(link) for link in later if link is not None]

    def newest(self, target: str, source: str) -> tuple[Transform, int]:
        """`target_from_source`, and the stamp of the last message."""
        links = [link for samples in list(self._moving.values()) for link in list(samples)[-1:]]
        try:
            pose = tree_of([*self.static, *map(_decoded, links)]).lookup(target, source, 0)
        except BidcdError as error:
            raise NotReadyError(str(error)) from None
        return pose, max(map(decoding.stamp_ns, links), default=0)

    def mounts(self, cell: Cell) -> list[Link]:
        """Link each camera's mount to the root of its driver's frames, once the driver has published them.

        The cell file places the colour optical frame, but that has a parent already.
        """
        tree, links = tree_of(self.static), []
        for name, camera in cell.cameras.items():
            root, optical = topics.link_frame(name), topics.optical_frame(name)
            if root in tree.ancestry(optical):
                parent_from_root = camera.mount.parent_from_camera @ invert(tree.lookup(root, optical, 0))
                links.append((camera.mount.parent, root, parent_from_root))
        return links

    def snapshot(self, cell: Cell, stamp_ns: int) -> tuple[list[Link], list[Link]]:
        """The static and the moving links, which together place every camera in the base frame. The cell's mounts
        win over any that a URDF has."""
        mounts = self.mounts(cell)
        static = list({link[1]: link for link in (*self.static, *mounts)}.values())
        fixed = {child for _, child, _ in static}
        moving = [link for link in self.moving_at(stamp_ns) if link[1] not in fixed]
        tree = tree_of([*static, *moving])
        for name in cell.cameras:
            if topics.link_frame(name) not in (child for _, child, _ in mounts):
                raise NotReadyError(
                    f"{topics.TF_STATIC} does not lead from {topics.link_frame(name)} to "
                    f"{topics.optical_frame(name)}. Leave the driver's publish_tf on."
                )
            try:
                tree.lookup(str(cell.base_frame), topics.optical_frame(name), stamp_ns)
            except BidcdError as error:
                raise NotReadyError(f"{error} Is robot_state_publisher running?") from None
        return static, moving


def tree_of(links: list[Link]) -> TransformTree:
    tree = TransformTree()
    for link in links:
        tree.add(*link)
    return tree


def _transforms(cdr: bytes) -> list[Any]:
    return list(Message(topics.TF, topics.TF_TYPE, 0, cdr).decoded().transforms)


def _decoded(link: Any) -> Link:
    parent, child = decoding.frame_name(link.header.frame_id), decoding.frame_name(link.child_frame_id)
    return parent, child, decoding.decode_transform(link.transform)
