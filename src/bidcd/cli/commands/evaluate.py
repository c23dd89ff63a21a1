from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import CellFile, WorkspaceLimits, load_cell, progress_bar
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Scenes with truth, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Also write error pictures into this folder.")
    ] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="nlspn-fast, nlspn, sim-d415, a training run's folder, or a .onnx or .safetensors file.",
        ),
    ] = "nlspn-fast",
    split: Annotated[
        Literal["train", "validation", "test"] | None, typer.Option(help="Score only the scenes of this split.")
    ] = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Score every Nth frame of each camera.")] = 1,
    workspace: Annotated[
        WorkspaceLimits | None,
        typer.Option(
            metavar="X0 X1 Y0 Y1 Z0 Z1",
            help="Score exact truth only in this box, in metres in the base frame. [default: the cell's]",
        ),
    ] = None,
    config: CellFile = None,
) -> None:
    """Score a completion model or a GAN.

    Completed depth and its grasps are compared with raw depth and plain filling. A GAN is compared with the camera.
    """
    from bidcd.geometry.workspace import Workspace
    from bidcd.recordings import open_recording, recordings_in
    from bidcd.scenes.splits import split_of
    from bidcd.workflows.evaluate import evaluation_table

    cell = load_cell(config)
    box = Workspace.from_limits(workspace) if workspace else None
    recordings = [open_recording(path, cell, needs_poses=False) for path in recordings_in(inputs)]
    chosen = [recording for recording in recordings if split is None or split_of(recording.name) == split]
    if not chosen:
        raise BidcdError(f"None of the {len(recordings)} scenes is in the {split} split.")
    print(evaluation_table(model, chosen, every=every, workspace=box, pictures=output, progress=progress_bar))
