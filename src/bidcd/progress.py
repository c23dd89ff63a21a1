"""How long jobs report progress without knowing who is watching."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
        """Pass `items` through, counting them."""


def silent(items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
    return items
