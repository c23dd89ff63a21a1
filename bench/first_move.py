"""How often the first move of a launch fails. Needs a sourced workspace: python bench/first_move.py [LAUNCHES]"""

import os
import signal
import subprocess
import sys
import tempfile
import time

LAUNCH = ["ros2", "launch", "bidcd", "collect.launch.py"]
SMALL_SCENE = ["views:=1", "width:=160", "speed:=1", "fusion:=false", "rviz:=false"]


def reaches_its_first_view(seed: int) -> bool:
    with tempfile.TemporaryDirectory() as output:
        command = [*LAUNCH, *SMALL_SCENE, f"seed:={seed}", f"output:={output}"]
        log = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as launch:
            for line in launch.stdout:
                log.append(line)
                if "Stored view 1" in line:
                    os.killpg(launch.pid, signal.SIGINT)
        if not (is_stored := any("Stored view 1" in line for line in log)):
            print(*log, sep="", file=sys.stderr)
        return is_stored


def main() -> None:
    launches, failures = int(sys.argv[1]) if sys.argv[1:] else 50, 0
    for seed in range(launches):
        started = time.monotonic()
        failures += not reaches_its_first_view(seed)
        seconds, load = time.monotonic() - started, os.getloadavg()[0]
        print(f"{failures} of {seed + 1} failed. This one took {seconds:.0f} s, at a load of {load:.1f}.", flush=True)


if __name__ == "__main__":
    main()
