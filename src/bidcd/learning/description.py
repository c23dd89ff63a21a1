"""What a model file says about itself, alike in safetensors and ONNX."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from bidcd.errors import BidcdError

Description: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
METADATA_KEY = "bidcd"


def describe(description: Description) -> str:
    return json.dumps(description | {"version": FORMAT_VERSION})


def read_description(metadata: Mapping[str, str], path: Path) -> Description:
    if METADATA_KEY not in metadata:
        raise BidcdError(f"{path} was not written by bidcd train or bidcd export.")
    description: Description = json.loads(metadata[METADATA_KEY])
    if description["version"] > FORMAT_VERSION:
        raise BidcdError(f"{path} has format version {description['version']}. Upgrade bidcd to use it.")
    return description


def require_architecture(description: Description, architectures: Collection[str], path: Path) -> None:
    if (found := description["architecture"]) not in architectures:
        raise BidcdError(f"{path} holds a {found} model, and this needs {' or '.join(architectures)}.")
