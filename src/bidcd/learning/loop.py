"""The training loop: schedule, logging, checkpoints and resuming. A task supplies the rest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.tensorboard import SummaryWriter

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Rgb
from bidcd.learning.batches import batches_from_processes, batches_from_threads
from bidcd.learning.checkpoints import restore_checkpoint, save_checkpoint
from bidcd.learning.devices import Devices
from bidcd.progress import Progress, silent

CHECKPOINT_FILE = "checkpoint.pt"
WARM_UP_STEPS = 50
DECAY_SHARE = 0.5

Report = Callable[[int, Mapping[str, float]], None]


class Task(Protocol):
    @property
    def modules(self) -> Mapping[str, nn.Module]: ...

    @property
    def optimisers(self) -> Mapping[str, Optimizer]: ...

    @property
    def recipe(self) -> Mapping[str, Any]:
        """What must be the same for a run to be resumed."""

    def prepare_to_fork(self) -> bool:
        """Get ready for batches to be made in forked processes, and say whether they can be."""

    def batch(self, rng: Generator) -> Mapping[str, Array]:
        """Called from other threads or processes. All that is random comes from `rng`, so resuming is exact."""

    def step(self, batch: Mapping[str, Tensor]) -> Mapping[str, float]:
        """Update the weights, and return the losses."""

    def validate(self) -> tuple[Mapping[str, float], Rgb]:
        """Figures and a picture from held-out data."""


def rate_share(step: int, steps: int) -> float:
    """Up, level, then down to zero. Until the descent, a run can be lengthened as if it had been planned so."""
    return min((step + 1) / WARM_UP_STEPS, 1.0, (steps - step) / (DECAY_SHARE * steps))


def fit(
    task: Task,
    run: Path,
    devices: Devices,
    *,
    steps: int,
    seed: int,
    save_every: int,
    report: Report,
    progress: Progress = silent,
) -> None:
    """Train until `steps` are done, carrying on from the checkpoint in `run` if there is one."""
    parts, checkpoint = {**task.modules, **task.optimisers}, run / CHECKPOINT_FILE
    recipe = {**task.recipe, "seed": seed, "processes": devices.count}
    peaks = [[group["lr"] for group in optimiser.param_groups] for optimiser in task.optimisers.values()]
    done = restore_checkpoint(checkpoint, recipe, parts) if checkpoint.exists() else 0
    if done > steps:
        raise BidcdError(f"{run} has already trained for {done} steps, more than the {steps} asked for.")
    remaining = range(done, steps)
    forks = devices.device.type == "cuda" and task.prepare_to_fork()
    batches = (batches_from_processes if forks else batches_from_threads)(
        lambda step: task.batch(np.random.default_rng([seed, devices.rank, step])), remaining, devices
    )
    history: defaultdict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        log = stack.enter_context(SummaryWriter(run, purge_step=done + 1)) if devices.is_main else None
        for step, batch in enumerate((progress if log else silent)(batches, "Training", len(remaining)), done):
            for optimiser, rates in zip(task.optimisers.values(), peaks, strict=True):
                for group, peak in zip(optimiser.param_groups, rates, strict=True):
                    group["lr"] = peak * rate_share(step, steps)
            losses = task.step(batch)
            if not np.isfinite(list(losses.values())).all():
                raise BidcdError(f"Training diverged at step {step + 1}. Try a lower learning rate.")
            if log is None:
                continue
            for name, value in losses.items():
                history[name].append(value)
                log.add_scalar(f"train/{name}", value, step + 1)
            if (step + 1) % save_every == 0 or step + 1 == steps:
                figures = _validate(task, log, step + 1)
                save_checkpoint(checkpoint, step + 1, recipe, parts)
                report(step + 1, {**{name: fmean(values) for name, values in history.items()}, **figures})
                history.clear()


def _validate(task: Task, log: SummaryWriter, step: int) -> Mapping[str, float]:
    for module in task.modules.values():
        module.eval()
    with torch.no_grad():
        figures, picture = task.validate()
    for module in task.modules.values():
        module.train()
    for name, value in figures.items():
        log.add_scalar(f"validation/{name}", value, step)
    log.add_image("validation", picture, step, dataformats="HWC")
    log.flush()
    return figures
