"""`bidcd gt` beside raw depth, its own `paper` method and the paper's recipe on Open3D: accuracy, time and memory.

    python bench/groundtruth.py FOLDER [--seed N] [--scenes 6] [--only accuracy recipes speed scaling]

Seeds are drawn afresh unless you give the first. Scenes and results stay in FOLDER, so with the same seed a run that
was stopped goes on. The recipe with registration takes minutes a scene, so the recipes get one scene of each layout.
"""

import argparse
import json
import random
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from measure import bidcd, repeated, run
from truth_scores import mean_error_mm, share, tally

from bidcd.config.cell import default_cell
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation

RECIPE = Path(__file__).with_name("recipe.py")
WORKSPACE = default_cell().workspace
LIMITS = WORKSPACE.limits.ravel()
SPEED_RUNS = 3
SPEED_FRAMES = 64
SCALING_FRAMES = 32, 128, 640
SEEDS_PER_KIND = 1000
SECTIONS = "accuracy", "recipes", "speed", "scaling"


class SceneKind(NamedTuple):
    share: float  # of --scenes
    options: SimOptions


# The recipes cannot correct depth, so most cameras are calibrated.
KINDS = {
    "table": SceneKind(1, SimOptions(views=16, depth_error=0)),
    "bin": SceneKind(1, SimOptions(views=16, depth_error=0, layout="bin")),
    "fixture": SceneKind(1 / 3, SimOptions(views=16, depth_error=0, layout="fixture")),
    "glare": SceneKind(1 / 3, SimOptions(views=16, depth_error=0, glossy=True, moving_light=True)),
    "uncalibrated": SceneKind(1 / 2, SimOptions(views=16)),
}


@dataclass(frozen=True)
class SimulatedBag:
    path: Path
    simulation: Simulation

    @classmethod
    def in_folder(cls, folder, kind, seed, options):
        """Simulate a scene, unless an earlier run left its bag."""
        bag = cls(folder / "bags" / f"{kind}_{seed}", Simulation(seed, options))
        if not bag.path.exists():
            write_simulation(bag.simulation, bag.path)
        return bag


def bags_of_kind(kind, count, first_seed, folder):
    start = first_seed + SEEDS_PER_KIND * list(KINDS).index(kind)
    return [SimulatedBag.in_folder(folder, kind, seed, KINDS[kind].options) for seed in range(start, start + count)]


# Each method fuses a source into a dataset, and returns its seconds and its peak memory in GB.
def ours(source, dataset):
    return bidcd("gt", source, "-o", dataset, "--workspace", *LIMITS)


def paper(source, dataset):
    dataset.mkdir(parents=True, exist_ok=True)
    cell = dataset / "paper.yaml"
    cell.write_text("groundtruth: {method: paper}\n")
    return bidcd("gt", source, "-o", dataset, "--workspace", *LIMITS, "--config", cell)


def unregistered(source, dataset):
    return run(RECIPE, source, dataset / source.name, *LIMITS, "--no-registration")


def recipe(source, dataset):
    return run(RECIPE, source, dataset / source.name, *LIMITS)


TITLES = {
    unregistered: "Open3D, no registration",
    recipe: "Open3D, the paper's recipe",
    paper: "bidcd, `paper`",
    ours: "bidcd",
}


def run_afresh(method, source, folder):
    """Run a method in place of any earlier result, and return its seconds and gigabytes."""
    dataset = folder / method.__name__
    shutil.rmtree(dataset / source.name, ignore_errors=True)
    return method(source, dataset)


def run_once(method, bag, folder):
    """Run a method unless an earlier run has, and return its scene and its seconds."""
    scene_path = folder / method.__name__ / bag.path.name
    cost_file = scene_path.with_suffix(".cost")
    if not cost_file.exists():
        cost_file.write_text(json.dumps(run_afresh(method, bag.path, folder)))
    seconds, _ = json.loads(cost_file.read_text())
    return SceneFolder(scene_path), seconds


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_accuracy(bags_by_kind, methods, folder):
    accuracy_titles = "Within 2 mm: all", "Parts (worst, best)", "Error on parts", "Halo", "Pocket"
    print_row("Scenes", "Depth", *accuracy_titles, "Time", "Passed")
    for kind, bags in bags_by_kind.items():
        label = f"{len(bags)} {kind}"
        scenes = [run_once(ours, bag, folder)[0] for bag in bags]  # a result holds the raw depth and the truth too
        print_row(label, "Raw", *accuracy_cells(scenes, bags, Layer.DEPTH), "", "")
        for method in methods:
            scenes, seconds = zip(*(run_once(method, bag, folder) for bag in bags), strict=True)
            passed = sum(scene.verdict == "passed" for scene in scenes) if method in (ours, paper) else ""
            cells = accuracy_cells(scenes, bags, Layer.DEPTH_GT)
            print_row(label, TITLES[method], *cells, f"{mean(seconds):.1f} s", passed)


def accuracy_cells(scenes, bags, layer):
    tallies = [
        tally(scene, layer, WORKSPACE, bag.simulation.scene.fixture) for scene, bag in zip(scenes, bags, strict=True)
    ]
    total = sum(tallies, Counter())
    parts_by_scene = [share(counts, "parts") for counts in tallies]
    return (
        f"{share(total, 'all'):.1%}",
        f"{share(total, 'parts'):.1%} ({min(parts_by_scene):.0%}, {max(parts_by_scene):.0%})",
        f"{mean_error_mm(total, 'parts'):.2f} mm",
        f"{share(total, 'halo', 'too near'):.1%}",
        f"{share(total, 'pocket'):.1%}" if total["pocket"] else "",
    )


def print_speed(source, folder):
    """Time bidcd and Open3D in turns, since a shared machine's speed drifts."""
    bag = repeated(source, SPEED_FRAMES)  # a copy without the truth, which `gt` would score
    costs = {ours: [], unregistered: []}
    for _ in range(SPEED_RUNS):
        for method, runs in costs.items():
            runs.append(run_afresh(method, bag, folder))
    for method, runs in costs.items():
        seconds, gigabytes = zip(*runs, strict=True)
        times = f"{median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"
        print(f"{SPEED_FRAMES} frames, {TITLES[method]}: {times}, {max(gigabytes):.2f} GB", flush=True)


def print_scaling(source, folder):
    for count in SCALING_FRAMES:
        seconds, gigabytes = run_afresh(ours, repeated(source, count), folder)
        print(f"{count} frames: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)


def main(folder, first_seed, scenes, sections):
    print(f"The first seed is {first_seed}", flush=True)
    if "accuracy" in sections:
        counts = {name: max(round(kind.share * scenes), 1) for name, kind in KINDS.items()}
        bags = {kind: bags_of_kind(kind, count, first_seed, folder) for kind, count in counts.items()}
        print_accuracy(bags, (paper, ours), folder)
    if "speed" in sections or "scaling" in sections:
        long_bag = SimulatedBag.in_folder(folder, "long", first_seed, SimOptions(views=32, depth_error=0))
        if "speed" in sections:
            print_speed(long_bag.path, folder)
        if "scaling" in sections:
            print_scaling(long_bag.path, folder)
    if "recipes" in sections:
        bags = {kind: bags_of_kind(kind, 1, first_seed, folder) for kind in ("table", "bin", "fixture")}
        print_accuracy(bags, TITLES, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6, 10**9))
    parser.add_argument("--scenes", type=int, default=6)
    parser.add_argument("--only", nargs="*", default=SECTIONS)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.seed, arguments.scenes, arguments.only)
