from collections.abc import Iterator
from contextlib import contextmanager

from bidcd.errors import BidcdError


@contextmanager
def needs_torch() -> Iterator[None]:
    """Around imports of what only the `train` extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BidcdError(f"This needs {error.name}, which comes with: pip install 'bidcd[train]'") from None
