from pathlib import Path
from typing import Annotated

import typer

from bidcd.errors import BidcdError


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")],
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="nlspn-fast, nlspn, sim-d415, a run's folder, or a .safetensors file."),
    ] = "nlspn-fast",
) -> None:
    """Write a model as one ONNX file, for other programs.

    The graph takes images of any size. It is checked against PyTorch.
    """
    from bidcd.learning.model_files import WEIGHTS_FILE, model_file

    if output.suffix != ".onnx":
        raise BidcdError(f"The output must be a .onnx file, not {output}.")
    if output.exists():
        raise BidcdError(f"{output} already exists. Choose another name, or remove it.")
    weights = model_file(model, WEIGHTS_FILE)

    # These load PyTorch, which takes seconds, so the arguments are checked first.
    from bidcd.adaptation.networks import AdaptationNetwork
    from bidcd.completion.networks import CompletionNetwork
    from bidcd.learning.serving import architecture_of

    is_gan = architecture_of(weights) in AdaptationNetwork.ARCHITECTURES
    network = AdaptationNetwork.load(weights) if is_gan else CompletionNetwork.load(weights)
    differences = network.export_for_others(output)
    by_output = ", ".join(f"{name} {difference:.2g}" for name, difference in differences.items())
    print(f"{output} differs from PyTorch by at most: {by_output}")
