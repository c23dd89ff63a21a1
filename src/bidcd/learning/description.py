"""What a model file says about itself, alike in safetensors and ONNX."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from bidcd.errors import BidcdError

Description: TypeAlias = dict[str, Any]

FORMAT_VERSION = 2
RENAMED_AFTER_VERSION_1 = {"nlspn-fast": "nlspn-fast-1", "nlspn": "nlspn-paper"}
METADATA_KEY = "bidcd"


def describe(description: Description) -> str:
    """Write a description as the JSON that a model file stores under `METADATA_KEY`."""
    return json.dumps(description | {"version": FORMAT_VERSION})


def read_description(metadata: Mapping[str, str], path: Path) -> Description:
    if METADATA_KEY not in metadata:
        raise BidcdError(f"{path} was not written by bidcd train or bidcd export.")
    description: Description = json.loads(metadata[METADATA_KEY])
    if description["version"] > FORMAT_VERSION:
        raise BidcdError(f"{path} has format version {description['version']}. Upgrade bidcd to use it.")
    return with_present_name(description) if description["version"] == 1 else description


def with_present_name(description: Description) -> Description:
    """Migrate from version 1, in which two names meant other networks."""
    architecture = description["architecture"]
    return description | {"architecture": RENAMED_AFTER_VERSION_1.get(architecture, architecture)}


def require_architecture(description: Description, architectures: Collection[str], path: Path) -> None:
    if (found := description["architecture"]) not in architectures:
        raise BidcdError(f"{path} holds a {found} model, and this needs {' or '.join(architectures)}.")
