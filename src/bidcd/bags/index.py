"""One pass over a bag, for everything but the pixels."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from os.path import commonprefix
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
class ImageStream:
    """An image topic, and when its images were taken and recorded."""

    topic: str
    encoding: str
    frame: str
    is_compressed: bool
    stamps: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)  # of the same images, by the recorder's clock

    @property
    def raw_topic(self) -> str:
        """The topic without image_transport's suffix."""
        return self.topic.removesuffix("/compressedDepth").removesuffix("/compressed")

    @property
    def kind(self) -> Literal["depth", "grey", "colour"]:
        pixels = self.encoding.partition(";")[0]
        is_depth = pixels in ("16UC1", "32FC1") or (pixels == "mono16" and "depth" in self.topic)
        if is_depth or self.topic.endswith("/compressedDepth"):
            return "depth"
        return "grey" if pixels in ("mono8", "8UC1", "mono16") else "colour"


class BagIndex:
    """All that a bag holds but its pixels: topics, image stamps, camera_info, tf and any stored cell."""

    def __init__(self, storage: Storage) -> None:
        self.storage, self.path = storage, storage.path
        _check_format_version(storage)
        self.counts: Counter[tuple[str, str]] = Counter()  # by topic and type
        self.streams: dict[str, ImageStream] = {}
        self.camera_infos: dict[str, Any] = {}  # the last on each topic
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
    def topic_listing(self) -> str:
        """A sentence that names the bag's topics, for errors."""
        names = sorted(topic for topic, _ in self.counts)
        rest = f", and {len(names) - MAX_LISTED_TOPICS} more" if len(names) > MAX_LISTED_TOPICS else ""
        return f"Its topics are: {', '.join(names[:MAX_LISTED_TOPICS]) or 'none'}{rest}."

    def _note(self, message: Message) -> None:
        if message.type in (topics.IMAGE_TYPE, topics.COMPRESSED_TYPE):
            self._note_image(message)
        elif message.type == topics.INFO_TYPE:
            self.camera_infos[message.topic] = message.decoded()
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

    def _note_image(self, message: Message) -> None:
        image = message.decoded()
        if message.topic not in self.streams:
            self.streams[message.topic] = ImageStream(
                topic=message.topic,
                encoding=decoding.image_encoding(image),
                frame=decoding.frame_name(image.header.frame_id),
                is_compressed=message.type == topics.COMPRESSED_TYPE,
            )
        stream = self.streams[message.topic]
        stream.stamps.append(decoding.stamp_ns(image))
        stream.arrivals.append(message.stamp_ns)

    def _note_transform(self, stamped: Any, message: Message) -> None:
        parent, child = decoding.frame_name(stamped.header.frame_id), decoding.frame_name(stamped.child_frame_id)
        is_static = message.topic.endswith(topics.TF_STATIC)
        try:
            decoding.add_transform(self.tree, stamped, static=is_static)
        except BidcdError as error:
            self.tf_faults.setdefault(child, error)
            # Of two parents, the driver's own is kept, since it leads to the camera's other imagers.
            _, *ancestors = self.tree.ancestry(child)
            if ancestors and shared_prefix_length(parent, child) > shared_prefix_length(ancestors[0], child):
                self.tree.detach(child)
                self._note_transform(stamped, message)
        else:
            if not is_static:
                self.tf_latencies[child].append(message.stamp_ns - decoding.stamp_ns(stamped))


def _check_format_version(storage: Storage) -> None:
    custom_data = storage.metadata.get("custom_data") or {}
    version = custom_data.get(VERSION_KEY, FORMAT_VERSION)
    known_versions = [str(number) for number in range(1, FORMAT_VERSION + 1)]
    if str(version) not in known_versions:
        raise BidcdError(f"{storage.path} has format version {version}. Upgrade bidcd to read it.")


def shared_prefix_length(first: str, second: str) -> int:
    """Count the letters that two names start with in common: /left_rgb belongs to /left_depth."""
    return len(commonprefix([first, second]))  # noqa: RUF071 (letters are meant, not path parts)
