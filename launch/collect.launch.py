"""Collect scenes: in simulation, or with hardware:=true on real cameras and a running arm driver."""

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
from bidcd.ros.launching import launch_description, node_parameters, supervised, unsupervised
from bidcd.ros.mock_arm import mock_arm

NODES = ["planner", "recorder", "fusion", "preview", "controls", "sim_cameras", "sim_arm"]


def generate_launch_description():
    return launch_description(GraphOptions, CollectOptions, [f"bidcd/{name}" for name in NODES], cell_nodes)


def cell_nodes(graph, options):
    cell = options.load_cell()
    config_folder = Path(tempfile.mkdtemp(prefix="bidcd-"))  # for the cameras' presets and the controllers' settings
    atexit.register(shutil.rmtree, config_folder)
    common = {
        "package": "bidcd",
        "namespace": graph.namespace + NAMESPACE,
        "parameters": [node_parameters(options)],
    }

    nodes = [supervised(executable="recorder", **common)]
    if not options.record_only:
        check_can_move(Workcell.of(cell), hardware=options.hardware)
        nodes.append(supervised(executable="planner", ros_arguments=planner_log_levels(graph.namespace), **common))

    if not options.hardware:
        if graph.shared_tf:
            raise BidcdError("shared_tf needs hardware:=true. A simulated arm must not publish among real ones.")
        isolate_simulation(graph.namespace)
        nodes.append(supervised(executable="sim_cameras", additional_env=large_images(), **common))
        if options.moveit:
            nodes += mock_arm(Workcell.of(cell).robot, graph.namespace, config_folder)
        else:
            nodes.append(supervised(executable="sim_arm", **common))
    elif not graph.use_sim_time:  # whatever publishes /clock also publishes the images
        nodes += [camera_driver(cell, camera, graph.namespace, config_folder) for camera in cell.cameras]

    if options.fusion:
        nodes.append(supervised(executable="fusion", **common))
    if options.rviz:
        nodes.append(supervised(executable="controls", **common))  # or RViz would keep showing dead buttons
        nodes.append(unsupervised(executable="preview", **common))  # it is only a display
        nodes.append(rviz(cell, graph.namespace))

    clock = SetParameter("use_sim_time", graph.use_sim_time)
    remappings = [SetRemap(topic, remapped) for topic, remapped in tf_remappings(graph)]
    return [GroupAction([clock, *remappings, *nodes])]


def planner_log_levels(namespace):
    """Keep the planner's own log, but of MoveIt's only the errors, since it writes some twenty lines a move."""
    planner_logger = f"{namespace}{NAMESPACE}/planner".strip("/").replace("/", ".")
    return ["--log-level", "error", "--log-level", f"{planner_logger}:=info"]


def camera_driver(cell, camera, namespace, config_folder):
    """Start one camera's driver directly: its own two-camera launch file joins the cameras with a false transform."""
    return supervised(
        package="realsense2_camera",
        executable="realsense2_camera_node",
        namespace=f"{namespace}/camera",
        name=camera,
        parameters=[driver_parameters(cell, camera, config_folder)],
        additional_env=large_images(),
    )


def rviz(cell, namespace):
    """Show the cell, the first camera's colour and the last one's depth. Closing the window does not end collection."""
    layout = get_package_share_path("bidcd") / "config" / "collect.rviz"
    colour_topic = namespace + CameraTopics.of(min(cell.cameras)).colour
    depth_topic = namespace + CameraTopics.of(max(cell.cameras)).depth
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace or "/",
        arguments=["-d", str(layout), "-f", cell.base_frame],
        remappings=[("bidcd/shown/color", colour_topic), ("bidcd/shown/depth", depth_topic)],
    )
