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

# Each kind of scene, and its share of --scenes. The recipes cannot correct depth, so most cameras are calibrated.
KINDS = {
    "table": (1, SimOptions(views=16, depth_error=0)),
    "bin": (1, SimOptions(views=16, depth_error=0, layout="bin")),
    "fixture": (1 / 3, SimOptions(views=16, depth_error=0, layout="fixture")),
    "glare": (1 / 3, SimOptions(views=16, depth_error=0, glossy=True, moving_light=True)),
    "uncalibrated": (1 / 2, SimOptions(views=16)),
}


@dataclass(frozen=True)
class Scene:
    bag: Path
    simulation: Simulation

    @classmethod
    def simulated(cls, folder, kind, seed, options):
        scene = cls(folder / "bags" / f"{kind}_{seed}", Simulation(seed, options))
        if not scene.bag.exists():
            write_simulation(scene.simulation, scene.bag)
        return scene


def ours(source, dataset):
    return bidcd("gt", source, "-o", dataset, "--workspace", *LIMITS)


def paper(source, dataset):
    dataset.mkdir(parents=True, exist_ok=True)
    (cell := dataset / "paper.yaml").write_text("groundtruth: {method: paper}\n")
    return bidcd("gt", source, "-o", dataset, "--workspace", *LIMITS, "--config", cell)


def plain(source, dataset):
    return run(RECIPE, source, dataset / source.name, *LIMITS, "--no-registration")


def recipe(source, dataset):
    return run(RECIPE, source, dataset / source.name, *LIMITS)


TITLES = {
    plain: "Open3D, no registration",
    recipe: "Open3D, the paper's recipe",
    paper: "bidcd, `paper`",
    ours: "bidcd",
}


def afresh(method, source, folder):
    """The seconds and gigabytes that a method takes."""
    shutil.rmtree(folder / method.__name__ / source.name, ignore_errors=True)
    return method(source, folder / method.__name__)


def result_of(method, scene, folder):
    cost = folder / method.__name__ / f"{scene.bag.name}.cost"
    if not cost.exists():
        cost.write_text(json.dumps(afresh(method, scene.bag, folder)))
    return SceneFolder(cost.with_suffix("")), json.loads(cost.read_text())


def print_table(scenes_by_kind, methods, folder):
    print(
        "| Scenes | Depth | Within 2 mm: all | Parts (worst, best) | Error on parts | Halo | Pocket | Time | Passed |"
    )
    for kind, scenes in scenes_by_kind.items():
        for method in (None, *methods):
            results, costs = zip(*(result_of(method or ours, scene, folder) for scene in scenes), strict=True)
            layer = Layer.DEPTH_GT if method else Layer.DEPTH
            tallies = [
                tally(result, layer, WORKSPACE, scene.simulation.scene.fixture)
                for result, scene in zip(results, scenes, strict=True)
            ]
            seconds = f"{mean(seconds for seconds, _ in costs):.1f} s" if method else ""
            passed = sum(result.verdict == "passed" for result in results) if method in (ours, paper) else ""
            cells = f"{len(scenes)} {kind}", TITLES.get(method, "Raw"), *figures(tallies), seconds, passed
            print("|", " | ".join(map(str, cells)), "|", flush=True)


def figures(tallies):
    total, by_scene = sum(tallies, Counter()), [share(counts, "parts") for counts in tallies]
    return (
        f"{share(total, 'all'):.1%}",
        f"{share(total, 'parts'):.1%} ({min(by_scene):.0%}, {max(by_scene):.0%})",
        f"{mean_error_mm(total, 'parts'):.2f} mm",
        f"{share(total, 'halo', 'too near'):.1%}",
        f"{share(total, 'pocket'):.1%}" if total["pocket"] else "",
    )


def race(source, folder):
    """In turns, since a shared machine's speed drifts."""
    costs = [[afresh(method, source, folder) for method in (ours, plain)] for _ in range(SPEED_RUNS)]
    for method, runs in zip((ours, plain), zip(*costs, strict=True), strict=True):
        times, memories = zip(*runs, strict=True)
        spread = f"{min(times):.1f} to {max(times):.1f}"
        print(f"64 frames, {TITLES[method]}: {median(times):.1f} s ({spread}), {max(memories):.2f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6, 10**9))
    parser.add_argument("--scenes", type=int, default=6)
    parser.add_argument("--only", nargs="*", default=["accuracy", "recipes", "speed", "scaling"])
    arguments = parser.parse_args()
    folder, first_seed = arguments.folder, arguments.seed
    print(f"The first seed is {first_seed}", flush=True)

    def scenes_of(kind, count):
        start = first_seed + 1000 * list(KINDS).index(kind)
        return [Scene.simulated(folder, kind, start + number, KINDS[kind][1]) for number in range(count)]

    if "accuracy" in arguments.only:
        counts = {kind: max(round(part * arguments.scenes), 1) for kind, (part, _) in KINDS.items()}
        print_table({kind: scenes_of(kind, count) for kind, count in counts.items()}, (paper, ours), folder)
    if {"speed", "scaling"} & set(arguments.only):
        long_bag = Scene.simulated(folder, "long", first_seed, SimOptions(views=32, depth_error=0)).bag
    if "speed" in arguments.only:
        race(repeated(long_bag, 64), folder)  # a copy without the truth, which `gt` would score
    for count in (32, 128, 640) if "scaling" in arguments.only else ():
        seconds, memory = afresh(ours, repeated(long_bag, count), folder)
        print(f"{count} frames: {seconds:.1f} s, {memory:.2f} GB", flush=True)
    if "recipes" in arguments.only:
        print_table({kind: scenes_of(kind, 1) for kind in ("table", "bin", "fixture")}, TITLES, folder)
