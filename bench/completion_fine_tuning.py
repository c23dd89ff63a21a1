"""Fine-tuning as a user would: bags from a differently tuned camera, fused by bidcd gt, judged by exact truth.

python bench/completion_fine_tuning.py DIR [--scenes 6] [--views 8] [--steps 400]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from bidcd.learning.runs import Schedule
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.train_completion import TrainOptions, train_completion

# Wider blocks, laxer matching and more noise than any camera that the shipped model has seen.
TUNING = {"block_px": 25, "uniqueness": 1, "read_noise": 4.0}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=6)
    parser.add_argument("--views", type=int, default=8)
    parser.add_argument("--steps", type=int, default=400)
    arguments = parser.parse_args()
    for seed in range(arguments.scenes):
        if not (bag := arguments.folder / "bags" / f"scene_{seed:04d}").exists():
            simulation = Simulation(seed, SimOptions(views=arguments.views, depth_error=0))
            simulation.cameras = [replace(one, sensor=replace(one.sensor, **TUNING)) for one in simulation.cameras]
            write_simulation(simulation, bag)
    options = TrainOptions(schedule=Schedule(arguments.steps))
    train_completion([arguments.folder / "bags"], arguments.folder / "run", options)
