"""`bidcd gt` beside the paper's recipe: accuracy, time and memory, and how time grows with the frames.

    python bench/groundtruth.py FOLDER [--scene INPUT X0 X1 Y0 Y1 Z0 Z1] [--only accuracy speed scaling]

Bags are simulated into FOLDER once. The recipe's results are kept there too, since they take about half an hour.
On 64 frames it would take another hour, so it is stopped after --patience seconds.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from measure import bidcd, repeated, run

from bidcd.config.cell import default_cell
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.recordings import open_recording
from bidcd.scenes import images
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import score_layers
from bidcd.sim.output import write_simulation
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.groundtruth import make_ground_truth

RECIPE = Path(__file__).with_name("recipe.py")
WORKSPACE = default_cell().workspace
SCENES = {
    "plain_table": (301, SimOptions(views=12, background="plain")),
    "bin": (303, SimOptions(views=8, layout="bin")),
    "64_frames": (304, SimOptions(views=32)),
}


def ours(source, folder, workspace):
    shutil.rmtree(folder / "ours" / source.name, ignore_errors=True)
    return bidcd("gt", source, "-o", folder / "ours", "--workspace", *workspace.limits.ravel())


def recipe(source, folder, workspace):
    output = folder / "recipe" / source.name
    if not (cost := output / "cost.json").exists():
        spent = run(RECIPE, source, output, *workspace.limits.ravel())
        cost.write_text(json.dumps(spent))
    return json.loads(cost.read_text())


def race(source, folder, patience):
    compare(source, folder, methods=[ours])
    shutil.rmtree(output := folder / "recipe" / source.name, ignore_errors=True)
    command = sys.executable, RECIPE, source, output, *WORKSPACE.limits.ravel()
    start = time.perf_counter()
    try:
        subprocess.run([*map(str, command)], timeout=patience, check=True)
        print(f"The recipe took {time.perf_counter() - start:.0f} s")
    except subprocess.TimeoutExpired:
        print(f"The recipe had not finished after {patience} s")


def compare(source, folder, workspace=WORKSPACE, methods=(recipe, ours)):
    for method in methods:
        seconds, memory = method(source, folder, workspace)
        scene = SceneFolder(folder / method.__name__ / source.name)
        scores = score_layers(scene, [Layer.DEPTH_GT], workspace, scene.ids[::5])[Layer.DEPTH_GT]
        figures = (f"{name} {one.within_2mm:.1%} within 2 mm, MAE {one.mae_mm:.2f} mm" for name, one in scores.items())
        print(
            f"{source.name:<16}{method.__name__:<7}{seconds:6.1f} s {memory:.2f} GB  {'; '.join(figures)}", flush=True
        )


def simulated(folder, name):
    if not (bag := folder / name).exists():
        write_simulation(Simulation(*SCENES[name]), bag)
    return bag


def stages(source, folder):
    """Each stage is timed up to the start of the next. The floor only reads the bag and encodes the same images."""
    starts = {"Opening": time.perf_counter()}

    def note(items, stage, total):
        starts.setdefault(stage, time.perf_counter())
        return items

    shutil.rmtree(folder / "stages", ignore_errors=True)
    scene = make_ground_truth(source, folder / "stages", workspace=WORKSPACE, progress=note)
    ends = [*list(starts.values())[1:], time.perf_counter()]
    print(", ".join(f"{stage} {end - start:.1f} s" for (stage, start), end in zip(starts.items(), ends, strict=True)))
    written = {layer: scene.read(layer, 0) for layer in Layer if scene.has(layer)}
    start = time.perf_counter()
    list(parallel_map(lambda _: [len(images.encode(*item)) for item in written.items()], open_recording(source)))
    print(f"Floor: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scene", nargs=7, help="another scene with exact truth, and its workspace")
    parser.add_argument("--only", nargs="*", default=["accuracy", "speed", "scaling"])
    parser.add_argument("--patience", type=int, default=1100)
    arguments = parser.parse_args()
    folder = arguments.folder
    if arguments.scene:
        compare(Path(arguments.scene[0]), folder, Workspace.from_limits(arguments.scene[1:]))
    for name in list(SCENES)[:-1] if "accuracy" in arguments.only else ():
        compare(simulated(folder, name), folder)
    if "speed" in arguments.only:
        race(simulated(folder, "64_frames"), folder, arguments.patience)
        stages(repeated(folder / "64_frames", 32), folder)
    for count in (32, 128, 640) if "scaling" in arguments.only else ():
        seconds, memory = ours(repeated(simulated(folder, "64_frames"), count), folder, WORKSPACE)
        print(f"{count} frames: {seconds:.1f} s, {memory:.2f} GB", flush=True)
