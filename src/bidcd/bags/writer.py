"""Writing a rosbag2 that is complete on disk after every view."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import zstandard
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from ruamel.yaml import YAML

from bidcd.atomic import move_durably, scratch_beside, write_atomically
from bidcd.bags.storage import METADATA_FILE, METADATA_KEY, read_metadata
from bidcd.errors import BidcdError
from bidcd.messages import topics
from bidcd.messages.encoding import TYPES, Message

FORMAT_VERSION = 1
VERSION_KEY = "bidcd_format"
LATCHED_TOPICS = (topics.TF_STATIC, topics.CELL, topics.CAMERA_SETTINGS)
MCAP_END = b"\x89MCAP0\r\n"

# Writes the messages as a new, closed rosbag2 with one zstd-chunked mcap file, in the folder given.
WriteMcap: TypeAlias = Callable[[Path, Sequence[Message]], None]


def write_with_rosbags(folder: Path, messages: Sequence[Message]) -> None:
    writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)  # Humble cannot read version 9
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        # rosbags writes no CRC, so a flipped bit would come back as a wrong pixel or pose.
        writer.storage.compressor = zstandard.ZstdCompressor(write_checksum=True).compress  # type: ignore[union-attr]
        topic_types = {message.topic: message.type for message in messages}
        connections = {
            topic: writer.add_connection(topic, type_name, typestore=TYPES, offered_qos_profiles=[_qos(topic)])
            for topic, type_name in topic_types.items()
        }
        for message in messages:
            writer.write(connections[message.topic], message.stamp_ns, message.cdr)


def _qos(topic: str) -> Qos:
    """Choose the QoS that `ros2 bag play` will offer. tf listeners refuse a /tf_static that is not latched."""
    durability = QosDurability.TRANSIENT_LOCAL if topic in LATCHED_TOPICS else QosDurability.VOLATILE
    unset = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=10,
        reliability=QosReliability.RELIABLE,
        durability=durability,
        deadline=unset,
        lifespan=unset,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )


class BagWriter:
    """Writes or continues a bag. Each view gets an mcap file of its own, since one that was never closed is lost."""

    def __init__(self, path: Path, write_mcap: WriteMcap = write_with_rosbags) -> None:
        self.path = path
        self._write_mcap = write_mcap
        self._metadata = read_metadata(path)

    def __len__(self) -> int:
        """How many files are safely stored."""
        return len(self.files)

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._metadata.get("relative_file_paths", [])]

    def append(self, messages: Sequence[Message]) -> None:
        """Store the messages as one more file. When this returns, they survive a power cut."""
        target = self.path / f"{self.path.name}_{len(self)}.mcap"
        with scratch_beside(target) as scratch:
            part = scratch / "part"
            self._write_mcap(part, sorted(messages, key=lambda message: message.stamp_ns))
            written = next(part.glob("*.mcap"))
            part_metadata = read_metadata(part)
            # rosbag2 does not report a write that fails.
            if part_metadata.get("message_count") != len(messages) or not written.read_bytes().endswith(MCAP_END):
                raise BidcdError(f"{target} was cut off while it was written. Is the disk full?")
            metadata = _merged_metadata(self._metadata, part_metadata, target.name)
            move_durably(written, target)
        text = io.BytesIO()
        YAML().dump({METADATA_KEY: metadata}, text)
        write_atomically(self.path / METADATA_FILE, text.getvalue())
        self._metadata = metadata


def _merged_metadata(bag: dict[str, Any], part: dict[str, Any], name: str) -> dict[str, Any]:
    """Add the metadata of a one-file bag, whose file is now called `name`, to that of a whole bag."""
    timing = {key: dict(part[key]) for key in ("starting_time", "duration")}
    files = [*bag.get("files", []), {"path": name, "message_count": part["message_count"], **timing}]
    starts = [file["starting_time"]["nanoseconds_since_epoch"] for file in files]
    end = max(start + file["duration"]["nanoseconds"] for start, file in zip(starts, files, strict=True))
    by_topic: dict[str, dict[str, Any]] = {}
    for entry in [*bag.get("topics_with_message_count", []), *part["topics_with_message_count"]]:
        total = by_topic.setdefault(entry["topic_metadata"]["name"], {**entry, "message_count": 0})
        total["message_count"] += entry["message_count"]
    return (bag or part) | {
        "relative_file_paths": [file["path"] for file in files],
        "files": files,
        "starting_time": {"nanoseconds_since_epoch": min(starts)},
        "duration": {"nanoseconds": end - min(starts)},
        "message_count": sum(file["message_count"] for file in files),
        "topics_with_message_count": list(by_topic.values()),
        "custom_data": {VERSION_KEY: str(FORMAT_VERSION)},
    }
