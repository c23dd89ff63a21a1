from pathlib import Path
from typing import Annotated, Literal

import typer

from bidcd.cli.console import (
    CellFile,
    ClockOffset,
    DepthUnit,
    FolderIntrinsics,
    Output,
    SchedulerAddress,
    WorkspaceLimits,
    load_cell,
    print_outcomes,
    progress_bar,
)
from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(gt)


def gt(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT", help="Bags, scene folders with camera poses, or folders of them."),
    ],
    output: Output,
    config: CellFile = None,
    preset: Annotated[
        Literal["lenient", "strict"] | None,
        typer.Option(help="How hard to filter the depth. [default: lenient, then strict if the scene fails]"),
    ] = None,
    workspace: Annotated[
        WorkspaceLimits | None,
        typer.Option(
            metavar="X0 X1 Y0 Y1 Z0 Z1",
            help="The box that gets ground truth, in metres in the base frame. [default: the cell's, or else inferred]",
        ),
    ] = None,
    parts: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Place the STL, OBJ or PLY models in this folder. [default: the cell's]"),
    ] = None,
    parts_unit: Annotated[
        Literal["mm", "cm", "m", "inch"] | None, typer.Option(help="The unit of the files in --parts. [default: mm]")
    ] = None,
    no_parts: Annotated[bool, typer.Option("--no-parts", help="Place no CAD models, whatever the cell says.")] = False,
    scheduler: SchedulerAddress = None,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Fuse recordings into ground-truth depth.

    Each recording becomes one scene folder in DIR. Scenes that are up to date are skipped.
    """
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

    cad_models: PartsFolder | Literal[False] | None = None  # None leaves the choice to the cell
    if parts:
        cad_models = PartsFolder(folder=str(parts), unit=parts_unit or "mm").found_from(Path())
    elif no_parts:
        cad_models = False
    outcomes = make_dataset(
        inputs,
        output,
        scheduler=scheduler,
        progress=progress_bar,
        cell=cell,
        preset=preset,
        workspace=box,
        parts=cad_models,
    )
    print_outcomes(outcomes)
