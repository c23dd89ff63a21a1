from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import CellFile, ClockOffset, DepthUnit, FolderIntrinsics, Output, load_cell, progress_bar

Model = Annotated[
    str, typer.Option(metavar="M", help="The shipped model, a training run's folder, or a .onnx or .safetensors file.")
]


def register(app: typer.Typer) -> None:
    app.command()(complete)


def complete(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A bag or a scene folder.")],
    output: Output,
    model: Model = "nlspn-fast",
    config: CellFile = None,
    every_image: Annotated[
        bool, typer.Option("--every-image", help="Of a bag in which the camera goes from stop to stop, too.")
    ] = False,
    depth_unit_mm: DepthUnit = None,
    clock_offset: ClockOffset = None,
    intrinsics: FolderIntrinsics = None,
) -> None:
    """Write a scene folder with dense depth and its confidence. DIR may be INPUT itself."""
    from bidcd.review.summary import known_part_facts, listed
    from bidcd.workflows.complete import complete_recording

    cell = load_cell(config, depth_unit_mm=depth_unit_mm, clock_offset=clock_offset, intrinsics=intrinsics)
    scene = complete_recording(source, output, model=model, cell=cell, every_image=every_image, progress=progress_bar)
    print(listed(f"{scene.path}: {len(scene)} frames in depth_completed/ and confidence/", known_part_facts(scene)))
