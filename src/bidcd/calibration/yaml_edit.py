"""Changing values in YAML text in place. Loading and dumping it would move or drop some comments."""

import io
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode

from bidcd.config.yaml_text import without_inner_tabs

ALIAS = re.compile(r"\*[^\s,\]}]+")
LINE_END = re.compile(r"[\r\n]|\Z")


class _Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def edit_yaml(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """Change YAML text that says `old` so that it says `new`. Values are changed or added, and never removed."""
    root = YAML(typ="base").compose(without_inner_tabs(text))
    if root is None:  # the text is empty, or only comments
        edits = [_Edit(len(text), len(text), _block(new, column=0) + "\n")]
    else:
        edits = list(_edits(text, root, old, new))
    carriage_return = re.search(r"\r\n?", text)
    newline = carriage_return[0] if carriage_return else "\n"
    # From the end, so that positions hold; what is added at one place stays in order.
    edits.sort(key=lambda edit: edit.start)
    for edit in reversed(edits):
        text = text[: edit.start] + edit.replacement.replace("\n", newline) + text[edit.end :]
    return text


def _edits(text: str, node: Node, old: Any, new: Any) -> Iterator[_Edit]:
    if isinstance(node, ScalarNode):
        if old != new:
            yield _Edit(node.start_mark.index, node.end_mark.index, _flow(new))
    elif isinstance(node, MappingNode):
        yield from _mapping_edits(text, node, old, new)
    else:
        for child, before, after in zip(node.value, old, new, strict=True):
            yield from _edits(text, child, before, after)


def _mapping_edits(text: str, node: MappingNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
    for key, child in node.value:
        before, after = old.get(key.value), new.get(key.value)
        if before == after:
            continue
        if _is_alias(key, child) and (alias := ALIAS.search(text, key.end_mark.index)):
            yield _Edit(alias.start(), alias.end(), _flow(after))
        else:
            yield from _edits(text, child, before, after)
    if added := {key: value for key, value in new.items() if key not in old}:
        yield _addition(text, node, added)


def _addition(text: str, node: MappingNode, added: dict[str, Any]) -> _Edit:
    """Add keys to a mapping: at the start of one in braces, and at the end of a block."""
    if node.flow_style:
        after_brace = text.index("{", node.start_mark.index) + 1
        entries = _flow(added)[1:-1]  # without their own braces
        separator = ", " if node.value else ""
        return _Edit(after_brace, after_brace, entries + separator)
    line_end = next(LINE_END.finditer(text, _last_index(node))).start()
    first_key, _ = node.value[0]
    return _Edit(line_end, line_end, _block(added, first_key.start_mark.column))


def _is_alias(key: Node, value: Node) -> bool:
    """Say whether a value is an alias. One resolves to the node of its anchor, which lies before the key."""
    return bool(value.start_mark.index < key.end_mark.index)


def _last_index(node: Node) -> int:
    """Find a place on the node's last line. A block's own end lies past the comments that follow it."""
    if not isinstance(node, CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    if not isinstance(node, MappingNode):
        return _last_index(node.value[-1])
    key, value = node.value[-1]
    return _last_index(key if _is_alias(key, value) else value)


def _flow(value: Any) -> str:
    """Format a value on one line. Wrapping it in a mapping keeps a lone scalar from getting an end marker."""
    return _dump({"key": value}, flow_style=True).strip().removeprefix("{key: ").removesuffix("}")


def _block(values: dict[str, Any], column: int) -> str:
    """Format a mapping as a block that is indented to `column`, with a line break before each line."""
    has_collections = any(isinstance(value, dict | list) for value in values.values())
    flow_style = None if has_collections else False  # None puts only the innermost collections on one line
    indent = " " * column
    return "".join(f"\n{indent}{line}" for line in _dump(values, flow_style).splitlines())


def _dump(value: Any, flow_style: bool | None) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = flow_style
    yaml.width = sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
