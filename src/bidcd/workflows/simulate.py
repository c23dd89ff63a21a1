from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bidcd.progress import Progress, silent
from bidcd.sim.cad_files import write_cad_files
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
    with_cad: bool = False,
) -> Iterator[Outcome]:
    """Write one scene per seed, named after it, unless it is there already.

    `with_cad` adds their parts' files, in `parts/`.
    """
    if scheduler:
        output, progress = output.absolute(), silent
    return run_each(partial(_simulate, output, options, form, with_cad, progress), seeds, output, scheduler)


def _simulate(output: Path, options: SimOptions, form: Format, with_cad: bool, progress: Progress, seed: int) -> str:
    path = output / f"scene_{seed:04d}"
    if not is_written(seed, options, path, form):
        write_simulation(Simulation(seed, options), path, form, progress)
    if with_cad:
        write_cad_files(Simulation(seed, options), output / "parts")
    return str(path)
