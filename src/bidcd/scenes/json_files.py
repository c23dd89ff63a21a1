"""Reading the JSON files of scenes, imported folders and presets."""

import json
from pathlib import Path
from typing import Any

from bidcd.errors import BidcdError


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object."""
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BidcdError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise BidcdError(f"{path} must hold a JSON object, not a {type(values).__name__}.")
    return values
