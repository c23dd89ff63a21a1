from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import (
    CellFile,
    ClockOffset,
    DepthUnit,
    FolderIntrinsics,
    Output,
    Scheduler,
    load_cell,
    progress_bar,
    report,
)


def register(app: typer.Typer) -> None:
    app.command()(gt)


def gt(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags, posed scenes, or folders of them.")],
    output: Output,
    config: CellFile = None,
    preset: Annotated[
        Literal["lenient", "strict"] | None,
        typer.Option(help="How much to filter away. [default: lenient, then strict if the scene fails]"),
    ] = None,
    workspace: Annotated[
        tuple[float, float, float, float, float, float] | None,
        typer.Option(metavar="X0 X1 Y0 Y1 Z0 Z1", help="Metres in the base frame. [default: inferred]"),
    ] = None,
    scheduler: Scheduler = None,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Fuse each recording's views into ground-truth depth. Finished scenes are skipped."""
    from bidcd.geometry.workspace import Workspace
    from bidcd.workflows.dataset import make_dataset

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    box = Workspace.from_limits(workspace) if workspace else None
    report(
        make_dataset(
            inputs, output, cell=cell, preset=preset, workspace=box, scheduler=scheduler, progress=progress_bar
        )
    )
