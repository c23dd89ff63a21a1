"""Changing values in YAML text in place. Loading and dumping it would move or drop some comments."""

import io
import re
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node, ScalarNode

Edit: TypeAlias = tuple[int, int, str]  # start, end and the text to put there

ALIAS = re.compile(r"\*[^\s,\]}]+")
LINE_END = re.compile(r"[\r\n]|\Z")


def edited(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """`old` is what the text says now. Values are changed or added, and never removed."""
    root = YAML(typ="base").compose(text)
    edits = [(len(text), len(text), _block(new, 0) + "\n")] if root is None else _edits(text, root, old, new)
    newline = match[0] if (match := re.search(r"\r\n?", text)) else "\n"
    # From the end, so that positions hold; what is added at one place stays in order.
    for start, end, replacement in sorted(edits, key=lambda edit: edit[0])[::-1]:
        text = text[:start] + replacement.replace("\n", newline) + text[end:]
    return text


def _edits(text: str, node: Node, old: Any, new: Any) -> Iterator[Edit]:
    if isinstance(node, ScalarNode):
        if old != new:
            yield node.start_mark.index, node.end_mark.index, _flow(new)
    elif isinstance(node, MappingNode):
        yield from _mapping_edits(text, node, old, new)
    else:
        for child, before, after in zip(node.value, old, new, strict=True):
            yield from _edits(text, child, before, after)


def _mapping_edits(text: str, node: MappingNode, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Edit]:
    for key, child in node.value:
        before, after = old.get(key.value), new.get(key.value)
        if before == after:
            continue
        if _is_alias(key, child) and (alias := ALIAS.search(text, key.end_mark.index)):
            yield *alias.span(), _flow(after)
        else:
            yield from _edits(text, child, before, after)
    if added := {key: value for key, value in new.items() if key not in old}:
        if node.flow_style:
            inside = text.index("{", node.start_mark.index) + 1
            yield inside, inside, _flow(added)[1:-1] + (", " if node.value else "")
        else:
            end = next(LINE_END.finditer(text, _last_index(node))).start()
            yield end, end, _block(added, node.value[0][0].start_mark.column)


def _is_alias(key: Node, value: Node) -> bool:
    """An alias resolves to the node of its anchor, further up."""
    return bool(value.start_mark.index < key.end_mark.index)


def _last_index(node: Node) -> int:
    """A place on the node's last line. A block's own end lies past the comments that follow it."""
    if not isinstance(node, CollectionNode) or node.flow_style:
        return int(node.end_mark.index)
    if not isinstance(node, MappingNode):
        return _last_index(node.value[-1])
    key, value = node.value[-1]
    return _last_index(key if _is_alias(key, value) else value)


def _flow(value: Any) -> str:
    return _dump({"key": value}, flow_style=True).strip().removeprefix("{key: ").removesuffix("}")


def _block(values: dict[str, Any], column: int) -> str:
    """Each line with the line break before it."""
    has_collections = any(isinstance(value, dict | list) for value in values.values())
    return "".join(f"\n{' ' * column}{line}" for line in _dump(values, None if has_collections else False).splitlines())


def _dump(value: Any, flow_style: bool | None) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = flow_style, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(value, text)
    return text.getvalue()
