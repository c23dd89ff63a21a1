"""Only the arm of collect.launch.py's simulation, to stand in for a real arm's driver."""

import os
import runpy
from pathlib import Path

from ament_index_python.packages import get_package_share_path

from bidcd.config.cell import default_cell
from launch import LaunchDescription


def generate_launch_description():
    collect = runpy.run_path(str(get_package_share_path("bidcd") / "launch" / "collect.launch.py"))
    return LaunchDescription(collect["mock_arm"](default_cell().robot, Path(os.environ["ROS_LOG_DIR"])))
