"""Give this virtual environment rclpy and tf2_msgs, without a ROS install. Needs cmake and a C++ compiler."""

import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

TOOLS = Path(__file__).resolve().parent
PREFIX = Path(sys.prefix)


def main() -> None:
    if "ROS_DISTRO" in os.environ:
        sys.exit("A ROS is sourced here, and the wheels must not be mixed with it. Use its own rclpy.")
    if sys.prefix == sys.base_prefix:
        sys.exit("Run this with the Python of a virtual environment: the wheels change how it starts.")
    requirements = TOOLS.parent / "requirements-ros.txt"
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
    if importlib.util.find_spec("tf2_msgs") is None:
        repair_include_paths()
        build_tf2_msgs()


def repair_include_paths() -> None:
    """The wheels' CMake files still name the Python and NumPy headers of the machine that built them."""
    for path in PREFIX.glob("share/*/cmake/*_pyExport.cmake"):
        text = re.sub(r'/opt/python/[^;"]*/numpy/[^;"]*', np.get_include(), path.read_text())
        path.write_text(re.sub(r'/opt/python/[^;"]*/include/python[^;"]*', sysconfig.get_path("include"), text))


def build_tf2_msgs() -> None:
    environment = os.environ | {
        "AMENT_PREFIX_PATH": str(PREFIX),
        "CMAKE_PREFIX_PATH": str(PREFIX),
        "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    # Without this, a Python started here before the wheels were installed would hide their libraries from its children.
    environment.pop("_ROS_WHEELS_BOOTSTRAP_COMPLETE", None)
    options = [f"-DCMAKE_INSTALL_PREFIX={PREFIX}", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF"]
    with tempfile.TemporaryDirectory() as build:
        for arguments in (
            ["-S", TOOLS / "tf_message", "-B", build, "-Wno-dev", *options],
            ["--build", build, "--parallel", "2"],
            ["--install", build],
        ):
            result = subprocess.run(["cmake", *arguments], env=environment, capture_output=True, text=True)
            if result.returncode:
                sys.exit(f"Building tf2_msgs failed:\n{result.stdout}{result.stderr}")


if __name__ == "__main__":
    main()
