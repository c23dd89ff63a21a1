import threading
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from bidcd.cli.console import Output, Seed, progress_bar

Steps = Annotated[int | None, typer.Option(min=1, help="Batches to train on. [default: to suit the network]")]
BatchSize = Annotated[int | None, typer.Option(min=1, max=1024, help="Per process. [default: to suit the network]")]
Crop = Annotated[
    tuple[int, int] | None,
    typer.Option(metavar="ROWS COLUMNS", help="On the network's grid. [default: to suit the network]"),
]
Rate = Annotated[float | None, typer.Option(help="At its peak. [default: to suit the network]")]
SaveEvery = Annotated[int, typer.Option(min=1, help="Steps between validations and checkpoints.")]

group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="train")


@group.callback()
def _report_a_full_disk_once() -> None:
    """Train a network."""
    # TensorBoard's writing thread would print a traceback, besides raising the error in ours.
    threading.excepthook = lambda fault: isinstance(fault.exc_value, OSError) or threading.__excepthook__(fault)


@group.command()
def completion(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Scene folders, bags, or folders of them.")],
    output: Output,
    model: Annotated[
        str, typer.Option(metavar="M", help="Where to start: nlspn-fast, nlspn, nlspn-paper, or a run's folder.")
    ] = "nlspn-fast",
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    adapt: Annotated[
        str | None, typer.Option(metavar="M", help="A GAN, such as sim-d415, to redraw raw depth from exact truth.")
    ] = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    crop: Crop = None,
    learning_rate: Rate = None,
    save_every: SaveEvery = 250,
    seed: Seed = 0,
) -> None:
    """Fine-tune or train depth completion. Repeat the command to resume; start it with torchrun for several GPUs."""
    from bidcd.learning.extras import needs_torch

    with needs_torch():
        from bidcd.learning.runs import Schedule
        from bidcd.workflows.train_completion import TrainOptions, train_completion

    schedule = Schedule(steps, batch_size, crop, learning_rate, seed, save_every)
    options = TrainOptions(model, from_scratch, adapt, schedule)
    train_completion(inputs, output, options, partial(print, flush=True), progress_bar)


class ListsOfPaths(TyperCommand):
    """Lets `--real a b` stand for `--real a --real b`, which is what a shell's wildcard needs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread, option = list[str](), ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--real", "--synthetic") and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


@group.command(cls=ListsOfPaths)
def gan(
    real: Annotated[
        list[Path], typer.Option(metavar="INPUT...", help="The camera's scenes from bidcd gt, or for CUT its bags.")
    ],
    output: Output,
    depth_range: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="NEAR FAR", help="The camera's limits in metres. [default: from the cell]"),
    ] = None,
    synthetic: Annotated[
        list[Path] | None, typer.Option(metavar="SCENE...", help="For CUT: other scenes, with exact depth.")
    ] = None,
    preset: Annotated[
        Literal["compact", "paper"], typer.Option(help="For a CPU, or always CUT and at its own size.")
    ] = "compact",
    preservation_weight: Annotated[
        float, typer.Option(min=0, max=1000, help="For CUT: of equation 2, per millimetre.")
    ] = 0.3,
    percentile: Annotated[float, typer.Option(min=0, max=100, help="For CUT: the margin of equation 2.")] = 20,
    steps: Steps = None,
    batch_size: BatchSize = None,
    crop: Crop = None,
    learning_rate: Rate = None,
    save_every: SaveEvery = 250,
    seed: Seed = 0,
) -> None:
    """Learn to make synthetic depth look like a camera's. Resume it, or use torchrun, as with completion."""
    from bidcd.learning.extras import needs_torch

    with needs_torch():
        from bidcd.adaptation.cut.preservation import Preservation
        from bidcd.learning.runs import Schedule
        from bidcd.workflows.train_gan import GanOptions, train_gan

    schedule = Schedule(steps, batch_size, crop, learning_rate, seed, save_every)
    options = GanOptions(preset, Preservation(preservation_weight, percentile), schedule, depth_range)
    train_gan(real, synthetic or [], output, options, partial(print, flush=True), progress_bar)


@group.command()
def scenes(
    output: Output,
    count: Annotated[int, typer.Option("--scenes", min=1, max=100_000, help="How many scenes of 8 frames.")] = 100,
    bench_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share that show glass and tall things in a room, not only parts.")
    ] = 0.6,
    seed: Seed = 0,
) -> None:
    """Simulate the widely varied scenes and cameras that the shipped completion models learned from."""
    from bidcd.workflows.training_data import simulate_varied

    simulate_varied(output, range(seed, seed + count), progress_bar, bench_share)
    print(output)
