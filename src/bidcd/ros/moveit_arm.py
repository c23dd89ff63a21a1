"""An arm that MoveIt plans for, and a joint_trajectory_controller drives."""

import copy
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, MoveItErrorCodes
from shape_msgs.msg import SolidPrimitive

from bidcd.capture.arm import MotionError, PlanError, StoppedError
from bidcd.capture.collision_model import check_collision_model
from bidcd.capture.obstacles import Solid, Workcell
from bidcd.capture.waiting import NotReadyError, patiently
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.messages import topics
from bidcd.ros.arms import GRACE, WatchedArm
from bidcd.ros.collection_node import CollectionNode
from bidcd.ros.controller import TrajectoryController
from bidcd.ros.description import SIM_CONTROLLER, robot_description
from bidcd.ros.markers import pose_message
from bidcd.ros.moveit_setup import start_private_moveit

PLANNING_ATTEMPTS = 3  # smoothing sometimes pushes a valid path into an obstacle
START_TOLERANCE = 0.01  # radians between the arm and a trajectory's start; the controller would jump across them
ERROR_NAMES = {
    getattr(MoveItErrorCodes, name): name for name in dir(MoveItErrorCodes) if name.isupper() and "SLOT" not in name
}
LINK_SHAPES = re.compile(r"'(.+)' with (\d+) geoms")  # in MoveIt's summary of a model, which alone tells them


class MoveItArm(WatchedArm):
    def __init__(self, node: CollectionNode, workcell: Workcell, urdf: str) -> None:
        super().__init__(node, workcell, urdf)
        robot = workcell.robot
        self._group = robot.group
        controller = robot.controller.lstrip("/") if node.options.hardware else SIM_CONTROLLER
        self._controller = TrajectoryController(node, node.network.name_of(f"/{controller}"))
        self._moveit = start_private_moveit(node, robot, self.chain, urdf, node.network.name_of(topics.JOINT_STATES))
        self._monitor = self._moveit.get_planning_scene_monitor()
        model = self._moveit.get_robot_model()
        self._check_group(model)
        loaded_shapes = {link: int(count) for link, count in LINK_SHAPES.findall(model.get_model_info())}
        check_collision_model(urdf, loaded_shapes, robot, robot_description(robot) if robot.urdf else None)
        self._add_solids(workcell)
        self._whole_scene = self._scene_contents()

    def is_free(self, joints: Array) -> bool:
        with self._monitor.read_only() as scene:
            return not scene.is_state_colliding(self._state(scene, joints), self._group, False)

    def _set_off(self, start: Array, goal: Array, called_off: Callable[[], bool]) -> float:
        try:
            patiently(self._controller.check_connected, self._timeout, called_off)
        except NotReadyError as error:
            raise MotionError(str(error)) from None
        try:
            trajectory = self._plan(start, goal)
        finally:  # a changed scene is also the truer reason for a plan that failed
            self._check_scene()
        message = trajectory.get_robot_trajectory_msg().joint_trajectory
        time.sleep(0.05)  # planning holds the GIL, so commands and joint states that came meanwhile are heard only now
        if np.abs(self._positions(GRACE, called_off) - start).max() > START_TOLERANCE:
            raise MotionError("something else moved the arm while the move was planned.")
        if called_off():
            raise StoppedError
        self._controller.send(message)
        return float(trajectory.duration)

    def _is_over(self, miss: Array) -> bool:
        return self._controller.has_succeeded()

    def _stop(self) -> None:
        self._controller.stop()

    def _plan(self, start: Array, goal: Array) -> Any:
        component = self._moveit.get_planning_component(self._group)
        with self._monitor.read_only() as scene:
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

    def _check_group(self, model: Any) -> None:
        groups = {group.name: tuple(group.active_joint_model_names) for group in model.joint_model_groups}
        if groups.get(self._group) != self.chain.names:
            fitting = [name for name, joints in groups.items() if joints == self.chain.names]
            raise BidcdError(
                f"robot.group must be an SRDF group with the cell's joints: {', '.join(fitting) or 'none is'}."
            )

    def _add_solids(self, workcell: Workcell) -> None:
        flange = workcell.robot.flange
        with self._monitor.read_write() as scene:
            scene.current_state.update()
            for solid in workcell.obstacles:
                scene.apply_collision_object(_collision_object(solid, workcell.base_frame))
            for solid in workcell.payload:
                carried = _collision_object(solid, flange)
                scene.process_attached_collision_object(
                    AttachedCollisionObject(link_name=flange, object=carried, touch_links=self.chain.hand_links)
                )
        obstacles, payload, *_ = self._scene_contents()
        added = {obstacle.id for obstacle in obstacles} | {carried.object.id for carried in payload}
        if refused := [solid.name for solid in (*workcell.obstacles, *workcell.payload) if solid.name not in added]:
            raise BidcdError(f"MoveIt did not take {', '.join(refused)} into its planning scene.")

    def _check_scene(self) -> None:
        if self._scene_contents() != self._whole_scene:
            raise MotionError("something has changed the planner's obstacles. Launch again to restore them.")

    def _scene_contents(self) -> tuple[Any, ...]:
        """All that decides what collides, apart from the joint angles: obstacles and payload come first."""
        with self._monitor.read_only() as scene:
            message = scene.planning_scene_message
        return (
            message.world.collision_objects,
            message.robot_state.attached_collision_objects,
            message.allowed_collision_matrix,
            message.link_padding,
            message.link_scale,
        )


def _collision_object(solid: Solid, frame: str) -> CollisionObject:
    message = CollisionObject(id=solid.name, operation=CollisionObject.ADD)
    message.header.frame_id = frame
    message.primitives = [SolidPrimitive(type=SolidPrimitive.BOX, dimensions=solid.size.tolist())]
    message.primitive_poses = [pose_message(solid.parent_from_centre)]
    return message
