"""Train, validation and test splits, by scene: views of one scene are too alike to be split apart."""

import hashlib
from typing import Literal, TypeAlias

Split: TypeAlias = Literal["train", "validation", "test"]

SPLIT_BY_TENTH: dict[int, Split] = {0: "test", 1: "validation"}


def split_of(scene_name: str) -> Split:
    """Put 80% of scenes in train, and 10% in each other split. Only the name counts, so adding scenes moves none."""
    digest = hashlib.sha256(scene_name.encode(errors="surrogateescape")).digest()
    return SPLIT_BY_TENTH.get(int.from_bytes(digest) % 10, "train")
