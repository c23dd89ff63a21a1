"""Stands in for a real arm's driver: mock hardware under the cell's own names, behind a joint_state_publisher."""

import os
from pathlib import Path
from tempfile import mkdtemp

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch_ros.actions import Node, SetRemap
from ruamel.yaml import YAML

from bidcd.capture.network import tf_remappings
from bidcd.config.collection import load_collecting_cell
from bidcd.config.graph import GraphOptions
from bidcd.ros.description import simulated_description
from bidcd.ros.launching import typed
from launch import LaunchDescription


def generate_launch_description():
    arguments = [DeclareLaunchArgument("cell"), DeclareLaunchArgument("namespace", default_value="")]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])


def nodes(context):
    robot = load_collecting_cell(context.launch_configurations["cell"]).robot
    graph = GraphOptions(namespace=context.launch_configurations["namespace"])
    controllers = {
        robot.controller: {"type": "joint_trajectory_controller/JointTrajectoryController"},
        "joint_state_broadcaster": {"type": "joint_state_broadcaster/JointStateBroadcaster"},
    }
    settings = {
        "controller_manager": {"update_rate": 50, **controllers},
        robot.controller: {"joints": list(robot.joints)}
        | {"command_interfaces": ["position"], "state_interfaces": ["position"]},
        "joint_state_broadcaster": {"use_local_topics": True},
    }
    path = Path(mkdtemp(dir=os.environ.get("ROS_LOG_DIR"))) / "controllers.yaml"
    YAML().dump({f"/**/{node}": {"ros__parameters": values} for node, values in settings.items()}, path)

    def node(package, executable=None, **arguments):
        return Node(package=package, executable=executable or package, namespace=graph.namespace or "/", **arguments)

    sources = {"source_list": ["joint_state_broadcaster/joint_states"], "rate": 30}
    driver = [
        node("robot_state_publisher", parameters=[typed({"robot_description": simulated_description(robot)})]),
        node("controller_manager", "ros2_control_node", parameters=[str(path)]),
        node("controller_manager", "spawner", arguments=[*controllers, "--controller-manager-timeout", "120"]),
        node("joint_state_publisher", parameters=[sources]),
    ]
    return [GroupAction([*(SetRemap(*rule) for rule in tf_remappings(graph)), *driver])]
