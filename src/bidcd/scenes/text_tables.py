"""Text files with one record a line, as people type them and as spreadsheets export them."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path

from bidcd.errors import BidcdError
from bidcd.user_files import require_size

MAX_TABLE_MB = 50
MAX_NUMBER = 10**20  # a stamp in nanoseconds is less
MAX_QUOTED_LENGTH = 40  # characters of a faulty value that an error shows

SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
# Quotes around values say nothing, and a word processor's minus sign is a minus sign.
PLAIN_CHARACTERS = str.maketrans(dict.fromkeys('"“”', " ") | {"−": "-"})
OUTER_BRACKETS = re.compile(r"^\s*\[+|\]+,?\s*$")  # of a matrix that Python printed

# These two match whole values, between spaces or semicolons.
NUMBER_WITH_COMMA = re.compile(r"(?<![^\s;])([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)(?![^\s;])")
NUMBER_WITH_POINT = re.compile(r"(?<![^\s;,])[-+]?\d*\.\d+(?:[eE][-+]?\d+)?(?![^\s;,])")

# What a spreadsheet shows in place of a value, in any language: #REF!, #DIV/0!, #NAME?, #N/A, or only hashes.
ERROR_CODE = r"#(?:[¡¿]?[^\W\da-z][^\sa-z,;]*[!?]|N/[ABD]|NV)"
HASHES_BEFORE_NUMBERS = r"#{4,}(?:[\s,;]+[-+.\d#]+){3}"
NO_WORD_NEXT = r"[\s,;]*(?:$|[-+.\d#]|\S+\.\w)"  # but a number or a file's name. "#NOTE! Read this" is a comment
# A # begins no comment inside a value, as in shot#1.png or Visual C's 1.#QNAN.
COMMENT = re.compile(rf"(?<![^\s,;])(?!{ERROR_CODE}{NO_WORD_NEXT}|{HASHES_BEFORE_NUMBERS})#.*")


@dataclass(frozen=True, slots=True)
class TextRow:
    """One line of values. An empty cell is an empty field."""

    path: Path
    line: int
    fields: list[str]

    def error(self, fault: str) -> BidcdError:
        return BidcdError(f"{self.path}, line {self.line}: {fault}.")

    @property
    def width(self) -> int:
        """The number of fields, without the empty ones at the end."""
        return max(column for column, field in enumerate(self.fields) if field) + 1

    def numbers(self, count: int, meaning: str) -> list[Decimal]:
        """Read exactly so many numbers. They are decimals, since a float would round a stamp."""
        self.require(count, meaning)
        return [self.number(column) for column in range(count)]

    def require(self, count: int, meaning: str) -> None:
        """Raise unless the row has so many fields, apart from further empty ones. `meaning` says what they are."""
        if len(self.fields) < count or any(self.fields[count:]):
            raise self.error(f"it has {self.width} values, and needs {count}, with decimal points: {meaning}")

    def number(self, column: int) -> Decimal:
        field = self.fields[column]
        if not field:
            raise self.error(f"value {column + 1} is missing")
        value = parse_number(field)
        if value is None:
            raise self.error(f"{field[:MAX_QUOTED_LENGTH]!r} is not a finite number")
        return value


@dataclass(frozen=True)
class TextTable:
    headings: list[str]  # the lines above the first row, comments included, in lower case
    rows: list[TextRow]


def read_table(path: Path) -> TextTable:
    """Read values that are separated by spaces, tabs, commas or semicolons. Rows start at the first line of numbers."""
    require_size(path, MAX_TABLE_MB, "a text file")
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")  # a title may be in any encoding
    headings: dict[str, None] = {}  # a set, in order
    rows: list[TextRow] = []
    for number, line in enumerate(text.splitlines(), start=1):
        fields = _fields(line)
        if not rows and not _is_first_row(fields):
            headings[line.lower()] = None
        elif any(fields) and line.lower() not in headings:  # files that were joined repeat their heading
            rows.append(TextRow(path, number, fields))
    if not rows:
        raise BidcdError(f"{path} has no line that starts with a number. It must be plain UTF-8 text.")
    return _without_empty_first_columns(TextTable(list(headings), rows))


def parse_number(text: str) -> Decimal | None:
    """Parse a finite number. It is None if the text is anything else."""
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and value.copy_abs() < MAX_NUMBER else None


def _fields(line: str) -> list[str]:
    line = COMMENT.sub("", line.translate(PLAIN_CHARACTERS))
    line = OUTER_BRACKETS.sub("", line)
    # Beside a number with a decimal point, the comma of 1,234 would be a separator of values or of thousands.
    if "," in line and not NUMBER_WITH_POINT.search(line):
        line = NUMBER_WITH_COMMA.sub(r"\1.\2", line)
    return SEPARATOR.split(line.strip())


def _is_first_row(fields: list[str]) -> bool:
    """Tell the first row from a heading. A row with a faulty stamp must not pass for a heading."""
    are_values = [parse_number(field) is not None or _is_spreadsheet_error(field) for field in fields if field]
    return any(are_values[:1]) or 2 * sum(are_values) > len(are_values)


def _is_spreadsheet_error(field: str) -> bool:
    return field.startswith("#")  # any other field that starts so has gone as a comment


def _without_empty_first_columns(table: TextTable) -> TextTable:
    """Drop the columns that a table has before its first value, where it does not start at a sheet's left edge."""
    count = 0
    while not any(row.fields[count] for row in table.rows):
        count += 1
    if not count:
        return table
    headings = [re.sub(rf"^[,;]{{{count}}}", "", heading) for heading in table.headings]
    rows = [replace(row, fields=row.fields[count:]) for row in table.rows]
    return TextTable(headings, rows)
