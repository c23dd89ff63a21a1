"""Collects scenes: in simulation, or with hardware:=true on real cameras and a running arm driver."""

import atexit
import shutil
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch.actions import GroupAction
from launch_ros.actions import Node, SetParameter, SetRemap

from bidcd.capture.d415 import driver_parameters
from bidcd.capture.network import tf_remappings
from bidcd.capture.obstacles import Workcell
from bidcd.capture.session import check_can_move
from bidcd.config.collection import CollectOptions
from bidcd.config.graph import GraphOptions
from bidcd.errors import BidcdError
from bidcd.messages.topics import CameraTopics
from bidcd.ros.collection_node import NAMESPACE
from bidcd.ros.environment import isolate_simulation, large_images
from bidcd.ros.launching import launch_description, node_parameters, supervised
from bidcd.ros.mock_arm import mock_arm

NODES = ["planner", "recorder", "fusion", "preview", "controls", "sim_cameras", "sim_arm"]


def generate_launch_description():
    return launch_description(GraphOptions, CollectOptions, [f"bidcd/{name}" for name in NODES], cell_nodes)


def cell_nodes(graph, options):
    cell, folder = options.load_cell(), Path(tempfile.mkdtemp(prefix="bidcd-"))
    atexit.register(shutil.rmtree, folder)

    def ours(name, **arguments):
        parameters = [node_parameters(options)]
        namespace = graph.namespace + NAMESPACE
        return supervised(package="bidcd", executable=name, namespace=namespace, parameters=parameters, **arguments)

    nodes = [ours("recorder")]
    if not options.record_only:
        check_can_move(Workcell.of(cell), hardware=options.hardware)
        # MoveIt writes some twenty lines a move.
        own_logger = f"{graph.namespace}{NAMESPACE}/planner".strip("/").replace("/", ".")
        nodes.append(ours("planner", ros_arguments=["--log-level", "error", "--log-level", f"{own_logger}:=info"]))
    if not options.hardware:
        if graph.shared_tf:
            raise BidcdError("shared_tf needs hardware:=true. A simulated arm must not publish among real ones.")
        isolate_simulation(graph.namespace)
        nodes.append(ours("sim_cameras", additional_env=large_images()))
        nodes += mock_arm(Workcell.of(cell).robot, graph.namespace, folder) if options.moveit else [ours("sim_arm")]
    elif not graph.use_sim_time:  # whatever publishes /clock also publishes the images
        nodes += [camera_driver(cell, name, graph.namespace, folder) for name in cell.cameras]
    if options.fusion:
        nodes.append(ours("fusion"))
    if options.rviz:
        nodes += [ours("preview"), ours("controls"), rviz(cell, graph.namespace)]
    remaps = [SetRemap(topic, remapped) for topic, remapped in tf_remappings(graph)]
    return [GroupAction([SetParameter("use_sim_time", graph.use_sim_time), *remaps, *nodes])]


def camera_driver(cell, name, namespace, folder):
    """Started directly: the driver's own two-camera launch file joins the cameras with a false transform."""
    return supervised(
        package="realsense2_camera",
        executable="realsense2_camera_node",
        namespace=f"{namespace}/camera",
        name=name,
        parameters=[driver_parameters(cell, name, folder)],
        additional_env=large_images(),
    )


def rviz(cell, namespace):
    """Closing its window does not end collection."""
    first, *_, last = [CameraTopics.of(name) for name in sorted(cell.cameras)] * 2
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace or "/",
        arguments=["-d", str(get_package_share_path("bidcd") / "config" / "collect.rviz"), "-f", cell.base_frame],
        remappings=[("bidcd/shown/color", namespace + first.colour), ("bidcd/shown/depth", namespace + last.depth)],
    )
