from collections.abc import Iterator
from contextlib import contextmanager

from bidcd.errors import BidcdError
from bidcd.installing import describe_import_error


@contextmanager
def needs_torch() -> Iterator[None]:
    """Around imports of what only the `train` extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BidcdError(describe_import_error(error)) from None
