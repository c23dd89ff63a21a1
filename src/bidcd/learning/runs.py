"""What the training commands share."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from bidcd.atomic import locked
from bidcd.errors import BidcdError
from bidcd.learning.devices import Devices
from bidcd.learning.grid import SIDE_MULTIPLE
from bidcd.learning.loop import CHECKPOINT_FILE, Task, fit
from bidcd.learning.model_files import ONNX_FILE, WEIGHTS_FILE
from bidcd.progress import Progress

MIN_CROP, MAX_CROP = 2 * SIDE_MULTIPLE, 2048
DEFAULT_STEPS = 2000

PrintLine = Callable[[str], None]


@dataclass(frozen=True)
class Schedule:
    """How long and in what batches a network trains. None stands for what suits the network."""

    steps: int | None = None
    batch_size: int | None = None
    crop: tuple[int, int] | None = None
    learning_rate: float | None = None
    seed: int = 0
    save_every: int = 250

    def __post_init__(self) -> None:
        if self.crop and any(side % SIDE_MULTIPLE or not MIN_CROP <= side <= MAX_CROP for side in self.crop):
            raise BidcdError(
                f"The crop's sides must be multiples of {SIDE_MULTIPLE} from {MIN_CROP} to {MAX_CROP}, not {self.crop}."
            )
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise BidcdError(f"The learning rate must be above 0 and at most 1, not {self.learning_rate}.")

    def fit(self, task: Task, run: Path, devices: Devices, print_line: PrintLine, progress: Progress) -> None:
        """Train a task in the folder `run`. It is refused while another command trains there."""

        def report(step: int, figures: Mapping[str, float]) -> None:
            print_line(f"Step {step}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))

        steps, seed, save_every = self.steps or DEFAULT_STEPS, self.seed, self.save_every
        run.mkdir(parents=True, exist_ok=True)
        with locked(run, "training", wait=False) if devices.is_main else nullcontext():
            fit(task, run, devices, steps=steps, seed=seed, save_every=save_every, report=report, progress=progress)


def refuse_to_overwrite(run: Path) -> None:
    if any((run / name).exists() for name in (WEIGHTS_FILE, ONNX_FILE)) and not (run / CHECKPOINT_FILE).exists():
        raise BidcdError(f"{run} already holds a model, and no run to resume. Choose another output folder.")
