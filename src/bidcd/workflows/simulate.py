from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bidcd.progress import Progress, silent
from bidcd.sim.output import Format, is_written, write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.batch import Outcome, run_each


def simulate_scenes(
    output: Path,
    seeds: Sequence[int],
    options: SimOptions,
    form: Format = "bag",
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Write one scene per seed, named after it, unless it is there already."""
    if scheduler:
        output, progress = output.absolute(), silent
    return run_each(partial(_simulate, output, options, form, progress), seeds, output, scheduler)


def _simulate(output: Path, options: SimOptions, form: Format, progress: Progress, seed: int) -> str:
    path = output / f"scene_{seed:04d}"
    if not is_written(seed, options, path, form):
        write_simulation(Simulation(seed, options), path, form, progress)
    return str(path)
