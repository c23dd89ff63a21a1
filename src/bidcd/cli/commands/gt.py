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
from bidcd.errors import BidcdError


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
    parts: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Place these CAD models: STL, OBJ or PLY files. [default: the cell's]"),
    ] = None,
    parts_unit: Annotated[
        Literal["mm", "cm", "m", "inch"] | None, typer.Option(help="The unit of the files in --parts. [default: mm]")
    ] = None,
    no_parts: Annotated[bool, typer.Option("--no-parts", help="Place no CAD models, whatever the cell says.")] = False,
    scheduler: Scheduler = None,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Fuse each recording's views into ground-truth depth. Finished scenes are skipped."""
    from bidcd.config.parts import PartsFolder
    from bidcd.geometry.workspace import Workspace
    from bidcd.workflows.dataset import make_dataset

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    box = Workspace.from_limits(workspace) if workspace else None
    if parts and no_parts:
        raise BidcdError("Give either --parts or --no-parts.")
    if parts_unit and not parts:
        raise BidcdError(
            "--parts-unit goes with --parts. A cell file gives its own, as `parts: {folder: DIR, unit: m}`."
        )
    folder = PartsFolder(folder=str(parts), unit=parts_unit or "mm").found_from(Path()) if parts else None
    options = {"cell": cell, "preset": preset, "workspace": box, "parts": False if no_parts else folder}
    report(make_dataset(inputs, output, scheduler=scheduler, progress=progress_bar, **options))
