from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.commands.complete import Model
from bidcd.cli.console import Output, Seed, progress_bar


def register(app: typer.Typer) -> None:
    app.command()(adapt)


def adapt(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A scene folder with exact depth.")],
    output: Output,
    model: Model = "sim-d415",
    seed: Seed = 0,
    depth_range: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="NEAR FAR", help="In metres. [default: the model's, shifted to suit a frame]"),
    ] = None,
) -> None:
    """Copy a synthetic scene, with depth that looks like a camera's."""
    from bidcd.learning.model_files import GAN_MODEL
    from bidcd.workflows.adapt import adapt_scene

    scene = adapt_scene(source, output, model=model, seed=seed, depth_range=depth_range, progress=progress_bar)
    origin = " The shipped model learned from a simulated D415, not a real one." if model == GAN_MODEL else ""
    print(f"{scene.path}: {len(scene)} frames in depth/, and their exact depth in depth_true/.{origin}")
