"""Running the simulated cell's nodes without `ros2 launch`."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from bidcd.capture.obstacles import Workcell
from bidcd.capture.session import check_can_move
from bidcd.config.collection import CollectOptions
from bidcd.config.parameter_values import to_parameters
from bidcd.errors import BidcdError
from bidcd.ros.environment import TIED_TO_PARENT, isolate_simulation, large_images

EXIT_TIME = 20.0


def collect_in_simulation(options: CollectOptions) -> None:
    """Run the nodes until the first one exits, and raise unless that was the end of the work."""
    check_can_move(Workcell.of(options.load_cell()), hardware=False)
    isolate_simulation()
    names = ["planner", "recorder", "sim_cameras", "sim_arm", *(["fusion"] if options.fusion else [])]
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] {name}: {message}", **os.environ}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    nodes: dict[str, subprocess.Popen[bytes]] = {}
    with tempfile.TemporaryDirectory() as folder:
        parameters = write_parameters(Path(folder), options)
        try:
            for name in names:
                nodes[name] = subprocess.Popen(
                    [
                        *TIED_TO_PARENT,
                        sys.executable,
                        "-m",
                        f"bidcd.ros.{name}",
                        "--ros-args",
                        "--params-file",
                        parameters,
                    ],
                    env={**environment, **(large_images() if name == "sim_cameras" else {})},
                    start_new_session=True,
                )
            while not (ended := {name: node.returncode for name, node in nodes.items() if node.poll() is not None}):
                time.sleep(0.1)
        finally:
            _stop(list(nodes.values()))
    if failed := [f"{name} (status {status})" for name, status in ended.items() if status]:
        raise BidcdError(f"Collection stopped because {' and '.join(failed)} failed. Run it again to resume.")
    if names[-1 if options.fusion else 0] not in ended:
        raise BidcdError(f"Collection stopped because {' and '.join(ended)} was ended. Run it again to resume.")


def write_parameters(folder: Path, options: CollectOptions) -> Path:
    """Write a params file. Text is quoted, or ROS would read a folder named `no` or `007` as something else."""
    values = {
        name: DoubleQuotedScalarString(value) if isinstance(value, str) else value
        for name, value in to_parameters(options).items()
    }
    YAML().dump({"/**": {"ros__parameters": values}}, folder / "run.yaml")
    return folder / "run.yaml"


def _stop(nodes: list[subprocess.Popen[bytes]]) -> None:
    for node in nodes:
        node.terminate()
    for node in nodes:
        try:
            node.wait(EXIT_TIME)
        except subprocess.TimeoutExpired:
            node.kill()
