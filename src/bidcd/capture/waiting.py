import time
from collections.abc import Callable
from typing import TypeVar

from bidcd.capture.arm import StoppedError
from bidcd.errors import BidcdError

Result = TypeVar("Result")

POLL = 0.02


class NotReadyError(BidcdError):
    """Something has not happened yet. The message is what to tell the user if it never does."""


def patiently(attempt: Callable[[], Result], timeout: float, called_off: Callable[[], bool] = lambda: False) -> Result:
    """Try until the attempt no longer raises NotReadyError, or the time is up."""
    deadline = time.monotonic() + timeout
    while not called_off():
        try:
            return attempt()
        except NotReadyError:
            if time.monotonic() > deadline:
                raise
        time.sleep(POLL)
    raise StoppedError
