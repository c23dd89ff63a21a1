from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import CellFile, ClockOffset, DepthUnit, FolderIntrinsics, load_cell, print_outcomes


def register(app: typer.Typer) -> None:
    app.command()(info)


def info(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Bags, scenes, or folders of them.")],
    config: CellFile = None,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Show what a bag, a scene or a dataset holds.

    It also says which commands can use each recording, or why none can.
    """
    from bidcd.recordings import recordings_in
    from bidcd.review.description import describe, describe_briefly, describe_dataset
    from bidcd.workflows.batch import attempt

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    paths = recordings_in(inputs)
    describe_path = partial(describe if len(paths) == 1 else describe_briefly, cell=cell)
    outcomes = [attempt(describe_path, path) for path in paths]
    readable_paths = [path for path, outcome in zip(paths, outcomes, strict=True) if not outcome.failed]
    try:
        print_outcomes(outcomes)
    finally:
        statistics = describe_dataset(readable_paths)
        if statistics:
            print(f"\n{statistics}")
