"""Collects scenes: in simulation, or with hardware:=true on real cameras and a running arm driver."""

import atexit
import shutil
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from ruamel.yaml import YAML

from bidcd.capture.d415 import driver_parameters
from bidcd.capture.obstacles import Workcell
from bidcd.capture.session import check_can_move
from bidcd.config.collection import CollectOptions
from bidcd.messages.topics import CameraTopics
from bidcd.ros.description import SIM_CONTROLLER, SIM_MANAGER, simulated_description
from bidcd.ros.environment import isolate_simulation, large_images
from bidcd.ros.launching import as_text, reject_unknown_arguments, supervised
from launch import LaunchDescription

SIM_BROADCASTER = "bidcd_sim_joint_state_broadcaster"


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value="", description=described(field))
        for name, field in CollectOptions.model_fields.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])


def described(field):
    return field.description + ("" if field.default is None else f" Default: {str(field.default).lower()}.")


def nodes(context):
    reject_unknown_arguments(context, CollectOptions.model_fields)
    given = {name: value for name in CollectOptions.model_fields if (value := context.launch_configurations[name])}
    options = CollectOptions.checked(given, "Launch arguments")
    cell, folder = options.load_cell(), Path(tempfile.mkdtemp(prefix="bidcd-"))
    atexit.register(shutil.rmtree, folder)

    def ours(name, **arguments):
        return supervised(package="bidcd", executable=name, parameters=[as_text(given)], **arguments)

    actions = [ours("recorder")]
    if not options.record_only:
        check_can_move(Workcell.of(cell), hardware=options.hardware)
        # MoveIt writes some twenty lines a move.
        actions.append(ours("planner", ros_arguments=["--log-level", "error", "--log-level", "bidcd.planner:=info"]))
    if options.hardware:
        actions += [camera_driver(cell, name, folder) for name in cell.cameras]
    else:
        isolate_simulation()
        actions.append(ours("sim_cameras", additional_env=large_images()))
        actions += mock_arm(Workcell.of(cell).robot, folder) if options.moveit else [ours("sim_arm")]
    if options.fusion:
        actions.append(ours("fusion"))
    if options.rviz:
        actions.append(rviz(cell))
    return actions


def camera_driver(cell, name, folder):
    """Started directly: the driver's own two-camera launch file joins the cameras with a false transform."""
    return supervised(
        package="realsense2_camera",
        executable="realsense2_camera_node",
        namespace="camera",
        name=name,
        parameters=[driver_parameters(cell, name, folder)],
        additional_env=large_images(),
    )


def mock_arm(robot, folder):
    controllers = {
        SIM_CONTROLLER: {"type": "joint_trajectory_controller/JointTrajectoryController"},
        SIM_BROADCASTER: {"type": "joint_state_broadcaster/JointStateBroadcaster"},
    }
    arm = {"joints": list(robot.joints), "command_interfaces": ["position"], "state_interfaces": ["position"]}
    settings = {SIM_MANAGER: {"update_rate": 50, **controllers}, SIM_CONTROLLER: arm}
    path = folder / "controllers.yaml"
    YAML().dump({node: {"ros__parameters": values} for node, values in settings.items()}, path)
    return [
        supervised(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            parameters=[as_text({"robot_description": simulated_description(robot)})],
        ),
        supervised(
            package="controller_manager",
            executable="ros2_control_node",
            parameters=[str(path)],
            remappings=[("controller_manager:__node", SIM_MANAGER)],  # `name` would rename its controllers too
            ros_arguments=["--log-level", "warn"],
        ),
        # In this order, joint states mean that the arm is ready.
        supervised(
            package="controller_manager",
            executable="spawner",
            arguments=[*controllers, "-c", SIM_MANAGER, "-p", str(path), "--controller-manager-timeout", "120"],
            one_shot=True,
        ),
    ]


def rviz(cell):
    """Closing its window does not end collection."""
    first, *_, last = [CameraTopics.of(name) for name in sorted(cell.cameras)] * 2
    return Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(get_package_share_path("bidcd") / "config" / "collect.rviz"), "-f", cell.base_frame],
        remappings=[("/bidcd/shown/color", first.colour), ("/bidcd/shown/depth", last.depth)],
    )
