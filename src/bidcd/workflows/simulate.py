from collections.abc import Iterable, Iterator
from pathlib import Path

from bidcd.progress import Progress, silent
from bidcd.sim.output import Format, write_simulation
from bidcd.sim.simulation import SimOptions, Simulation


def simulate_scenes(
    output: Path, seeds: Iterable[int], options: SimOptions, form: Format = "bag", progress: Progress = silent
) -> Iterator[Path]:
    """Write one scene per seed, named after it, and yield each when it is whole."""
    for seed in seeds:
        path = output / f"scene_{seed:04d}"
        write_simulation(Simulation(seed, options), path, form, progress)
        yield path
