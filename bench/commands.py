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
from measure import as_tum_folder, bidcd, repeated

from bidcd.adaptation import Adapter
from bidcd.completion import Completer
from bidcd.completion.evaluation import fill_plainly
from bidcd.config.cell import Cell, default_cell
from bidcd.recordings import open_recording

RECORDINGS = {"vga": (640, 1, 4), "720p": (1280, 2, 8), "1080p": (1920, 4, 4)}  # width, cameras and stops
LONG_FRAMES = 640
FIRST_SEED = 700
CALLS = 15  # of which the median is taken


def report(name, cost):
    seconds, peak_gb = cost
    print(f"  {name:<28}{seconds:7.2f} s {peak_gb:5.2f} GB", flush=True)


def cell_with(cameras, path):
    """Write a cell file with so many cameras: the Panda's two, and then copies of them 4 cm higher."""
    values = default_cell().to_values()
    mounts = [camera["mount"] for camera in values["cameras"].values()]
    mounts += [mount | {"xyz": [*mount["xyz"][:2], mount["xyz"][2] - 0.04]} for mount in mounts]
    values["cameras"] = {f"eye_{number}": {"mount": mount} for number, mount in enumerate(mounts[:cameras])}
    path.write_text(Cell.checked(values, path).to_yaml())
    return path


def simulate(folder, seed, width, cameras, stops):
    options = "--seed", seed, "--width", width, "--views", stops, "--config", cell_with(cameras, folder / "cell.yaml")
    print(f"{width} wide, {cameras} camera(s), {cameras * stops} frames")
    report("simulate", bidcd("simulate", "-o", folder, "--cad", *options))
    (folder / f"scene_{seed:04d}").rename(folder / "bag")


def process(bag, parts, out):
    recording = open_recording(bag)
    report("info", bidcd("info", bag))
    report("complete", bidcd("complete", bag, "-o", out / "completed"))
    if len(recording) < LONG_FRAMES:
        report("complete --model nlspn", bidcd("complete", bag, "-o", out / "accurate", "--model", "nlspn"))
    report("gt", bidcd("gt", bag, "-o", out / "dataset"))
    report("gt --parts", bidcd("gt", bag, "-o", out / "with_parts", "--parts", parts))
    if len(set(recording.cameras.values())) == 1:
        report("gt, of a TUM folder", bidcd("gt", as_tum_folder(recording, out / "tum"), "-o", out / "imported"))
    report("evaluate", bidcd("evaluate", out / "dataset" / bag.name))
    report("adapt", bidcd("adapt", out / "dataset" / bag.name, "-o", out / "adapted"))


def peak_gb_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6


def nodes(*command, seconds=np.inf):
    """Report the processor time and the peak memory of each node that the command runs."""
    start, costs = time.perf_counter(), {}
    with psutil.Popen([sys.executable, "-m", *map(str, command)], stderr=subprocess.DEVNULL) as parent:
        while parent.poll() is None and time.perf_counter() < start + seconds:
            with suppress(psutil.Error, OSError, IndexError):  # a node may end at any moment
                for process in parent.children(recursive=True) or [parent]:
                    if name := next((word for word in process.cmdline() if word.startswith("bidcd.ros.")), None):
                        costs[name] = sum(process.cpu_times()[:2]), peak_gb_of(process.pid)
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
    networks = {"Completer": Completer(), "nlspn": Completer("nlspn"), "Adapter": Adapter()}
    for name in RECORDINGS:
        frame = next(iter(open_recording(folder / name / "bag")))
        images = frame.rgb, frame.depth, frame.intrinsics
        calls = {label: partial(network, *images) for label, network in networks.items()}
        calls["plain filling"] = partial(fill_plainly, frame.depth)
        times = {label: np.median(timeit.repeat(call, number=1, repeat=CALLS)) for label, call in calls.items()}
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

    if "recordings" in arguments.only:
        for seed, (name, size) in enumerate(RECORDINGS.items(), FIRST_SEED):
            simulate(emptied(name), seed, *size)
            process(folder / name / "bag", folder / name / "parts", folder / name)
    if "long" in arguments.only:
        print(f"640 wide, {LONG_FRAMES} frames")
        process(repeated(folder / "vga/bag", LONG_FRAMES), folder / "vga/parts", emptied("long"))
    if "fixed" in arguments.only:
        print("Other commands")
        fixed(folder, emptied("fixed"))
    if "api" in arguments.only:
        print("A frame in Python")
        api(folder)
