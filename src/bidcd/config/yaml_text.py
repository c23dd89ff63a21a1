"""Reading YAML that a person typed."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from bidcd.errors import BidcdError

INDENTING = "Indent with plain spaces, never tabs, and put one after each colon."
# What pasting leaves in a file. The parser's own message names neither, and often points at another line.
PASTED = {"```": "a Markdown code fence", "\N{NO-BREAK SPACE}": "a no-break space"}


def read_yaml(content: bytes | str, source: object) -> Any:
    """Parse YAML with every scalar left as text, so that `no` or `0123` is never reinterpreted."""
    try:
        return YAML(typ="base").load(content)
    except (YAMLError, RecursionError, TypeError) as error:  # the last for a mapping that is used as a key
        raise BidcdError(f"{source} is not valid YAML: {' '.join(str(error).split())}. {_remedy(error)}") from None


def _remedy(error: Exception) -> str:
    """Say what to do about a file that does not parse."""
    text = error.problem_mark.buffer if isinstance(error, MarkedYAMLError) and error.problem_mark else ""
    for number, line in enumerate(text.splitlines(), start=1):
        for pasted, name in PASTED.items():
            if pasted in line.partition("#")[0]:
                return f"Line {number} has {name}, as pasted text often has; remove it."
    return INDENTING
