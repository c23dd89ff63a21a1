"""The training loop: schedule, logging, checkpoints and resuming. A task supplies the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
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
DECAY_SHARE = 0.5  # of the steps

Report = Callable[[int, Mapping[str, float]], None]


class Task(Protocol):
    """What `fit` trains: modules, their optimisers, and the batches and steps that suit them."""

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
        """Make a batch, in another thread or process. All that is random comes from `rng`, so resuming is exact."""

    def step(self, batch: Mapping[str, Tensor]) -> Mapping[str, float]:
        """Update the weights, and return the losses."""

    def validate(self) -> tuple[Mapping[str, float], Rgb]:
        """Give figures and a picture from held-out data."""


def _learning_rate_share(step: int, steps: int) -> float:
    """Give a step's share of the peak rate: a warm-up, a constant stretch, and a linear decay to zero.

    Until the decay, a run can be lengthened as if it had been planned so.
    """
    warm_up = (step + 1) / WARM_UP_STEPS
    decay = (steps - step) / (DECAY_SHARE * steps)
    return min(warm_up, 1.0, decay)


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
    checkpoint = run / CHECKPOINT_FILE
    parts = {**task.modules, **task.optimisers}
    recipe = {**task.recipe, "seed": seed, "processes": devices.count}
    peak_rates = [group["lr"] for group in _parameter_groups(task)]  # before a checkpoint overwrites them
    done = restore_checkpoint(checkpoint, recipe, parts) if checkpoint.exists() else 0
    if done > steps:
        raise BidcdError(f"{run} has already trained for {done} steps, more than the {steps} asked for.")

    batches = _batches(task, range(done, steps), devices, seed)
    shown_progress = progress if devices.is_main else silent
    history: defaultdict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        log = stack.enter_context(SummaryWriter(run, purge_step=done + 1)) if devices.is_main else None
        for step, batch in enumerate(shown_progress(batches, "Training", steps - done), start=done):
            for group, peak_rate in zip(_parameter_groups(task), peak_rates, strict=True):
                group["lr"] = peak_rate * _learning_rate_share(step, steps)
            losses = task.step(batch)
            done = step + 1
            if not np.isfinite(list(losses.values())).all():
                raise BidcdError(f"Training diverged at step {done}. Try a lower learning rate.")
            if log is None:
                continue
            for name, value in losses.items():
                history[name].append(value)
                log.add_scalar(f"train/{name}", value, done)
            if done % save_every == 0 or done == steps:
                figures = _validate(task, log, done)
                save_checkpoint(checkpoint, done, recipe, parts)
                mean_losses = {name: fmean(values) for name, values in history.items()}
                report(done, {**mean_losses, **figures})
                history.clear()


def _parameter_groups(task: Task) -> list[dict[str, Any]]:
    return [group for optimiser in task.optimisers.values() for group in optimiser.param_groups]


def _batches(task: Task, steps: range, devices: Devices, seed: int) -> Iterator[dict[str, Tensor]]:
    def make_batch(step: int) -> Mapping[str, Array]:
        return task.batch(np.random.default_rng([seed, devices.rank, step]))

    if devices.device.type == "cuda" and task.prepare_to_fork():
        return batches_from_processes(make_batch, steps, devices)
    return batches_from_threads(make_batch, steps, devices)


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
