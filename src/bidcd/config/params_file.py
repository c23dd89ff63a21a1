"""Reading a ROS 2 params file, for a launch file that must know the values before it starts its nodes."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from bidcd.config.yaml_text import read_yaml_file
from bidcd.errors import BidcdError

PARAMETERS_KEY = "ros__parameters"
# `ros2 param dump` writes these for every node.
ROS_OWN_PARAMETERS = ("qos_overrides", "start_type_description_service")
WILDCARDS = {"**": r"(/\w+)*", "*": r"/\w+"}


def read_params_file(path: Path, nodes: Collection[str]) -> dict[str, Any]:
    """Read what the file gives any of these nodes, which are full names. Values stay text.

    A section may name a node with or without its namespace, and with ROS's wildcards.
    """
    values: dict[str, Any] = {}
    sections = dict(_sections(read_yaml_file(path.expanduser()), ""))
    ours = {name: section for name, section in sections.items() if any(_names(name, node) for node in nodes)}
    if not ours:
        raise BidcdError(f"{path} has no {PARAMETERS_KEY} for {', '.join(nodes)}. Put them under `/**:`.")
    # As in ROS, a node's own section wins over a wildcard's.
    for has_wildcard in (True, False):
        alike = [section for name, section in ours.items() if ("*" in name) == has_wildcard]
        values |= _merged(alike, path)
    return {key: value for key, value in values.items() if not key.startswith(ROS_OWN_PARAMETERS)}


def _sections(tree: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Find each block of parameters, and the node name that the keys above it spell."""
    if not isinstance(tree, dict):
        return
    for key, branch in tree.items():
        if key == PARAMETERS_KEY and isinstance(branch, dict):
            yield name, branch
        else:
            yield from _sections(branch, f"{name}/{str(key).strip('/')}")


def _names(section: str, node: str) -> bool:
    """Whether a section's name is the node's, or the end of it."""
    tokens = section.split("/")[1:]
    pattern = "".join(WILDCARDS.get(token, f"/{re.escape(token)}") for token in tokens)
    return bool(tokens and re.search(f"{pattern}$", node))


def _merged(sections: list[dict[str, Any]], path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for section in sections:
        for key, value in section.items():
            if values.setdefault(key, value) != value:
                raise BidcdError(f"{path} sets {key} to both {values[key]} and {value}. The nodes must agree on it.")
    return values
