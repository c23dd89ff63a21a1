"""Writes that happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bidcd.errors import BidcdError


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_durably(source: Path, target: Path) -> None:
    sync(source)
    source.replace(target)
    sync(target.parent)


def write_atomically(path: Path, content: bytes) -> None:
    with scratch_beside(path) as scratch:
        (scratch / path.name).write_bytes(content)
        move_durably(scratch / path.name, path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A hidden temporary folder on the file system of `path`, so that a rename from it is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        yield Path(scratch)


@contextmanager
def staged_folder(target: Path, *, replace: bool = False) -> Iterator[Path]:
    """A folder to fill, which becomes `target` only if the block succeeds."""
    if not replace and target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise BidcdError(f"{target} already exists. Choose another output folder, or remove it.")
    with scratch_beside(target) as scratch:
        staged = scratch / target.name
        staged.mkdir()
        yield staged
        if replace and target.exists():
            shutil.move(target, scratch / f"{target.name}.replaced")
        staged.rename(target)
