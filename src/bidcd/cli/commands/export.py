from pathlib import Path
from typing import Annotated

import typer

from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Annotated[str, typer.Argument(help="A training run's folder or a .safetensors file.")] = "nlspn-fast",
) -> None:
    """Write a model as ONNX, for any image size, and check it against PyTorch."""
    from bidcd.completion.model_files import WEIGHTS_FILE, model_file
    from bidcd.learning.extras import needs_torch

    if output.suffix != ".onnx":
        raise BidcdError(f"The output must be a .onnx file, not {output}.")
    if output.exists():
        raise BidcdError(f"{output} already exists. Choose another name, or remove it.")
    weights = model_file(model, WEIGHTS_FILE)
    with needs_torch():
        from bidcd.completion.networks import Network

        differences = Network.load(weights).export(output)
    print(f"{output}: depth is within {1000 * differences['depth']:.2g} mm of PyTorch's")
