"""What commands share: options and the progress bar."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bidcd.errors import BidcdError
from bidcd.progress import Item

if TYPE_CHECKING:
    from bidcd.config.cell import Cell
    from bidcd.workflows.batch import Outcome

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
CellFile = Annotated[Path | None, typer.Option("--config", metavar="CELL", help="A cell file.")]
DepthError = Annotated[
    float, typer.Option(min=0, max=3, help="Systematic depth error, as a multiple of a real camera's. 0 for none.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]


def load_cell(path: Path | None) -> "Cell | None":
    from bidcd.config.cell import Cell

    cell = Cell.load(path) if path else None
    if cell and not cell.model_fields_set:
        raise BidcdError(f"{path} is empty, so it would change nothing. Was it saved?")
    return cell


def report(outcomes: Iterable["Outcome"]) -> None:
    """Print each result as it comes, and the failures at the end."""
    seen = []
    for outcome in outcomes:
        seen.append(outcome)
        if not outcome.failed:
            print(outcome.text, flush=True)
    if not (failed := [outcome for outcome in seen if outcome.failed]):
        return
    lines = (f"\n  {outcome.item}: {outcome.text}" for outcome in failed)
    raise BidcdError(failed[0].text if len(seen) == 1 else f"{len(failed)} of {len(seen)} failed:{''.join(lines)}")


def progress_bar(items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(f"{stage:<24}"), total, console=Console(stderr=True), transient=True)
