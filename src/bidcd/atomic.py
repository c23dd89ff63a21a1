"""Writes that happen whole or not at all."""

import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from bidcd.errors import BidcdError

PARTIAL = ".partial-"  # starts the name of every scratch folder and lock file
REPLACED = ".replaced"  # ends the name of a folder that waits in a scratch folder while it is replaced
EXCHANGED = ".exchanged"  # ends the name of a link beside it, to where it goes once it has been replaced
HELD_LOCK_SIZE = 1  # a scratch folder's lock is empty until its owner holds it
SETUP_TIME_S = 60  # far longer than a living process takes to make or to remove a scratch folder's lock


class _HeldLocks(threading.local):
    """The lock files that the calling thread holds."""

    def __init__(self) -> None:
        self.files: list[IO[str]] = []


_held = _HeldLocks()


def sync(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_durably(source: Path, target: Path) -> None:
    """Rename a file, so that both its content and its new name survive a power cut."""
    sync(source)
    source.replace(target)
    sync(target.parent)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that readers, and a crash, find either all of the old content or all of the new."""
    with scratch_beside(path) as scratch:
        (scratch / path.name).write_bytes(content)
        move_durably(scratch / path.name, path)


@contextmanager
def locked(folder: Path, purpose: str, *, wait: bool = True) -> Iterator[None]:
    """Hold the lock of that purpose in `folder`, and clear away what killed processes left there.

    If another thread or process holds it, this waits, or without `wait` raises BidcdError. Its holder may nest it.
    """
    path = folder / f"{PARTIAL}{purpose}.lock"
    if any(_is_still_at(lock, path) for lock in _held.files):
        yield
        return
    while True:
        with path.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BidcdError(f"{folder} is in use for {purpose}. Wait, or choose another folder.") from None
            if not _is_still_at(lock, path):  # the last holder removed the file, or replaced the whole folder
                continue
            _held.files.append(lock)
            try:
                clear_abandoned(folder)
                yield
            finally:
                _held.files.remove(lock)
                _remove_lock(lock, path)
            return


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Make a hidden temporary folder on the file system of `path`, so that a rename from it is atomic.

    It also clears away the scratch folders that killed processes left there.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(path.parent)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=path.parent) as name, Path(name, "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.truncate(lock.name, HELD_LOCK_SIZE)
        work = Path(name, "work")
        work.mkdir()
        try:
            yield work
        finally:
            _put_back_replaced(work, path.parent)
            shutil.rmtree(work, ignore_errors=True)  # before its lock goes, since this may be killed too


def replace_folder(target: Path, new: Path, scratch: Path) -> None:
    """Rename `new` to `target`. The old folder waits in `scratch`, and is put back if the new one never arrives."""
    if target.exists():
        target.rename(scratch / f"{target.name}{REPLACED}")
    new.rename(target)


def exchange_folders(first: Path, second: Path, scratch: Path) -> None:
    """Swap two folders, by way of a scratch folder beside the first. Neither is lost if this is killed."""
    (scratch / f"{first.name}{EXCHANGED}").symlink_to(os.path.relpath(second.resolve(), first.parent.resolve()))
    replace_folder(first, second, scratch)
    _put_back_replaced(scratch, first.parent)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Give a folder to fill, which becomes `target` only if the block succeeds."""
    with scratch_beside(target) as scratch:
        require_free(target)
        staged = scratch / target.name
        staged.mkdir()
        yield staged
        require_free(target)  # another run may have finished first
        staged.rename(target)


def require_free(target: Path) -> None:
    """Raise unless `target` is absent or an empty folder."""
    is_empty_folder = target.is_dir() and not any(target.iterdir())
    if target.exists() and not is_empty_folder:
        raise BidcdError(f"{target} already exists. Choose another output folder, or remove it.")


def clear_abandoned(folder: Path) -> None:
    """Remove the scratch folders and locks of killed processes, and put back what they were about to replace."""
    for path in folder.glob(f"{PARTIAL}*"):
        with suppress(BlockingIOError, FileNotFoundError, PermissionError):  # in use, gone, or another user's
            if path.is_dir():
                _clear_scratch(path)
            elif path.suffix == ".lock":
                with path.open("r+") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove_lock(lock, path)


def _clear_scratch(scratch: Path) -> None:
    """Remove a scratch folder whose owner is gone. Raises BlockingIOError if the owner still holds its lock."""
    work, lock_file = scratch / "work", scratch / "lock"
    was_locked = lock_file.exists() and (work.exists() or lock_file.stat().st_size == HELD_LOCK_SIZE)
    if was_locked:
        with lock_file.open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _put_back_replaced(work, scratch.parent)
    elif time.time() - scratch.stat().st_mtime < SETUP_TIME_S:
        return  # its owner may be about to lock it
    shutil.rmtree(scratch, ignore_errors=True)


def _put_back_replaced(work: Path, folder: Path) -> None:
    """Return each folder that waits in `work` to its place, or to the one that it was being exchanged with."""
    for replaced in work.glob(f"*{REPLACED}"):
        home = folder / replaced.stem
        link = replaced.with_suffix(EXCHANGED)
        if home.exists() and link.is_symlink():
            home = folder / link.readlink()
        if not home.exists():
            home.parent.mkdir(exist_ok=True)
            replaced.rename(home)


def _is_still_at(lock: IO[str], path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(lock.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _remove_lock(lock: IO[str], path: Path) -> None:
    if _is_still_at(lock, path):
        path.unlink()
