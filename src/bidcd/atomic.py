"""Writes that happen whole or not at all."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bidcd.errors import BidcdError

PARTIAL = ".partial-"
REPLACED = ".replaced"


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
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as name, Path(name, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(name, "work").mkdir()
        yield Path(name, "work")


def clear_abandoned(folder: Path) -> None:
    """Remove the scratch folders of processes that were killed, and put back what they were about to replace."""
    for work in folder.glob(f"{PARTIAL}*/work"):
        with suppress(BlockingIOError, FileNotFoundError), work.with_name("lock").open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for replaced in work.glob(f"*{REPLACED}"):
                if not (folder / replaced.stem).exists():
                    replaced.rename(folder / replaced.stem)
            shutil.rmtree(work.parent, ignore_errors=True)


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
            shutil.move(target, scratch / f"{target.name}{REPLACED}")
        staged.rename(target)
