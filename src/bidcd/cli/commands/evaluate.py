from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.commands.complete import Model
from bidcd.cli.console import CellFile, load_cell, progress_bar
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Scenes with truth, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write error pictures here.")
    ] = None,
    model: Model = "nlspn-fast",
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="Only the scenes of this split.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Score every Nth frame of each camera.")] = 1,
    workspace: Annotated[
        tuple[float, float, float, float, float, float] | None,
        typer.Option(metavar="X0 X1 Y0 Y1 Z0 Z1", help="Score exact truth only in here. [default: the cell's]"),
    ] = None,
    config: CellFile = None,
) -> None:
    """Score completed depth and its grasps beside raw depth and plain filling, or a GAN beside the camera."""
    from bidcd.geometry.workspace import Workspace
    from bidcd.recordings import open_recording, recordings_in
    from bidcd.scenes.splits import split_of
    from bidcd.workflows.evaluate import evaluate_any

    cell, box = load_cell(config), Workspace.from_limits(workspace) if workspace else None
    recordings = [open_recording(path, cell, needs_poses=False) for path in recordings_in(inputs)]
    chosen = [recording for recording in recordings if split in (None, split_of(recording.name))]
    if not chosen:
        raise BidcdError(f"None of the {len(recordings)} scenes is in the {split} split.")
    print(evaluate_any(model, chosen, every=every, workspace=box, pictures=output, progress=progress_bar))
