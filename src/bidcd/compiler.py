"""numba, set up so that it starts on any install. No other module imports it."""

import os
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Make a module look as if it were not installed."""
    present = sys.modules.get(module)
    sys.modules[module] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[module]
        if present:
            sys.modules[module] = present


# numba imports coverage if there is one, and fails on any before 7.6.1. ROS on Ubuntu 24.04 brings 7.4.4.
with _hidden("coverage"):
    import numba


def compiled(function: Callable[..., Any]) -> Any:
    """Wrap a function so that it is compiled on first use, and cached wherever that can be done."""
    dispatcher = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # neither the install nor the home folder can be written to
        with suppress(OSError, RuntimeError):
            vars(numba.config)["CACHE_DIR"] = str(_private_temporary_folder())
            dispatcher.enable_caching()
    return dispatcher


def check_compiler() -> str | None:
    """Compile and run a small function, or raise. Returns the folder that it is cached in, if there is one."""
    square = compiled(_square)
    if square(3) != _square(3):
        raise RuntimeError("compiled code gives a wrong result")
    folder: str | None = square.stats.cache_path
    return folder


def _square(number: int) -> int:
    return number * number


def _private_temporary_folder() -> Path:
    """Make a cache folder that only this user can write to, since what is cached there is executed."""
    folder = Path(tempfile.gettempdir(), f"bidcd-kernels-{os.getuid()}")
    folder.mkdir(mode=stat.S_IRWXU, exist_ok=True)
    status = folder.lstat()
    is_open_to_others = status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    if status.st_uid != os.getuid() or is_open_to_others:
        raise PermissionError(f"{folder} is open to other users.")
    return folder
