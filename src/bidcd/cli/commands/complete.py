from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import (
    CellFile,
    ClockOffset,
    CompletionModel,
    DepthUnit,
    FolderIntrinsics,
    Output,
    load_cell,
    progress_bar,
)


def register(app: typer.Typer) -> None:
    app.command()(complete)


def complete(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A bag or a scene folder.")],
    output: Output,
    model: CompletionModel = "nlspn-fast",
    config: CellFile = None,
    every_image: Annotated[
        bool,
        typer.Option("--every-image", help="Complete every image of a bag, and not only one for each stop of the arm."),
    ] = False,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Complete a recording's depth with a network.

    DIR becomes a scene folder with dense depth and its confidence. It may be INPUT itself.
    """
    from bidcd.review.summary import format_facts, known_part_facts
    from bidcd.workflows.complete import complete_recording

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    scene = complete_recording(source, output, model=model, cell=cell, every_image=every_image, progress=progress_bar)
    heading = f"{scene.path}: {len(scene)} frames in depth_completed/ and confidence/"
    print(format_facts(heading, known_part_facts(scene)))
