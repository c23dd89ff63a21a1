from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import CellFile, Output, load_cell, progress_bar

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
) -> None:
    """Write a scene folder with dense depth and its confidence. DIR may be INPUT itself."""
    from bidcd.workflows.complete import complete_recording

    scene = complete_recording(source, output, model=model, cell=load_cell(config), progress=progress_bar)
    print(f"{scene.path}: {len(scene)} frames in depth_completed/ and confidence/")
