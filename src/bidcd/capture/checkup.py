"""What `bidcd doctor` checks without any node running: the install and the cell file."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TypeAlias

from bidcd.capture.d415 import check_depth_range, driver_parameters, usable_range
from bidcd.capture.obstacles import Workcell
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.installing import install_command, repair_command

CheckOutcome: TypeAlias = Literal["ok", "warn", "FAIL"]

SERVING_LIBRARIES = ("cv2", "isal", "onnxruntime", "rosbags", "threadpoolctl")
OTHER_LIBRARIES = ("scipy", "assimp_py")
ROS_PACKAGES = (
    "controller_manager",
    "joint_state_broadcaster",
    "joint_trajectory_controller",
    "moveit_planners_ompl",
    "moveit_py",
    "moveit_resources_panda_moveit_config",
    "moveit_simple_controller_manager",
    "realsense2_camera",
    "rosbag2_py",
    "rviz2",
)


@dataclass(frozen=True)
class Finding:
    verdict: CheckOutcome
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.verdict:<5} {self.subject:<14} {self.text}"


def attempt(subject: str, check: Callable[[], str], otherwise: CheckOutcome = "FAIL") -> Finding:
    """Run a check, which returns what it found or raises with the remedy."""
    try:
        return Finding("ok", subject, check())
    except (BidcdError, OSError) as error:
        return Finding(otherwise, subject, str(error))


def check_install() -> Iterator[Finding]:
    """Check Python, the libraries and ROS. A missing ROS only warns: ground truth and completion do without it."""
    yield Finding("ok", "python", f"{platform.python_version()} at {sys.executable}")
    yield _check_libraries()
    yield _check_compiler()
    yield _check_provider()
    if distro := os.environ.get("ROS_DISTRO"):
        yield Finding("ok" if distro == "jazzy" else "warn", "ROS", f"{distro}; bidcd is made for jazzy")
        yield attempt("ROS packages", _find_ros_packages, "warn")
    else:
        works = "`bidcd collect --sim` works" if find_spec("rclpy") else "no node can run"
        yield Finding("warn", "ROS", f"None is sourced, so {works}. To launch: source /opt/ros/jazzy/setup.bash")
    if "PREEMPT_RT" in platform.version():
        yield Finding("ok", "kernel", "real-time")
    else:
        yield Finding("warn", "kernel", "Not real-time. The computer that runs a Franka's driver needs PREEMPT_RT.")


def check_cell(cell: Cell) -> Iterator[Finding]:
    """Check the cell file's layout, serial numbers, depth ranges and calibration."""

    def layout() -> str:
        workcell = Workcell.of(cell)
        return f"{workcell.robot.group} at {workcell.robot.speed:.0%} speed, with {', '.join(cell.cameras)}"

    def drivers() -> str:
        with TemporaryDirectory() as folder:
            return ", ".join(driver_parameters(cell, name, Path(folder))["serial_no"][1:] for name in cell.cameras)

    def ranges() -> str:
        check_depth_range(cell)
        spans = {
            name: usable_range(cell.recording.width, camera.disparity_shift) for name, camera in cell.cameras.items()
        }
        return ", ".join(f"{name} {near:.2f}–{far:.2f} m" for name, (near, far) in spans.items())

    yield attempt("cell", layout, "FAIL" if cell.robot else "warn")
    yield attempt("serials", drivers, "warn")
    yield attempt("depth range", ranges)
    if nominal := [name for name, camera in cell.cameras.items() if not camera.calibrated]:
        yield Finding("warn", "calibration", f"A real arm will not move until `bidcd calibrate` has done {nominal[0]}.")
    else:
        yield Finding("ok", "calibration", "every camera is calibrated")


def _check_libraries() -> Finding:
    """Import them in another process, since a library built for another NumPy can crash."""
    absent = [name for name in OTHER_LIBRARIES if find_spec(name) is None]
    names = [name for name in (*SERVING_LIBRARIES, *OTHER_LIBRARIES) if name not in absent]
    if find_spec("embreex"):  # it exists only for x86-64
        names.append("embreex.rtcore_scene")
    program = "import sys\nfor name in sys.argv[1:]: print(name, flush=True); __import__(name)"
    result = subprocess.run([sys.executable, "-c", program, *names], capture_output=True, text=True)
    if result.returncode:
        name = [word for word in result.stdout.split() if word in names][-1]
        remedy = repair_command(name)
        return Finding("FAIL", "libraries", f"{name} does not import ({_last_line(result.stderr)}). Run: {remedy}")
    if absent:
        remedy = install_command(absent[0])
        return Finding("warn", "libraries", f"This install only serves completion. For the rest, run: {remedy}")
    return Finding("ok", "libraries", ", ".join(names))


def _check_compiler() -> Finding:
    """Compile and run a kernel, in another process, since a broken compiler can crash."""
    program = "from bidcd.compiler import check_compiler; print(check_compiler() or '')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if result.returncode:
        remedy = repair_command("numba")
        return Finding("FAIL", "numba", f"Kernels do not run ({_last_line(result.stderr)}). Run: {remedy}")
    if not (folder := _last_line(result.stdout)):
        remedy = "Set NUMBA_CACHE_DIR to a folder that you can write to."
        return Finding("warn", "numba", f"Kernels run, but every command must compile them again. {remedy}")
    return Finding("ok", "numba", f"kernels run, and are cached in {folder}")


def _check_provider() -> Finding:
    """Say where networks run, by loading the shipped one in another process."""
    program = "from bidcd.learning.serving import describe_provider; print(describe_provider())"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if result.returncode:
        return Finding("warn", "networks", _last_line(result.stderr).partition(": ")[2])
    return Finding("ok", "networks", _last_line(result.stdout))


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]


def _find_ros_packages() -> str:
    prefixes = [Path(prefix) for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    if missing := [name for name in ROS_PACKAGES if not any((prefix / "share" / name).is_dir() for prefix in prefixes)]:
        debian_packages = [f"ros-jazzy-{name.replace('_', '-')}" for name in missing]
        raise BidcdError(f"Run: sudo apt-get install {' '.join(debian_packages)}")
    return "all that the launch files need"
