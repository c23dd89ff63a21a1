#!/usr/bin/env bash
# Run in a colcon workspace that holds this repository, with ROS sourced. Arguments are more packages for pip.
# With --serving first, it installs only what the completion node needs.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
: "${ROS_DISTRO:?Source ROS first: source /opt/ros/jazzy/setup.bash}"

[ -d venv ] || python3 -m venv --system-site-packages venv
touch venv/COLCON_IGNORE

# pip brings the dependencies, and colcon the package. ROS's own binaries need NumPy 1.
wanted=("$repository")
if [ "${1:-}" = --serving ]; then
  wanted=(--no-compile --requirement "$repository/requirements-serving.txt")
  shift
fi
venv/bin/python -m pip install --quiet "${wanted[@]}" "numpy<2" "opencv-python-headless<4.12" colcon-common-extensions "$@"
venv/bin/python -m pip uninstall --quiet --yes bidcd

# Nodes run on the Python that ran colcon, so it must be this one.
venv/bin/python -m colcon build --packages-up-to bidcd --metas "$repository/colcon.meta"
