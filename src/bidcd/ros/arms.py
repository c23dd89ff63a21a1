"""Arms as the planner drives them over ROS."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from bidcd.capture.arm import ARRIVED, MotionError, StoppedError
from bidcd.capture.arm_feed import ArmFeed
from bidcd.capture.kinematics import Chain
from bidcd.capture.obstacles import Workcell
from bidcd.capture.straight_paths import StraightPaths
from bidcd.capture.waiting import POLL, NotReadyError, patiently
from bidcd.geometry.arrays import Array
from bidcd.ros import qos
from bidcd.ros.collection_node import CollectionNode
from bidcd.ros.joint_states import listen_to_arm
from bidcd.ros.sim_arm import COMMANDS

IN_PLACE = 1e-3
GRACE = 5.0  # seconds that a move may run over, and that joint states may pause
SLOWEST_SHARE = 0.05  # of the planned speed: a teach pendant's slider, or a slow simulator, stretches a move
PROGRESS = 0.005  # radians: an arm that turns no joint this far within `GRACE` stands still


class WatchedArm(ABC):
    """A move counts as made only when the joint states show it, whatever the controller reports."""

    def __init__(self, node: CollectionNode, workcell: Workcell, urdf: str) -> None:
        self.chain = Chain.from_urdf(urdf, workcell.base_frame, workcell.robot)
        self._feed, self._timeout = ArmFeed(self.chain.names, node.network), workcell.cell.recording.timeout
        listen_to_arm(node, self._feed)

    @abstractmethod
    def is_free(self, joints: Array) -> bool: ...

    @abstractmethod
    def _set_off(self, start: Array, goal: Array, called_off: Callable[[], bool]) -> float:
        """Plan, and send the arm on its way. Returns the seconds that it should take."""

    @abstractmethod
    def _is_over(self, miss: Array) -> bool:
        """Whether the controller is done with the move, given each joint's distance from the goal.
        Raises MotionError if it gave up."""

    @abstractmethod
    def _stop(self) -> None: ...

    def is_at(self, joints: Array) -> bool:
        try:
            return bool(np.abs(self._feed.positions() - joints).max() <= ARRIVED)
        except NotReadyError:
            return False

    def move_to(self, joints: Array, called_off: Callable[[], bool]) -> None:
        start = self._positions(self._timeout, called_off)
        if np.abs(start - joints).max() < IN_PLACE:
            return
        self._check_limits(start)
        seconds = self._set_off(start, joints, called_off)
        try:
            self._watch(start, joints, seconds, called_off)
        except BaseException:
            self._stop()
            raise

    def _check_limits(self, start: Array) -> None:
        for name, angle, (lower, upper) in zip(self.chain.names, start, self.chain.limits, strict=True):
            if not lower <= angle <= upper:
                raise MotionError(
                    f"{name} is at {angle:.3f} rad, outside the cell's limits of {lower:g} to {upper:g}. "
                    "Guide the arm to somewhere near robot.park."
                )

    def _watch(self, start: Array, goal: Array, seconds: float, called_off: Callable[[], bool]) -> None:
        """Return once the arm has arrived. It may be late for as long as it keeps moving, but not for ever."""
        began = time.monotonic()
        deadline, last_deadline = began + 1.5 * seconds + GRACE, began + seconds / SLOWEST_SHARE + GRACE
        milestone = start
        while True:
            positions = self._positions(GRACE, called_off)
            miss = np.abs(positions - goal)
            if self._is_over(miss) and miss.max() <= ARRIVED:
                return
            if np.abs(positions - milestone).max() > PROGRESS:
                milestone, deadline = positions, max(deadline, time.monotonic() + GRACE)
            if time.monotonic() > min(deadline, last_deadline):
                raise MotionError(
                    f"the controller did not complete it, and {self.chain.names[int(miss.argmax())]} is "
                    f"{miss.max():.3f} rad from its goal. Is the controller alive?"
                )
            time.sleep(POLL)

    def _positions(self, timeout: float, called_off: Callable[[], bool]) -> Array:
        try:
            return patiently(self._feed.positions, timeout, called_off)
        except NotReadyError as error:
            raise MotionError(str(error)) from None


class BuiltInArm(WatchedArm):
    """Drives the `sim_arm` node."""

    def __init__(self, node: CollectionNode, workcell: Workcell, urdf: str) -> None:
        super().__init__(node, workcell, urdf)
        self._paths = StraightPaths(self.chain, workcell)
        self._commands = node.create_publisher(JointTrajectory, COMMANDS, qos.reliable())

    def is_free(self, joints: Array) -> bool:
        return self._paths.is_free(joints)

    def _set_off(self, start: Array, goal: Array, called_off: Callable[[], bool]) -> float:
        waypoints, due = self._paths.plan(start, goal)
        points = [
            JointTrajectoryPoint(positions=joints.tolist(), time_from_start=Duration(seconds=seconds).to_msg())
            for joints, seconds in zip(waypoints[1:], due[1:].tolist(), strict=True)
        ]
        if called_off():
            raise StoppedError
        self._commands.publish(JointTrajectory(joint_names=self.chain.names, points=points))
        return float(due[-1])

    def _is_over(self, miss: Array) -> bool:
        return bool(miss.max() < 1e-9)

    def _stop(self) -> None:
        self._commands.publish(JointTrajectory())
