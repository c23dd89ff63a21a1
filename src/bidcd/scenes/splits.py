"""Train, validation and test splits, by scene: views of one scene are too alike to be split apart."""

import hashlib
from typing import Literal, TypeAlias

Split: TypeAlias = Literal["train", "validation", "test"]


def split_of(scene_name: str) -> Split:
    """80%, 10% and 10%. It follows from the name alone, so adding scenes never moves one."""
    tenth = int.from_bytes(hashlib.sha256(scene_name.encode(errors="surrogateescape")).digest()) % 10
    return "test" if tenth == 0 else "validation" if tenth == 1 else "train"
