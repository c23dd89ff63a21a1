from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import CellFile, Output, load_cell, progress_bar


def register(app: typer.Typer) -> None:
    app.command()(gt)


def gt(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags or posed scene folders.")],
    output: Output,
    config: CellFile = None,
    preset: Annotated[Literal["lenient", "strict"], typer.Option(help="How much to filter away.")] = "lenient",
    workspace: Annotated[
        tuple[float, float, float, float, float, float] | None,
        typer.Option(metavar="X0 X1 Y0 Y1 Z0 Z1", help="Metres in the base frame. [default: inferred]"),
    ] = None,
) -> None:
    """Fuse each recording's views into ground-truth depth."""
    from bidcd.geometry.workspace import Workspace
    from bidcd.review.summary import summarise
    from bidcd.workflows.groundtruth import make_ground_truth

    cell, box = load_cell(config), Workspace.from_limits(workspace) if workspace else None
    for source in inputs:
        scene = make_ground_truth(source, output, cell=cell, preset=preset, workspace=box, progress=progress_bar)
        print(summarise(scene))
