import threading
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from bidcd.cli.console import Output, Seed, progress_bar

Steps = Annotated[int | None, typer.Option(min=1, help="How many batches to train on. [default: to suit the network]")]
BatchSize = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Crops in each process's batch. [default: to suit the network]")
]
Crop = Annotated[
    tuple[int, int] | None,
    typer.Option(
        metavar="ROWS COLUMNS", help="The size of a crop, in the network's pixels. [default: to suit the network]"
    ),
]
LearningRate = Annotated[float | None, typer.Option(help="The peak learning rate. [default: to suit the network]")]
SaveEvery = Annotated[int, typer.Option(min=1, help="Validate and save a checkpoint after this many steps.")]

PATH_LIST_OPTIONS = "--real", "--synthetic"

group = typer.Typer(help="Train a completion model or a GAN.", no_args_is_help=True, rich_markup_mode=None)
print_at_once = partial(print, flush=True)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="train")


@group.callback()
def _report_a_full_disk_once() -> None:
    """Keep TensorBoard's writing thread from printing a traceback. It raises the same error in the main thread."""

    def print_unless_os_error(failure: threading.ExceptHookArgs) -> None:
        if not isinstance(failure.exc_value, OSError):
            threading.__excepthook__(failure)

    threading.excepthook = print_unless_os_error


@group.command()
def completion(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT", help="Scene folders, bags, or folders of them.")],
    output: Output,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The model to start from: nlspn-fast, nlspn, nlspn-paper, or a run's folder."
        ),
    ] = "nlspn-fast",
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    adapt: Annotated[
        str | None, typer.Option(metavar="GAN", help="Make raw depth from exact depth with this GAN, such as sim-d415.")
    ] = None,
    steps: Steps = None,
    batch_size: BatchSize = None,
    crop: Crop = None,
    learning_rate: LearningRate = None,
    save_every: SaveEvery = 250,
    seed: Seed = 0,
) -> None:
    """Fine-tune or train a completion model.

    Inputs that have no ground truth are fused first. Repeat the command to resume it. For several GPUs, start it with
    torchrun.
    """
    from bidcd.learning.runs import Schedule
    from bidcd.workflows.train_completion import TrainOptions, train_completion

    schedule = Schedule(steps, batch_size, crop, learning_rate, seed, save_every)
    options = TrainOptions(model, from_scratch, adapt, schedule)
    train_completion(inputs, output, options, print_at_once, progress_bar)


class CommandWithPathLists(TyperCommand):
    """A command in which `--real a b` stands for `--real a --real b`, as a shell's wildcard needs."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        expanded: list[str] = []
        last_option = ""
        for word in args:
            if word.startswith("-"):
                last_option = word.partition("=")[0]
            elif last_option in PATH_LIST_OPTIONS and expanded[-1] != last_option:
                expanded.append(last_option)
            expanded.append(word)
        return super().parse_args(ctx, expanded)


@group.command(cls=CommandWithPathLists)
def gan(
    real: Annotated[
        list[Path],
        typer.Option(metavar="INPUT...", help="The camera's recordings: scenes from bidcd gt, or for CUT plain bags."),
    ],
    output: Output,
    depth_range: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="NEAR FAR", help="The camera's limits in metres. [default: from the cell]"),
    ] = None,
    synthetic: Annotated[
        list[Path] | None, typer.Option(metavar="SCENE...", help="For CUT: synthetic scenes with exact depth.")
    ] = None,
    preset: Annotated[
        Literal["compact", "paper"],
        typer.Option(help="compact trains on a CPU. paper is always CUT, at full size, and needs a GPU."),
    ] = "compact",
    preservation_weight: Annotated[
        float,
        typer.Option(
            min=0,
            max=1000,
            help="For CUT: the weight per millimetre of the loss that keeps depth in place (the paper's equation 2).",
        ),
    ] = 0.3,
    percentile: Annotated[
        float, typer.Option(min=0, max=100, help="For CUT: the percentile that sets that loss's margin.")
    ] = 20,
    steps: Steps = None,
    batch_size: BatchSize = None,
    crop: Crop = None,
    learning_rate: LearningRate = None,
    save_every: SaveEvery = 250,
    seed: Seed = 0,
) -> None:
    """Train a GAN to imitate a camera's depth.

    It learns from pairs of ground truth and raw depth. If --real has no ground truth, it uses CUT (contrastive unpaired
    translation), which also needs --synthetic. Repeat the command to resume it. For several GPUs, start it with
    torchrun.
    """
    from bidcd.adaptation.cut.preservation import Preservation
    from bidcd.learning.runs import Schedule
    from bidcd.workflows.train_gan import GanOptions, train_gan

    schedule = Schedule(steps, batch_size, crop, learning_rate, seed, save_every)
    options = GanOptions(preset, Preservation(preservation_weight, percentile), schedule, depth_range)
    train_gan(real, synthetic or [], output, options, print_at_once, progress_bar)


@group.command()
def scenes(
    output: Output,
    count: Annotated[
        int, typer.Option("--scenes", min=1, max=100_000, help="How many scenes, of 8 frames each.")
    ] = 100,
    bench_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of the scenes that show glass and tall things in a room.")
    ] = 0.6,
    seed: Seed = 0,
) -> None:
    """Simulate varied scenes to train on.

    The shipped completion models learned from scenes like these, in which every frame has another stereo camera.
    """
    from bidcd.workflows.training_data import simulate_varied

    simulate_varied(output, range(seed, seed + count), progress_bar, bench_share)
    print(output)
