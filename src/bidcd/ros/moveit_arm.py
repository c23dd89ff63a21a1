"""An arm that MoveIt plans for and drives."""

import copy
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from action_msgs.srv import CancelGoal
from moveit.planning import MoveItPy
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, MoveItErrorCodes
from rclpy.node import Node
from shape_msgs.msg import SolidPrimitive

from bidcd.capture.arm import ACCELERATION, MotionError, PlanError, StoppedError
from bidcd.capture.obstacles import Solid, Workcell
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.ros.arms import GRACE, WatchedArm
from bidcd.ros.description import SIM_CONTROLLER, semantic_description
from bidcd.ros.markers import pose_message
from bidcd.ros.running import STOP_SIGNALS

PLANNING_ATTEMPTS = 3  # smoothing sometimes pushes a valid path into an obstacle
ERROR_NAMES = {
    getattr(MoveItErrorCodes, name): name for name in dir(MoveItErrorCodes) if name.isupper() and "SLOT" not in name
}

# Destroying a MoveItPy crashes, so each one lives until the process ends with os._exit.
_instances: list[MoveItPy] = []


class MoveItArm(WatchedArm):
    def __init__(self, node: Node, workcell: Workcell, urdf: str, *, hardware: bool) -> None:
        super().__init__(node, workcell, urdf)
        self._workcell, self._group = workcell, workcell.robot.group
        self._controller = workcell.robot.controller.lstrip("/") if hardware else SIM_CONTROLLER
        self._cancel = node.create_client(
            CancelGoal, f"/{self._controller}/follow_joint_trajectory/_action/cancel_goal"
        )
        self._parameters = self._moveit_parameters(urdf)
        self._execution: Future[Any] | None = None
        self._start_moveit()
        for number in STOP_SIGNALS:  # rclcpp took these, and would shut MoveIt down before the arm is stopped
            signal.signal(number, signal.getsignal(number))

    def is_free(self, joints: Array) -> bool:
        with self._moveit.get_planning_scene_monitor().read_only() as scene:
            return not scene.is_state_colliding(self._state(scene, joints), self._group, False)

    def _set_off(self, start: Array, goal: Array, called_off: Callable[[], bool]) -> float:
        try:
            patiently(self._check_controller, self._timeout, called_off)
        except NotReadyError as error:
            raise MotionError(str(error)) from None
        if self._execution and not self._execution.done():
            self._start_moveit()  # the last one waits for ever for a controller that died
        trajectory = self._plan(start, goal)
        time.sleep(0.05)  # planning holds the GIL, so a command that came meanwhile is heard only now
        if called_off():
            raise StoppedError
        execution: Future[Any] = Future()
        self._execution = execution

        def execute() -> None:
            execution.set_result(self._moveit.execute(trajectory, controllers=[self._controller]))

        threading.Thread(target=execute, daemon=True).start()
        return float(trajectory.duration)

    def _is_over(self, miss: Array) -> bool:
        if not (self._execution and self._execution.done()):
            return False
        if not (result := self._execution.result()):
            raise MotionError(f"{self._controller} ended it as {result.status}. Is it active, and the arm unlocked?")
        return True

    def _stop(self) -> None:
        """MoveIt's own stop blocks for ever, with the GIL, if the controller is dead. The request is repeated in
        case it overtook the goal."""
        deadline = time.monotonic() + GRACE
        self._cancel.call_async(CancelGoal.Request())
        while self._execution and not self._execution.done() and time.monotonic() < deadline:
            time.sleep(0.1)
            self._cancel.call_async(CancelGoal.Request())

    def _check_controller(self) -> None:
        if not self._cancel.service_is_ready():
            raise NotReadyError(f"Nothing offers /{self._controller}/follow_joint_trajectory. Check robot.controller.")

    def _plan(self, start: Array, goal: Array) -> Any:
        component = self._moveit.get_planning_component(self._group)
        with self._moveit.get_planning_scene_monitor().read_only() as scene:
            component.set_start_state(robot_state=self._state(scene, start))
            component.set_goal_state(robot_state=self._state(scene, goal))
        for _ in range(PLANNING_ATTEMPTS):
            if result := component.plan():
                return result.trajectory
        raise PlanError(f"MoveIt reports {ERROR_NAMES.get(result.error_code.val, result.error_code.val)}")

    def _state(self, scene: Any, joints: Array) -> Any:
        state = copy.copy(scene.current_state)
        state.set_joint_group_active_positions(self._group, joints)
        state.update()
        return state

    def _start_moveit(self) -> None:
        try:
            self._moveit = MoveItPy(f"bidcd_moveit_{len(_instances)}", config_dict=self._parameters)
        except RuntimeError as error:
            raise BidcdError(f"MoveIt did not start: {error}") from None
        _instances.append(self._moveit)
        model, robot = self._moveit.get_robot_model(), self._workcell.robot
        groups = {group.name: tuple(group.active_joint_model_names) for group in model.joint_model_groups}
        if groups.get(self._group) != self.chain.names:
            fitting = [name for name, joints in groups.items() if joints == self.chain.names]
            raise BidcdError(
                f"robot.group must be an SRDF group with the cell's joints: {', '.join(fitting) or 'none is'}."
            )
        with self._moveit.get_planning_scene_monitor().read_write() as scene:
            scene.current_state.update()
            for solid in self._workcell.obstacles:
                scene.apply_collision_object(_collision_object(solid, self._workcell.base_frame))
            for solid in self._workcell.payload:
                carried = _collision_object(solid, robot.flange)
                scene.process_attached_collision_object(
                    AttachedCollisionObject(link_name=robot.flange, object=carried, touch_links=self.chain.hand_links)
                )

    def _moveit_parameters(self, urdf: str) -> dict[str, Any]:
        robot = self._workcell.robot
        limits = {
            name: {
                "min_position": lower,
                "max_position": upper,
                "has_acceleration_limits": True,
                "max_acceleration": ACCELERATION,
            }
            for name, (lower, upper) in zip(self.chain.names, self.chain.limits.tolist(), strict=True)
        }
        before = ("ResolveConstraintFrames", "CheckStartStateBounds", "CheckStartStateCollision")
        after = ("AddTimeOptimalParameterization", "ValidateSolution")
        return {
            "robot_description": urdf,
            "robot_description_semantic": semantic_description(robot),
            "robot_description_planning": {"joint_limits": limits},
            "sensors": ["unused"],  # with none listed, MoveIt logs an error about its octomap
            "unused": {"sensor_plugin": ""},
            "planning_pipelines": {"pipeline_names": ["ompl"]},
            "ompl": {
                "planning_plugins": ["ompl_interface/OMPLPlanner"],
                "request_adapters": [f"default_planning_request_adapters/{name}" for name in before],
                "response_adapters": [f"default_planning_response_adapters/{name}" for name in after],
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
            "trajectory_execution": {"allowed_execution_duration_scaling": 1.5, "allowed_goal_duration_margin": GRACE},
            "moveit_controller_manager": "moveit_simple_controller_manager/MoveItSimpleControllerManager",
            "moveit_simple_controller_manager": {
                "controller_names": [self._controller],
                self._controller: {
                    "type": "FollowJointTrajectory",
                    "action_ns": "follow_joint_trajectory",
                    "joints": list(self.chain.names),
                },
            },
        }


def _collision_object(solid: Solid, frame: str) -> CollisionObject:
    message = CollisionObject(id=solid.name, operation=CollisionObject.ADD)
    message.header.frame_id = frame
    message.primitives = [SolidPrimitive(type=SolidPrimitive.BOX, dimensions=solid.size.tolist())]
    message.primitive_poses = [pose_message(solid.parent_from_centre)]
    return message
