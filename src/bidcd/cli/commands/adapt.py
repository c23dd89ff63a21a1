from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import Output, Seed, progress_bar


def register(app: typer.Typer) -> None:
    app.command()(adapt)


def adapt(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A scene folder with exact depth, or a simulated bag.")
    ],
    output: Output,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="sim-d415, a GAN run's folder, or a .onnx or .safetensors file.")
    ] = "sim-d415",
    seed: Seed = 0,
    depth_range: Annotated[
        tuple[float, float] | None,
        typer.Option(
            "--range",
            metavar="NEAR FAR",
            help="The camera's limits in metres. [default: the model's, shifted to suit each frame]",
        ),
    ] = None,
) -> None:
    """Make a synthetic scene's depth look like a camera's.

    The scene is copied to DIR, and a GAN gives its depth a camera's holes, noise and errors.
    """
    from bidcd.learning.model_files import GAN_MODEL
    from bidcd.workflows.adapt import adapt_scene

    scene = adapt_scene(source, output, model=model, seed=seed, depth_range=depth_range, progress=progress_bar)
    message = f"{scene.path}: {len(scene)} frames in depth/, and their exact depth in depth_true/."
    if model == GAN_MODEL:
        message += " The shipped model learned from a simulated D415, not a real one."
    print(message)
