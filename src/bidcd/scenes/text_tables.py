"""Text files with one record a line, as people type and export them."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path

from bidcd.errors import BidcdError

SEPARATORS = re.compile(r"[\s,;]+")
MAX_NUMBER = 10**20  # a stamp in nanoseconds is less


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    fields: list[str]

    def error(self, fault: str) -> BidcdError:
        return BidcdError(f"{self.path}, line {self.line}: {fault}.")

    def numbers(self, count: int, meaning: str) -> list[Decimal]:
        """Read exactly so many numbers. They are decimals, since a float would round a stamp."""
        self.require(count, meaning)
        return [self.number(column) for column in range(count)]

    def require(self, count: int, meaning: str) -> None:
        if len(self.fields) != count:
            raise self.error(f"it has {len(self.fields)} values, and needs {count}, with decimal points: {meaning}")

    def number(self, column: int) -> Decimal:
        if (value := parse_number(self.fields[column])) is None:
            raise self.error(f"'{self.fields[column]}' is not a finite number")
        return value


@dataclass(frozen=True)
class Table:
    headings: list[list[str]]  # the words of each line above the first row, in lower case
    rows: list[Row]


def read_table(path: Path) -> Table:
    """Read values that are separated by spaces, tabs, commas or semicolons. Rows start at the first line of numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise BidcdError(f"{path} is not UTF-8 text. Save it as that.") from None
    table = Table([], [])
    for number, line in enumerate(text.splitlines(), start=1):
        fields = _fields(line.partition("#")[0])
        if fields and (table.rows or _is_row(fields)):
            table.rows.append(Row(path, number, fields))
        elif not table.rows:
            table.headings.append(_fields(line.replace("#", " ").lower()))
    if not table.rows:
        raise BidcdError(f"{path} has no line that starts with a number.")
    return table


def parse_number(text: str) -> Decimal | None:
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and value.copy_abs() < MAX_NUMBER else None


def _is_row(fields: list[str]) -> bool:
    """A first row with a faulty stamp must not pass for a heading."""
    are_numbers = [parse_number(field) is not None for field in fields]
    return are_numbers[0] or 2 * sum(are_numbers) > len(fields)


def _fields(line: str) -> list[str]:
    return [field for field in SEPARATORS.split(line.replace('"', " ")) if field]
