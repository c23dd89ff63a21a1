"""Reading and listing the files that users give, within limits on their size."""

import os
from itertools import islice
from pathlib import Path

from bidcd.errors import BidcdError

MAX_FOLDER_ENTRIES = 200_000
# What operating systems, archivers and office programs leave among a user's files.
CLUTTER_PREFIXES = ".", "~$"
CLUTTER_NAMES = {"__MACOSX", "Thumbs.db", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information"}


def require_size(path: Path, max_mb: float, kind: str) -> None:
    """Refuse a file that is past a limit, without reading it. `kind` says what it was taken for, as "a YAML file"."""
    size_mb = path.stat().st_size / 1e6
    if size_mb > max_mb:
        raise BidcdError(
            f"{path} has {size_mb:,.2f} MB, and the limit for {kind} is {max_mb:g} MB. Is it the right file?"
        )


def list_folder(folder: Path) -> list[Path]:
    """List a folder's entries by name, without clutter. A path that is no folder has none."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = (entry.name for entry in entries if not is_clutter(entry.name))
        kept = list(islice(names, MAX_FOLDER_ENTRIES + 1))
    if len(kept) > MAX_FOLDER_ENTRIES:
        raise BidcdError(f"{folder} is past the limit of {MAX_FOLDER_ENTRIES:,} files in a folder. Split it up.")
    return [folder / name for name in sorted(kept)]


def files_ending_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """List a folder's entries whose names end in one of these lower-case suffixes, in any case.

    This has no limit, so that asking what a folder holds never fails. It passes over a million names in a second.
    """
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().endswith(suffixes)]
    return [folder / name for name in sorted(names) if not is_clutter(name)]


def is_clutter(name: str) -> bool:
    return name.startswith(CLUTTER_PREFIXES) or name in CLUTTER_NAMES


def expand_home(path: Path | str) -> Path:
    """Expand a leading ~. Unlike `Path.expanduser`, this does not fail on a name such as ~old, which is no user's."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
