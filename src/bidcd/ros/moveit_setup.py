"""Starting a MoveIt that only plans, and that no other node shares."""

import signal
import tempfile
import uuid
from pathlib import Path
from typing import Any

from moveit.planning import MoveItPy
from rclpy.node import Node
from ruamel.yaml import YAML

from bidcd.capture.arm import ACCELERATION
from bidcd.capture.kinematics import Chain
from bidcd.config.robot import Robot
from bidcd.errors import BidcdError
from bidcd.messages import topics
from bidcd.ros.description import semantic_description
from bidcd.ros.running import STOP_SIGNALS

REQUEST_ADAPTERS = ("ResolveConstraintFrames", "CheckStartStateBounds", "CheckStartStateCollision")
RESPONSE_ADAPTERS = ("AddTimeOptimalParameterization", "ValidateSolution")

# Destroying a MoveItPy crashes, so it lives until the process ends with os._exit.
_instances: list[MoveItPy] = []


def start_private_moveit(node: Node, robot: Robot, chain: Chain, urdf: str, joint_states: str) -> MoveItPy:
    """Start MoveIt in a hidden namespace, where the scene topics of RViz and of move_group do not reach it.

    Of the rest of the network it hears only the topic `joint_states`, for where a gripper's fingers are.
    """
    namespace = f"{node.get_namespace().rstrip('/')}/_moveit_{uuid.uuid4().hex[:8]}"
    remappings = {"joint_states": joint_states, topics.TF: "tf", topics.TF_STATIC: "tf_static"}
    with tempfile.TemporaryDirectory() as folder:
        # MoveItPy's `config_dict` is lost in a namespace, but a wildcard file is not.
        path = Path(folder) / "moveit.yaml"
        YAML().dump({"/**": {"ros__parameters": _parameters(robot, chain, urdf)}}, path)
        try:
            moveit = MoveItPy("moveit", namespace, [str(path)], provide_planning_service=False, remappings=remappings)
        except RuntimeError as error:
            raise BidcdError(f"MoveIt did not start: {error}") from None
    _instances.append(moveit)
    for number in STOP_SIGNALS:  # rclcpp took these, and would shut MoveIt down before the arm is stopped
        signal.signal(number, signal.getsignal(number))
    return moveit


def _parameters(robot: Robot, chain: Chain, urdf: str) -> dict[str, Any]:
    joint_limits = {
        name: {
            "min_position": lower,
            "max_position": upper,
            "has_acceleration_limits": True,
            "max_acceleration": ACCELERATION,
        }
        for name, (lower, upper) in zip(chain.names, chain.limits.tolist(), strict=True)
    }
    return {
        "robot_description": urdf,
        "robot_description_semantic": semantic_description(robot),
        "robot_description_planning": {"joint_limits": joint_limits},
        "planning_pipelines": {"pipeline_names": ["ompl"]},
        "ompl": {
            "planning_plugins": ["ompl_interface/OMPLPlanner"],
            "request_adapters": [f"default_planning_request_adapters/{name}" for name in REQUEST_ADAPTERS],
            "response_adapters": [f"default_planning_response_adapters/{name}" for name in RESPONSE_ADAPTERS],
            robot.group: {"longest_valid_segment_fraction": 0.001},
        },
        "plan_request_params": {
            "planning_pipeline": "ompl",
            "planner_id": "",
            "planning_time": 5.0,
            "planning_attempts": 1,
            "max_velocity_scaling_factor": float(robot.speed),  # both default to full speed
            "max_acceleration_scaling_factor": float(robot.speed),
        },
        # MoveIt logs errors unless it is given a sensor and a controller.
        "sensors": ["unused"],
        "unused": {"sensor_plugin": ""},
        "moveit_controller_manager": "moveit_simple_controller_manager/MoveItSimpleControllerManager",
        "moveit_simple_controller_manager": {
            "controller_names": ["unused"],
            "unused": {"type": "FollowJointTrajectory", "action_ns": "unused", "joints": list(chain.names)},
        },
    }
