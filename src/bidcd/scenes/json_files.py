"""Reading the JSON files of scenes, imported folders and presets."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.user_files import require_size

MAX_JSON_MB = 200


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    require_size(path, MAX_JSON_MB, "a JSON file")
    try:
        values = json.loads(path.read_bytes(), object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise BidcdError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise BidcdError(f"{path} must hold a JSON object, not a {type(values).__name__}.")
    return values


def numbers_under(values: Mapping[str, Any], key: str, count: int) -> Array:
    """Read a key's numbers as a flat array, however they are nested. Raises a ValueError unless `count` are there."""
    try:
        numbers = np.array(values[key], float).reshape(count)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{key} must be a list of {count} numbers") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"{key} is not finite")
    return numbers


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object. Of two values for one key, as a pasted entry leaves them, JSON would silently take the last."""
    values = dict(pairs)
    if len(values) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        for key, value in pairs:
            if counts[key] > 1 and value != values[key]:
                raise ValueError(f"the key {key!r} stands twice, with different values. Remove one.")
    return values
