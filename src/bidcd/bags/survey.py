"""One pass over a bag, for everything but the pixels."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

from bidcd.bags.storage import Storage
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transform_tree import TransformTree
from bidcd.messages import decoding, topics
from bidcd.messages.encoding import Message


@dataclass(eq=False)
class Stream:
    """An image topic."""

    topic: str
    encoding: str
    frame: str
    is_compressed: bool
    stamps: list[int] = field(default_factory=list)

    @property
    def raw_topic(self) -> str:
        """Without image_transport's suffix."""
        return self.topic.removesuffix("/compressedDepth").removesuffix("/compressed")

    @property
    def kind(self) -> Literal["depth", "grey", "colour"]:
        pixels = self.encoding.partition(";")[0]
        is_depth = pixels in ("16UC1", "32FC1") or (pixels == "mono16" and "depth" in self.topic)
        if is_depth or self.topic.endswith("/compressedDepth"):
            return "depth"
        return "grey" if pixels in ("mono8", "8UC1", "mono16") else "colour"


class Survey:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.path = storage, storage.path
        self.counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        self.streams: dict[str, Stream] = {}
        self.infos: dict[str, Any] = {}
        self.cell: Cell | None = None
        self.tree = TransformTree()
        self.tf_faults: dict[str, BidcdError] = {}  # by child frame: they matter only above a camera
        for message in storage.messages():
            self.counts[message.topic, message.type] += 1
            self._note(message)

    @property
    def listing(self) -> str:
        return f"Its topics are: {', '.join(sorted(topic for topic, _ in self.counts)) or 'none'}."

    def check_chain(self, frame: str) -> None:
        """Raise unless tf is sound from a camera's frame upwards."""
        for link in self.tree.ancestry(frame):
            if link in self.tf_faults:
                raise self.tf_faults[link]
        if frame not in self.tree.frames:
            raise BidcdError(
                f"tf in {self.path} lacks {frame}. Was /tf_static recorded? "
                f"Its frames are: {', '.join(self.tree.frames)}."
            )

    def default_base_frame(self, frames: list[str]) -> str:
        base = self.tree.fixed_base(frames)
        moving = [frame for frame in self.tree.frames if self.tree.moving_links(self.tree.ancestry(frame)[-1], frame)]
        # Else a wrist camera whose mount is missing would pass for a fixed one.
        if moving and self.tree.ancestry(base)[-1] not in {self.tree.ancestry(frame)[-1] for frame in moving}:
            raise BidcdError(
                f"tf in {self.path} is in unconnected trees: the cameras are under '{base}', and what moves is under "
                f"'{self.tree.ancestry(moving[0])[-1]}'. Publish the hand-eye transform between them, or if the "
                f"cameras are fixed, set base_frame in a cell file. Its frames are: {', '.join(self.tree.frames)}."
            )
        return base

    def _note(self, message: Message) -> None:
        if message.type in (topics.IMAGE_TYPE, topics.COMPRESSED_TYPE):
            image, is_compressed = message.decoded(), message.type == topics.COMPRESSED_TYPE
            encoding, frame = image.format if is_compressed else image.encoding, image.header.frame_id
            stream = Stream(message.topic, encoding, decoding.frame_name(frame), is_compressed)
            self.streams.setdefault(message.topic, stream).stamps.append(decoding.stamp_ns(image))
        elif message.type == topics.INFO_TYPE:
            self.infos[message.topic] = message.decoded()
        elif message.type == topics.TF_TYPE and message.topic.endswith((topics.TF, topics.TF_STATIC)):
            for stamped in message.decoded().transforms:
                try:
                    decoding.add_transform(self.tree, stamped, static=message.topic.endswith(topics.TF_STATIC))
                except BidcdError as error:
                    self.tf_faults.setdefault(decoding.frame_name(stamped.child_frame_id), error)
        elif message.topic == topics.CELL:
            self.cell = Cell.from_yaml(message.decoded().data, f"The cell in {self.path}")
