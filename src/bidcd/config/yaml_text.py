"""Reading YAML that a person typed."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import Reader, ReaderError

from bidcd.errors import BidcdError
from bidcd.user_files import require_size

MAX_YAML_MB = 0.25  # over a hundred times a cell file, and a few seconds of parsing
MAX_VALUES = 100_000  # with every alias written out. A few lines of aliases to aliases can stand for billions
MAX_REASON_LENGTH = 400  # characters of the parser's message, which may quote whole values

MERGE_KEY = "<<"
INDENT_OR_TAB = re.compile(r"(?P<indent>^[ \t]*[^\s#])|\t", re.MULTILINE)
INDENTING = "Indent with plain spaces, never tabs, and put one after each colon."
# What pasting leaves in a file. The parser's own message names neither, and often points at another line.
PASTED = {"```": "a Markdown code fence", "\N{NO-BREAK SPACE}": "a no-break space"}
# What a word processor makes of quotes and of a minus sign.
CURLY_QUOTES = "“”„\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
CURLY_QUOTED = re.compile(f"[{CURLY_QUOTES}](.*)[{CURLY_QUOTES}]")
DASH_BEFORE_NUMBER = re.compile(r"^[−–](?=[\d.])")
INVISIBLE = "\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}"


def read_yaml_file(path: Path) -> Any:
    """Parse a YAML file as `read_yaml` does, unless it is too large to be one that a person wrote."""
    require_size(path, MAX_YAML_MB, "a YAML file")
    return read_yaml(path.read_bytes(), path)


def read_yaml(content: bytes | str, source: object) -> Any:
    """Parse YAML with every scalar left as text, so that `no` or `0123` is never reinterpreted."""
    yaml = YAML(typ="base")
    try:
        text = content if isinstance(content, str) else content.decode(str(Reader(content).encoding))
        root = yaml.compose(without_inner_tabs(text))
        if root is None:
            return None
        _require_few_values(root, source)
        return _as_meant(yaml.constructor.construct_document(root))
    except RecursionError:
        raise BidcdError(f"{source} is not valid YAML: it is nested too deeply.") from None
    # The parser has no error of its own for a mapping as a key, a bad escape or an unknown %YAML version.
    except (YAMLError, TypeError, ValueError, OverflowError, AssertionError) as error:
        raise BidcdError(f"{source} is not valid YAML: {_explanation(error)}") from None


def without_inner_tabs(text: str) -> str:
    """Put a space for each tab that does not indent a key or a value. YAML allows those, but the parser does not."""
    return INDENT_OR_TAB.sub(lambda match: match["indent"] or " ", text)


def _require_few_values(root: Node, source: object) -> None:
    pending = [root]
    count = 0
    while pending:
        node = pending.pop()
        if isinstance(node, MappingNode):
            pending.extend(chain.from_iterable(node.value))
        elif isinstance(node, SequenceNode):
            pending.extend(node.value)
        count += 1
        if count + len(pending) > MAX_VALUES:
            raise BidcdError(f"{source} is past the limit of {MAX_VALUES:,} values, with its aliases written out.")


def _as_meant(node: Any) -> Any:
    """Apply merge keys, which a parser that keeps text does not, and undo what a word processor does to values."""
    if isinstance(node, str):
        return _plain_text(node)
    if isinstance(node, list):
        return [_as_meant(item) for item in node]
    if isinstance(node, dict):
        return _merged({key: _as_meant(value) for key, value in node.items()})
    return node


def _plain_text(text: str) -> str:
    text = text.strip(INVISIBLE)
    if quoted := CURLY_QUOTED.fullmatch(text):
        text = quoted[1]
    return DASH_BEFORE_NUMBER.sub("-", text)


def _merged(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """Put in the keys of `<<: *a` or `<<: [*a, *b]`. A mapping's own keys win, and then those of the first alias."""
    given = mapping.get(MERGE_KEY)
    bases: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(base, dict) for base in bases):
        return mapping
    inherited: dict[Any, Any] = {}
    for base in bases:
        inherited |= {key: value for key, value in base.items() if key not in inherited}
    return inherited | {key: value for key, value in mapping.items() if key != MERGE_KEY}


def _explanation(error: Exception) -> str:
    """Say why a file does not parse, and what to do about it."""
    if isinstance(error, DuplicateKeyError):  # its own text quotes both values whole
        mark = error.problem_mark
        line = mark.buffer[mark.pointer :].splitlines()[0] if mark.buffer else ""
        return f"line {mark.line + 1} has a duplicate key, {line.partition(':')[0]!r}. Keep only one."
    reason = " ".join(str(error).split())[:MAX_REASON_LENGTH]
    return f"{reason}. {_remedy(error)}"


def _remedy(error: Exception) -> str:
    if isinstance(error, ReaderError | UnicodeError):
        return "Save it as plain UTF-8 text."
    text = error.problem_mark.buffer if isinstance(error, MarkedYAMLError) and error.problem_mark else ""
    for number, line in enumerate(text.splitlines(), start=1):
        for pasted, name in PASTED.items():
            if pasted in line.partition("#")[0]:
                return f"Line {number} has {name}, as pasted text often has; remove it."
    return INDENTING
