"""Time and peak memory of every command and of the Python API, start-up included, on small and large inputs.

python bench/commands.py FOLDER [--only recordings long fixed api]
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
import timeit
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from measure import bidcd, repeated, run

from bidcd.adaptation import Adapter
from bidcd.completion import Completer
from bidcd.completion.evaluation import fill_plainly
from bidcd.config.cell import Cell, default_cell
from bidcd.recordings import open_recording

RECORDINGS = {"vga": (640, 1, 4), "720p": (1280, 2, 8), "1080p": (1920, 4, 4)}  # width, cameras and stops
LONG = 640  # frames


def report(name, cost):
    print(f"  {name:<28}{cost[0]:7.2f} s {cost[1]:5.2f} GB", flush=True)


def cell_with(cameras, path):
    """The Panda's two cameras, and copies of them 4 cm higher."""
    values = default_cell().to_values()
    mounts = [camera["mount"] for camera in values["cameras"].values()]
    mounts += [mount | {"xyz": [*mount["xyz"][:2], mount["xyz"][2] - 0.04]} for mount in mounts]
    values["cameras"] = {f"eye_{number}": {"mount": mount} for number, mount in enumerate(mounts[:cameras])}
    path.write_text(Cell.checked(values, path).to_yaml())
    return path


def simulate(folder, seed, width, cameras, stops):
    options = "--seed", seed, "--width", width, "--views", stops, "--config", cell_with(cameras, folder / "cell.yaml")
    print(f"{width} wide, {cameras} camera(s), {cameras * stops} frames")
    report("simulate", bidcd("simulate", "-o", folder, *options))
    (folder / f"scene_{seed:04d}").rename(folder / "bag")


def process(bag, out):
    report("info", bidcd("info", bag))
    report("complete", bidcd("complete", bag, "-o", out / "completed"))
    report("gt", bidcd("gt", bag, "-o", out / "dataset"))
    report("evaluate", bidcd("evaluate", out / "dataset" / bag.name))
    report("adapt", bidcd("adapt", out / "dataset" / bag.name, "-o", out / "adapted"))


def peak_gb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6


def nodes(*command, seconds=np.inf):
    """Each node that the command runs: its processor time, and its peak memory."""
    start, costs = time.perf_counter(), {}
    with psutil.Popen([sys.executable, "-m", *map(str, command)], stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None and time.perf_counter() < start + seconds:
            with suppress(psutil.Error, OSError, IndexError):  # a node may end at any moment
                for process in parent.children(recursive=True) or [parent]:
                    if name := next((word for word in process.cmdline() if word.startswith("bidcd.ros.")), None):
                        costs[name] = sum(process.cpu_times()[:2]), peak_gb(process.pid)
            time.sleep(0.2)
        assert not parent.returncode, command
        with suppress(psutil.NoSuchProcess):
            parent.terminate()
    print(f"  {command[0]} {command[1]}: {time.perf_counter() - start:.1f} s, and of the processor:")
    for name, cost in sorted(costs.items()):
        report(f"  {name}", cost)


def fixed(folder, out):
    scene = folder / "720p/dataset/bag"
    two = scene, folder / "vga/dataset/bag"
    report("floor: import numpy, cv2", run("-c", "import numpy, cv2"))
    report("--help", bidcd("--help"))
    report("doctor", bidcd("doctor", "--config", "panda", "--no-live"))
    report("calibrate --board", bidcd("calibrate", "--board", out / "board.pdf"))
    report("export", bidcd("export", "-o", out / "model.onnx"))
    report("train scenes, 2", bidcd("train", "scenes", "-o", out / "varied", "--scenes", 2))
    report("train completion, 50 steps", bidcd("train", "completion", *two, "-o", out / "run", "--steps", 50))
    report("train gan, 50 steps", bidcd("train", "gan", "--real", *two, "-o", out / "gan", "--steps", 50))
    nodes("bidcd", "collect", "--sim", "-o", out / "collected", "--views", 4)
    nodes("bidcd.ros.viewer", "--ros-args", "-p", f"scene:={scene}", seconds=15)
    report("demo", bidcd("demo", "-o", out / "demo"))


def api(folder):
    complete, adapt = Completer(), Adapter()
    for name in RECORDINGS:
        frame = next(iter(open_recording(folder / name / "bag")))
        images = frame.rgb, frame.depth, frame.intrinsics
        calls = {"Completer": partial(complete, *images), "Adapter": partial(adapt, *images)}
        calls["plain filling"] = partial(fill_plainly, frame.depth)
        times = {label: np.median(timeit.repeat(call, number=1, repeat=20)) for label, call in calls.items()}
        print(f"  {name}:", ", ".join(f"{label} {1000 * seconds:.0f} ms" for label, seconds in times.items()))
    print(f"  {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", default=["recordings", "long", "fixed", "api"])
    arguments = parser.parse_args()
    folder = arguments.folder
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.setdefault("ROS_DOMAIN_ID", "81")

    def emptied(name):
        shutil.rmtree(folder / name, ignore_errors=True)
        (folder / name).mkdir(parents=True)
        return folder / name

    for seed, (name, size) in enumerate(RECORDINGS.items() if "recordings" in arguments.only else (), 700):
        simulate(emptied(name), seed, *size)
        process(folder / name / "bag", folder / name)
    if "long" in arguments.only:
        print(f"640 wide, {LONG} frames")
        process(repeated(folder / "vga/bag", LONG), emptied("long"))
    if "fixed" in arguments.only:
        print("Other commands")
        fixed(folder, emptied("fixed"))
    if "api" in arguments.only:
        print("A frame in Python")
        api(folder)
