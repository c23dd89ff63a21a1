"""The nodes of a simulated arm: ros2_control's mock hardware, in place of a driver."""

from pathlib import Path

from launch_ros.actions import Node
from ruamel.yaml import YAML

from bidcd.config.robot import Robot
from bidcd.ros.description import SIM_CONTROLLER, SIM_MANAGER, simulated_description
from bidcd.ros.launching import supervised, typed

SIM_BROADCASTER = "bidcd_sim_joint_state_broadcaster"
UPDATE_RATE = 50  # Hz


def mock_arm(robot: Robot, namespace: str, folder: Path) -> list[Node]:
    """The controllers' settings are written into `folder`."""
    controllers = {
        SIM_CONTROLLER: {"type": "joint_trajectory_controller/JointTrajectoryController"},
        SIM_BROADCASTER: {"type": "joint_state_broadcaster/JointStateBroadcaster"},
    }
    arm = {"joints": list(robot.joints), "command_interfaces": ["position"], "state_interfaces": ["position"]}
    settings = {SIM_MANAGER: {"update_rate": UPDATE_RATE, **controllers}, SIM_CONTROLLER: arm}
    path = folder / "controllers.yaml"
    YAML().dump({f"{namespace}/{node}": {"ros__parameters": values} for node, values in settings.items()}, path)
    return [
        supervised(
            package="robot_state_publisher",
            executable="robot_state_publisher",
            namespace=namespace or "/",
            parameters=[typed({"robot_description": simulated_description(robot)})],
        ),
        supervised(
            package="controller_manager",
            executable="ros2_control_node",
            namespace=namespace or "/",
            parameters=[str(path)],
            remappings=[("controller_manager:__node", SIM_MANAGER)],  # `name` would rename its controllers too
            ros_arguments=["--log-level", "warn"],
        ),
        # In this order, joint states mean that the arm is ready.
        supervised(
            package="controller_manager",
            executable="spawner",
            namespace=namespace or "/",
            arguments=[*controllers, "-c", SIM_MANAGER, "-p", str(path), "--controller-manager-timeout", "120"],
            one_shot=True,
        ),
    ]
