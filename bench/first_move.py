"""Count the launches that fail to make their first move. It needs a sourced workspace."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

LAUNCH = ["ros2", "launch", "bidcd", "collect.launch.py"]
ONE_SMALL_VIEW = ["views:=1", "width:=160", "speed:=1", "fusion:=false", "rviz:=false"]


def collects_its_view(seed: int) -> bool:
    with tempfile.TemporaryDirectory() as output:
        command = [*LAUNCH, *ONE_SMALL_VIEW, f"seed:={seed}", f"output:={output}"]
        launch = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    has_collected = launch.returncode == 0 and "Collected 1 scene" in launch.stdout
    if not has_collected:
        print(launch.stdout, file=sys.stderr)
    return has_collected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launches", type=int, nargs="?", default=50)
    launches = parser.parse_args().launches
    failures = 0
    for seed in range(launches):
        started = time.monotonic()
        if not collects_its_view(seed):
            failures += 1
        seconds = time.monotonic() - started
        load, _, _ = os.getloadavg()
        print(f"{failures} of {seed + 1} failed. This one took {seconds:.0f} s, at a load of {load:.1f}.", flush=True)


if __name__ == "__main__":
    main()
