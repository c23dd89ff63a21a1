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
DepthUnit = Annotated[
    float | None,
    typer.Option(metavar="MM", help="What a depth pixel of 1 stands for, in a bag or a TUM or Open3D folder."),
]
ClockOffset = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Added to the images' stamps, to give the time of the poses.")
]
FolderIntrinsics = Annotated[
    tuple[float, float, float, float] | None,
    typer.Option(metavar="FX FY CX CY", help="In pixels, for a TUM or Open3D folder that has none."),
]
DepthError = Annotated[
    float, typer.Option(min=0, max=3, help="Systematic depth error, as a multiple of a real camera's. 0 for none.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")]


def load_cell(path: Path | None, **streams: object) -> "Cell | None":
    """Load a cell file, if one is given. The keys of `streams` that are not None are set for every camera."""
    from bidcd.config.cell import Cell

    cell = Cell.load(path) if path else None
    if cell and not cell.model_fields_set:
        raise BidcdError(f"{path} is empty, so it would change nothing. Was it saved?")
    given = {key: value for key, value in streams.items() if value is not None}
    return (cell or Cell()).with_streams(given, "The options") if given else cell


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
