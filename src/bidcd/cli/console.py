"""What the commands share: options, the printing of results, and the progress bar."""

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
CellFile = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="CELL", help="A cell file: the YAML that describes the cameras and the workspace."
    ),
]
CompletionModel = Annotated[
    str,
    typer.Option(metavar="NAME", help="nlspn-fast, nlspn, a training run's folder, or a .onnx or .safetensors file."),
]
DepthUnit = Annotated[
    float | None,
    typer.Option(
        metavar="MM", help="The millimetres that a depth value of 1 stands for, in a bag or a TUM or Open3D folder."
    ),
]
ClockOffset = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Add this to the images' stamps, to put them on the clock of the poses."),
]
FolderIntrinsics = Annotated[
    tuple[float, float, float, float] | None,
    typer.Option(metavar="FX FY CX CY", help="The intrinsics in pixels, for a TUM or Open3D folder that has none."),
]
DepthErrorMultiple = Annotated[
    float,
    typer.Option(min=0, max=3, help="The cameras' systematic depth error, as a multiple of a real camera's."),
]
Views = Annotated[
    int | None, typer.Option(min=1, max=1000, help="How many stops the arm makes in each scene. [default: 30-70]")
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed. The same seed gives the same result.")]
SchedulerAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]

WorkspaceLimits = tuple[float, float, float, float, float, float]  # X0 X1 Y0 Y1 Z0 Z1, in metres in the base frame


def load_cell(path: Path | None, **stream_options: object) -> "Cell | None":
    """Load a cell file, if one is given, and set those `stream_options` that are not None for all of its cameras."""
    from bidcd.config.cell import Cell

    cell = Cell.load(path) if path else None
    if cell and not cell.model_fields_set:
        raise BidcdError(f"{path} is empty, so it would change nothing. Was it saved?")
    given = {key: value for key, value in stream_options.items() if value is not None}
    if not given:
        return cell
    return (cell or Cell()).with_streams(given, "The options")


def print_outcomes(outcomes: Iterable["Outcome"]) -> None:
    """Print each success as it comes, and then raise one error that lists the failures, if there are any."""
    count = 0
    failures = []
    for outcome in outcomes:
        count += 1
        if outcome.failed:
            failures.append(outcome)
        else:
            print(outcome.text, flush=True)
    if not failures:
        return
    if count == 1:
        raise BidcdError(failures[0].text)
    causes = "".join(f"\n  {failure.item}: {failure.text}" for failure in failures)
    raise BidcdError(f"{len(failures)} of {count} failed:{causes}")


def progress_bar(items: Iterable[Item], stage: str, total: int) -> Iterable[Item]:
    """Pass `items` through, and show a bar on stderr if that is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(f"{stage:<24}"), total, console=Console(stderr=True), transient=True)
