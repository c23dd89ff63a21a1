"""The whole offline chain on one simulated scene."""

from pathlib import Path

from bidcd.progress import Progress, silent
from bidcd.scenes.folder import SceneFolder
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.complete import add_completion
from bidcd.workflows.groundtruth import make_ground_truth

SEED = 101
VIEWS = 12


def run_demo(output: Path, progress: Progress = silent) -> SceneFolder:
    """Record a simulated scene into `output/bags/demo`, then fuse and complete it into `output/dataset/demo`.

    A bag from an earlier run is used again.
    """
    bag = output / "bags" / "demo"
    if not bag.exists():
        simulation = Simulation(SEED, SimOptions(views=VIEWS, depth_error=0))
        write_simulation(simulation, bag, "bag", progress)
    scene = make_ground_truth(bag, output / "dataset", progress=progress)
    return add_completion(scene.path, progress=progress)
