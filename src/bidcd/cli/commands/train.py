from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bidcd.cli.console import Output, Seed, progress_bar

group = typer.Typer(help="Train a network.", no_args_is_help=True, rich_markup_mode=None)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="train")


@group.command()
def completion(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Scene folders, bags, or folders of them.")],
    output: Output,
    model: Annotated[
        str, typer.Option(metavar="M", help="Where to start: the shipped model, nlspn, or an earlier run's folder.")
    ] = "nlspn-fast",
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    steps: Annotated[int, typer.Option(min=1, help="Batches to train on.")] = 2000,
    batch_size: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Per process. [default: 8; nlspn: 12]")
    ] = None,
    crop: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="ROWS COLUMNS", help="On the network's grid. [default: 128 160; nlspn: 432 768]"),
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its peak. [default: to suit the start]")] = None,
    save_every: Annotated[int, typer.Option(min=1, help="Steps between validations and checkpoints.")] = 250,
    seed: Seed = 0,
) -> None:
    """Fine-tune or train depth completion. Repeat the command to resume; start it with torchrun for several GPUs."""
    from bidcd.learning.extras import needs_torch

    with needs_torch():
        from bidcd.workflows.train_completion import TrainOptions, train_completion

    options = TrainOptions(model, from_scratch, steps, batch_size, crop, learning_rate, seed, save_every)
    train_completion(inputs, output, options, partial(print, flush=True), progress_bar)


@group.command()
def scenes(
    output: Output,
    count: Annotated[int, typer.Option("--scenes", min=1, max=100_000, help="How many scenes of 16 frames.")] = 100,
    seed: Seed = 0,
) -> None:
    """Simulate the widely varied scenes and cameras that the shipped model learned from."""
    from bidcd.workflows.training_data import simulate_varied

    simulate_varied(output, range(seed, seed + count), progress_bar)
    print(output)
