"""The ROS 2 nodes. No other package imports ROS."""

import sys
from importlib.util import find_spec

from bidcd.errors import BidcdError


class MissingModuleError(BidcdError, ImportError):
    pass


if find_spec("rclpy") is None:
    raise MissingModuleError(f"{sys.executable} has no rclpy. Source ROS 2 Jazzy, or run `make setup` in a clone.")
if missing := [name for name in ("cv2", "isal", "numba", "pydantic", "rosbags") if find_spec(name) is None]:
    raise MissingModuleError(
        f"{sys.executable} lacks {', '.join(missing)}. colcon gives nodes the Python that built them: remove "
        "build/bidcd and install/bidcd, and run src/bidcd/tools/build_workspace.sh."
    )
