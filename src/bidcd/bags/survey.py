"""One pass over a bag, for everything but the pixels."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal

from bidcd.bags.storage import Storage
from bidcd.bags.writer import FORMAT_VERSION, VERSION_KEY
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transform_tree import TransformTree
from bidcd.messages import decoding, topics
from bidcd.messages.encoding import Message

MAX_LISTED_TOPICS = 20


@dataclass(eq=False)
class Stream:
    """An image topic."""

    topic: str
    encoding: str
    frame: str
    is_compressed: bool
    stamps: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)  # of the same images, by the recorder's clock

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
        version = (storage.metadata.get("custom_data") or {}).get(VERSION_KEY, FORMAT_VERSION)
        if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
            raise BidcdError(f"{self.path} has format version {version}. Upgrade bidcd to read it.")
        self.counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        self.streams: dict[str, Stream] = {}
        self.infos: dict[str, Any] = {}
        self.extrinsics: dict[str, Message] = {}  # from depth to colour, by the driver's namespace
        self.depth_units_mm: set[float] = set()  # that the bag itself states
        self.cell: Cell | None = None
        self.tree = TransformTree()
        self.tf_faults: dict[str, BidcdError] = {}  # by child frame: they matter only above a camera
        self.tf_latencies: defaultdict[str, list[int]] = defaultdict(list)  # arrival less stamp, by child frame
        for message in storage.messages():
            self.counts[message.topic, message.type] += 1
            self._note(message)

    @property
    def listing(self) -> str:
        names = sorted(topic for topic, _ in self.counts)
        rest = f", and {len(names) - MAX_LISTED_TOPICS} more" if len(names) > MAX_LISTED_TOPICS else ""
        return f"Its topics are: {', '.join(names[:MAX_LISTED_TOPICS]) or 'none'}{rest}."

    def _note(self, message: Message) -> None:
        if message.type in (topics.IMAGE_TYPE, topics.COMPRESSED_TYPE):
            image, is_compressed = message.decoded(), message.type == topics.COMPRESSED_TYPE
            encoding, frame = decoding.image_encoding(image), image.header.frame_id
            stream = Stream(message.topic, encoding, decoding.frame_name(frame), is_compressed)
            stream = self.streams.setdefault(message.topic, stream)
            stream.stamps.append(decoding.stamp_ns(image))
            stream.arrivals.append(message.stamp_ns)
        elif message.type == topics.INFO_TYPE:
            self.infos[message.topic] = message.decoded()
        elif message.type == topics.TF_TYPE and message.topic.endswith((topics.TF, topics.TF_STATIC)):
            for stamped in message.decoded().transforms:
                self._note_transform(stamped, message)
        elif message.type in (topics.EXTRINSICS_TYPE, topics.ROS1_EXTRINSICS_TYPE):
            if message.topic.endswith(topics.EXTRINSICS):
                self.extrinsics[message.topic.removesuffix(topics.EXTRINSICS)] = message
        elif message.topic == topics.DEPTH_UNIT:
            self.depth_units_mm.add(round(1000 * message.decoded().data, 6))
        elif message.topic == topics.CELL:
            self.cell = Cell.from_yaml(message.decoded().data, f"The cell in {self.path}")

    def _note_transform(self, stamped: Any, message: Message) -> None:
        parent, child = decoding.frame_name(stamped.header.frame_id), decoding.frame_name(stamped.child_frame_id)
        is_static = message.topic.endswith(topics.TF_STATIC)
        try:
            decoding.add_transform(self.tree, stamped, static=is_static)
        except BidcdError as error:
            self.tf_faults.setdefault(child, error)
            # Of two parents, the driver's own is kept, since it leads to the camera's other imagers.
            present = self.tree.ancestry(child)[1:2]
            if present and likeness(parent, child) > likeness(present[0], child):
                self.tree.detach(child)
                self._note_transform(stamped, message)
        else:
            if not is_static:
                self.tf_latencies[child].append(message.stamp_ns - decoding.stamp_ns(stamped))


def likeness(first: str, second: str) -> int:
    """How many letters two names start with in common: /left_rgb belongs to /left_depth."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))
