from pathlib import Path
from typing import Annotated

import typer

from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Annotated[
        str, typer.Argument(help="A shipped model, a run's folder or a .safetensors file.")
    ] = "nlspn-fast",
) -> None:
    """Write a model as ONNX, for any image size, and check it against PyTorch."""
    from bidcd.learning.extras import needs_torch
    from bidcd.learning.model_files import WEIGHTS_FILE, model_file

    if output.suffix != ".onnx":
        raise BidcdError(f"The output must be a .onnx file, not {output}.")
    if output.exists():
        raise BidcdError(f"{output} already exists. Choose another name, or remove it.")
    weights = model_file(model, WEIGHTS_FILE)
    with needs_torch():
        from bidcd.adaptation.networks import AdaptationNetwork
        from bidcd.completion.networks import CompletionNetwork
        from bidcd.learning.serving import architecture_of

    network = (
        AdaptationNetwork if architecture_of(weights) in AdaptationNetwork.ARCHITECTURES else CompletionNetwork
    ).load(weights)
    differences = network.export_for_others(output)
    print(f"{output} differs from PyTorch by at most:", ", ".join(f"{k} {v:.2g}" for k, v in differences.items()))
