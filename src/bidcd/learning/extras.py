"""What an install without PyTorch says when it is asked to train."""

from collections.abc import Iterator
from contextlib import contextmanager

from bidcd.errors import BidcdError
from bidcd.installing import describe_import_error


@contextmanager
def needs_torch() -> Iterator[None]:
    """Turn a failed import of what the `train` extra installs into an error that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BidcdError(describe_import_error(error)) from None
