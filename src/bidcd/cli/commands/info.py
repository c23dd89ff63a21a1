from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import CellFile, ClockOffset, DepthUnit, FolderIntrinsics, load_cell, report


def register(app: typer.Typer) -> None:
    app.command()(info)


def info(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags, scenes, or folders of them.")],
    config: CellFile = None,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Show what a bag, a scene or a dataset holds, and whether it is usable."""
    from bidcd.recordings import recordings_in
    from bidcd.review.description import describe, describe_briefly, describe_dataset
    from bidcd.workflows.batch import attempt

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    paths = recordings_in(inputs)
    job = partial(describe if len(paths) == 1 else describe_briefly, cell=cell)
    outcomes = [attempt(job, path) for path in paths]
    try:
        report(outcomes)
    finally:
        if figures := describe_dataset([path for path, one in zip(paths, outcomes, strict=True) if not one.failed]):
            print(f"\n{figures}")
