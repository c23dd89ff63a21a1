"""The messages in a bag's files."""

import shutil
import tempfile
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zstandard
from rosbags.rosbag2 import Reader
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from bidcd.bags.encoding import Message
from bidcd.errors import BidcdError

METADATA_FILE = "metadata.yaml"
METADATA_KEY = "rosbag2_bagfile_information"
STORAGE_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


def read_metadata(folder: Path) -> dict[str, Any]:
    """Empty if the bag has none."""
    path = folder / METADATA_FILE
    if not path.is_file():
        return {}
    try:
        return dict(YAML(typ="safe").load(path.read_bytes())[METADATA_KEY])
    except (YAMLError, KeyError, TypeError, ValueError):
        raise BidcdError(f"{path} is damaged. Move it away to read the bag's files without it.") from None


def storage_files(path: Path) -> list[Path]:
    """A bag's data files, in any order; none if `path` is no bag."""
    candidates = sorted(path.iterdir()) if path.is_dir() else [path]
    return [
        file
        for file in candidates
        if file.name.endswith(STORAGE_SUFFIXES) and not file.name.startswith(".") and file.is_file()
    ]


class Storage:
    """Reads each file by itself: given the folder, rosbags silently skips topics whose QoS differs between
    metadata.yaml and the file."""

    def __init__(self, path: Path) -> None:
        self.metadata = read_metadata(path if path.is_dir() else path.parent)
        self.files = sorted(storage_files(path), key=lambda file: (len(file.name), file.name))
        listed = {Path(name).name for name in self.metadata.get("relative_file_paths", [])}
        if path.is_dir() and (missing := listed - {file.name for file in self.files}):
            raise BidcdError(f"{path} lacks {', '.join(sorted(missing))}, which its {METADATA_FILE} lists.")

    def topics(self) -> dict[str, str]:
        """The type of each topic that has messages."""
        types: dict[str, str] = {}
        for file in self.files:
            with _opened(file) as reader:
                types |= {link.topic: link.msgtype for link in reader.connections if link.msgcount}
        return types

    def messages(self, topics: Container[str]) -> Iterator[Message]:
        by_message = str(self.metadata.get("compression_mode")).lower() == "message"
        for file in self.files:
            with _opened(file) as reader:
                links = [link for link in reader.connections if link.topic in topics]
                for link, stamp_ns, data in reader.messages(links) if links else ():
                    cdr = zstandard.decompress(data) if by_message else data
                    yield Message(link.topic, link.msgtype, stamp_ns, cdr)


@contextmanager
def _opened(file: Path) -> Iterator[Reader]:
    try:
        with ExitStack() as stack:
            plain = file
            if file.suffix == ".zstd":
                plain = Path(stack.enter_context(tempfile.TemporaryDirectory())) / file.stem
                with zstandard.open(file, "rb") as source, plain.open("wb") as target:
                    shutil.copyfileobj(source, target)
            yield stack.enter_context(Reader(plain))
    except OSError:
        raise
    except Exception as error:  # each storage and compression library has errors of its own
        raise BidcdError(f"{file} is damaged or cut off: {error}") from None
