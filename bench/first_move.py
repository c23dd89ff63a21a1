"""How often a launch fails to make its first move. Needs a sourced workspace: python bench/first_move.py [LAUNCHES]"""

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
    launches = int(sys.argv[1]) if sys.argv[1:] else 50
    failures = 0
    for seed in range(launches):
        started = time.monotonic()
        failures += not collects_its_view(seed)
        seconds, load = time.monotonic() - started, os.getloadavg()[0]
        print(f"{failures} of {seed + 1} failed. This one took {seconds:.0f} s, at a load of {load:.1f}.", flush=True)


if __name__ == "__main__":
    main()
