"""Simulating many scenes, here or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from bidcd.atomic import locked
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
    """Write one scene for each seed, named after it, unless that scene is there already.

    `with_cad` also writes the parts as CAD files, into `output/parts`.
    """
    if scheduler:
        output = output.absolute()  # the workers have their own working directories
        progress = silent
    simulate_seed = partial(_simulate, output, options, form, with_cad, progress)
    return run_each(simulate_seed, seeds, output, scheduler)


def _simulate(output: Path, options: SimOptions, form: Format, with_cad: bool, progress: Progress, seed: int) -> str:
    path = output / f"scene_{seed:04d}"
    output.mkdir(parents=True, exist_ok=True)
    with locked(output, path.name):
        if not is_written(seed, options, path, form):
            write_simulation(Simulation(seed, options), path, form, progress)
    if with_cad:
        write_cad_files(Simulation(seed, options), output / "parts")
    return str(path)
