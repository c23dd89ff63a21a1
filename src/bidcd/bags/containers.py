"""The messages in one file, front to back, so that a file which was cut off still gives its beginning."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import apsw
import zstandard
from mcap import records
from mcap.stream_reader import StreamReader
from rosbags import rosbag1

from bidcd.bags import viewer
from bidcd.messages import topics
from bidcd.messages.encoding import TYPES, Message

SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no serialised message starts like this
ROS1_TYPES = {"tf/msg/tfMessage": topics.TF_TYPE} | {
    name: name
    for name in (
        topics.IMAGE_TYPE,
        topics.COMPRESSED_TYPE,
        topics.INFO_TYPE,
        topics.TF_TYPE,
        topics.ROS1_EXTRINSICS_TYPE,
    )
}


def read_file(path: Path) -> Iterator[Message]:
    reader = {".mcap": _mcap, ".db3": _sqlite, ".zstd": _zstd, ".bag": _ros1}[path.suffix.lower()]
    for message in reader(path):
        is_packed = message.cdr.startswith(ZSTD_MAGIC)
        unpacked = replace(message, cdr=zstandard.decompress(message.cdr)) if is_packed else message
        if standard := viewer.translated(unpacked):
            yield standard


def _zstd(path: Path) -> Iterator[Message]:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / path.stem
        with zstandard.open(path, "rb") as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield from read_file(plain)


class _WholeReads:
    """mcap's reader would pass on the first half of a message as if it were all of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise EOFError("it ends too early")
        return data


def _mcap(path: Path) -> Iterator[Message]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        for record in StreamReader(cast(IO[bytes], _WholeReads(file)), validate_crcs=True).records:
            if isinstance(record, records.Schema):
                types[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, types.get(record.schema_id, "")
            elif isinstance(record, records.Message):
                yield Message(*channels[record.channel_id], record.log_time, record.data)


class _WholePagesFile(apsw.VFSFile):
    """SQLite would fill up a torn last page with zeros, and pass those on as data."""

    def xFileSize(self) -> int:  # noqa: N802
        size, page = super().xFileSize(), int.from_bytes(self.xRead(2, 16))
        return size - size % (page if page > 1 else 65536)


class _WholePages(apsw.VFS):
    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:  # noqa: N802
        return (_WholePagesFile if flags[0] & apsw.SQLITE_OPEN_MAIN_DB else apsw.VFSFile)("", name, flags)


_WHOLE_PAGES = _WholePages("bidcd", "")  # registered for as long as it lives


def _sqlite(path: Path) -> Iterator[Message]:
    # Immutable leaves the folder untouched, but would overlook what a crash left in the write-ahead log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    database = apsw.Connection(f"{path.resolve().as_uri()}?{mode}", flags, "bidcd")
    try:
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file that is shorter than it claims
        links = {key: (name, kind) for key, name, kind in database.execute("SELECT id, name, type FROM topics")}
        for key, stamp_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id"):
            yield Message(*links[key], stamp_ns, data)
    finally:
        database.close()


def _ros1(path: Path) -> Iterator[Message]:
    """Only the types that we read are converted. The rest are counted, and left empty."""
    with rosbag1.Reader(path) as reader:
        for link, stamp_ns, data in reader.messages():
            if viewer.is_viewer_topic(link.topic):
                yield from viewer.from_ros1(link.topic, link.msgtype, stamp_ns, data)
                continue
            kind = ROS1_TYPES.get(link.msgtype)
            cdr = bytes(TYPES.ros1_to_cdr(data, kind)) if kind else b""
            yield Message(f"/{link.topic.lstrip('/')}", kind or link.msgtype, stamp_ns, cdr)
