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

STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no serialised message starts like this
ROS1_CONVERTED_TYPES = (
    topics.IMAGE_TYPE,
    topics.COMPRESSED_TYPE,
    topics.INFO_TYPE,
    topics.TF_TYPE,
    topics.ROS1_EXTRINSICS_TYPE,
)
TF1_TYPE = "tf/msg/tfMessage"  # has the same fields as tf2's
SQLITE_PAGE_SIZE_OFFSET = 16  # in the file's header, where it takes two bytes
SQLITE_MAX_PAGE_SIZE = 65536  # which does not fit there, and is stored as 1
VFS_NAME = "bidcd"


def read_file(path: Path) -> Iterator[Message]:
    """Read a storage file of any kind. Messages come unpacked, and RealSense Viewer's as a ROS driver's."""
    readers = {".mcap": _read_mcap, ".db3": _read_sqlite, ".zstd": _read_zstd, ".bag": _read_ros1}
    for message in readers[path.suffix.lower()](path):
        is_packed = message.cdr.startswith(ZSTD_MAGIC)
        unpacked = replace(message, cdr=zstandard.decompress(message.cdr)) if is_packed else message
        if standard := viewer.translated(unpacked):
            yield standard


def _read_zstd(path: Path) -> Iterator[Message]:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch) / path.stem
        with zstandard.open(path, "rb") as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield from read_file(plain)


class _WholeReads:
    """A file that raises at a short read. mcap's reader would pass on half a message as if it were all of it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if len(data := self._file.read(size)) < size:
            raise EOFError("it ends too early")
        return data


def _read_mcap(path: Path) -> Iterator[Message]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        for record in StreamReader(cast(IO[bytes], _WholeReads(file)), validate_crcs=True).records:
            if isinstance(record, records.Schema):
                types[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, types.get(record.schema_id, "")
            elif isinstance(record, records.Message):
                topic, type_name = channels[record.channel_id]
                yield Message(topic, type_name, record.log_time, record.data)


class _WholePagesFile(apsw.VFSFile):
    """A database file that hides a torn last page. SQLite would fill it up with zeros, and pass those on as data."""

    def xFileSize(self) -> int:  # noqa: N802
        size = super().xFileSize()
        stored_page_size = int.from_bytes(self.xRead(2, SQLITE_PAGE_SIZE_OFFSET))
        page_size = stored_page_size if stored_page_size > 1 else SQLITE_MAX_PAGE_SIZE
        return size - size % page_size


class _WholePagesVfs(apsw.VFS):
    def xOpen(self, name: str | apsw.URIFilename | None, flags: list[int]) -> apsw.VFSFile:  # noqa: N802
        is_database = flags[0] & apsw.SQLITE_OPEN_MAIN_DB
        file_type = _WholePagesFile if is_database else apsw.VFSFile
        return file_type("", name, flags)


_WHOLE_PAGES_VFS = _WholePagesVfs(VFS_NAME, "")  # registered for as long as it lives


def _read_sqlite(path: Path) -> Iterator[Message]:
    # Immutable leaves the folder untouched, but would overlook what a crash left in the write-ahead log.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    database = apsw.Connection(f"{path.resolve().as_uri()}?{mode}", flags, VFS_NAME)
    try:
        database.execute("PRAGMA writable_schema = ON")  # lets SQLite open a file that is shorter than it claims
        topic_rows = database.execute("SELECT id, name, type FROM topics")
        channels = {topic_id: (topic, type_name) for topic_id, topic, type_name in topic_rows}
        message_rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for topic_id, stamp_ns, data in message_rows:
            topic, type_name = channels[topic_id]
            yield Message(topic, type_name, stamp_ns, data)
    finally:
        database.close()


def _read_ros1(path: Path) -> Iterator[Message]:
    """Read a ROS 1 bag. Only the types that we read are converted; the rest are left empty, to be counted."""
    with rosbag1.Reader(path) as reader:
        for connection, stamp_ns, data in reader.messages():
            if viewer.is_viewer_topic(connection.topic):
                yield from viewer.from_ros1(connection.topic, connection.msgtype, stamp_ns, data)
                continue
            type_name = topics.TF_TYPE if connection.msgtype == TF1_TYPE else connection.msgtype
            cdr = bytes(TYPES.ros1_to_cdr(data, type_name)) if type_name in ROS1_CONVERTED_TYPES else b""
            yield Message(f"/{connection.topic.lstrip('/')}", type_name, stamp_ns, cdr)
