"""A bag's files, and their messages."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, StrictInt
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from bidcd.bags.containers import STORAGE_SUFFIXES, read_file
from bidcd.errors import BidcdError
from bidcd.messages.encoding import Message
from bidcd.user_files import files_ending_in, is_clutter, require_size

METADATA_FILE = "metadata.yaml"
METADATA_KEY = "rosbag2_bagfile_information"
MAX_METADATA_MB = 10
MAX_PART_DIGITS = 5  # RealSense Viewer ends each name in a time of day, which has six

log = logging.getLogger(__name__)


class _MetadataFields(BaseModel):
    """What is read of metadata.yaml."""

    relative_file_paths: list[str] = []
    message_count: StrictInt = 0
    custom_data: dict[str, Any] | None = None


def read_metadata(folder: Path) -> dict[str, Any]:
    """Read a bag's metadata.yaml. The result is empty if that is missing, or empty as a power cut may leave it."""
    path = folder / METADATA_FILE
    if not path.is_file() or not path.stat().st_size:
        return {}
    require_size(path, MAX_METADATA_MB, f"a bag's {METADATA_FILE}")
    try:
        metadata = dict(YAML(typ="safe").load(path.read_bytes())[METADATA_KEY])
        _MetadataFields.model_validate(metadata)
        return metadata
    except (YAMLError, KeyError, TypeError, ValueError, RecursionError):
        raise BidcdError(f"{path} is damaged. Move it away to read the bag's files without it.") from None


def storage_files(path: Path) -> list[Path]:
    """List a bag's data files, in order. There are none if `path` is no bag."""
    if not path.is_dir():
        is_data_file = path.name.lower().endswith(STORAGE_SUFFIXES) and not is_clutter(path.name)
        return [path] if is_data_file and path.is_file() else []
    files = set(files_ending_in(path, STORAGE_SUFFIXES))
    # `ros2 bag play` leaves the unpacked file beside a packed one.
    kept = [file for file in files if file.is_file() and file.with_suffix("") not in files]
    return sorted(kept, key=lambda file: (len(file.name), file.name))  # so that part 10 follows part 9


def is_bag(path: Path) -> bool:
    """Say whether a path is one bag, as against a folder of bags or something else."""
    files = storage_files(path) if path.exists() else []
    if not files or path.is_file() or (path / METADATA_FILE).exists():
        return bool(files)
    return _are_parts_of_one_bag(files)


def _are_parts_of_one_bag(files: Sequence[Path]) -> bool:
    """Say whether these are the files of a split rosbag2, whose names differ only in their last number."""
    prefixes = set()
    for file in files:
        stem = _unpacked_name(file).rpartition(".")[0]
        prefix, _, part = stem.rpartition("_")
        if not (prefix and part.isdecimal() and len(part) <= MAX_PART_DIGITS):
            return False
        prefixes.add(prefix)
    is_ros1 = files[0].suffix.lower() == ".bag"
    return len(prefixes) == 1 and not is_ros1


def _unpacked_name(file: Path) -> str:
    return file.name.removesuffix(".zstd")


class Storage:
    """A bag's files. Each is read by itself, and metadata.yaml is trusted only to say what should have been there."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, storage_files(path)
        self.metadata = read_metadata(path if path.is_dir() else path.parent)
        self._listed_names = {_unpacked_name(Path(name)) for name in self.metadata.get("relative_file_paths", [])}
        self._warned: set[str] = set()
        missing = self._listed_names - {_unpacked_name(file) for file in self.files}
        if path.is_dir() and missing:
            raise BidcdError(f"{path} lacks {', '.join(sorted(missing))}, which its {METADATA_FILE} lists.")

    def messages(self) -> Iterator[Message]:
        """Read all messages, in the order in which they are stored."""
        count = 0
        for file in self.files:
            for message in self._messages_in(file):
                count += 1
                yield message
        if self.path.is_dir() and count < (listed := self.metadata.get("message_count", 0)):
            self.warn(f"{self.path} gave {count} messages, but its {METADATA_FILE} lists {listed}.")

    def _messages_in(self, file: Path) -> Iterator[Message]:
        count = 0
        try:
            for message in read_file(file):
                count += 1
                yield message
        except OSError:
            raise
        except Exception as error:  # each storage and compression library has errors of its own
            cause = str(error).rstrip(".") or "it ends too early"
            if _unpacked_name(file) in self._listed_names:  # so it was once whole
                raise BidcdError(
                    f"{file} is damaged: {cause}. Move {METADATA_FILE} away to read as much as is left."
                ) from None
            if not count and len(self.files) == 1:
                raise BidcdError(f"{file} is damaged, or cut off before its first message: {cause}.") from None
            self.warn(f"{file} is cut off ({cause}). Its first {count} messages were recovered; the rest is lost.")

    def warn(self, text: str) -> None:
        """Log a warning once, however often the bag is read."""
        if text not in self._warned:
            self._warned.add(text)
            log.warning("%s", text)
