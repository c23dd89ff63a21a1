"""Sending trajectories to a joint_trajectory_controller.

MoveIt could do this, but its client cannot be asked whether it has connected, and hangs if the controller dies.
"""

import time
from dataclasses import dataclass

from action_msgs.msg import GoalStatus
from action_msgs.srv import CancelGoal
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient
from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from bidcd.capture.arm import MotionError
from bidcd.capture.waiting import NotReadyError

CANCELLING_TIME = 2.0  # seconds for which a cancellation is repeated, in case it overtook its goal
CANCELLING_PERIOD = 0.1


@dataclass
class _Move:
    is_withdrawn: bool = False
    is_over: bool = False
    failure: str = ""


class TrajectoryController:
    """A controller's action, for use from a thread other than the executor's."""

    def __init__(self, node: Node, name: str) -> None:
        """`name` is the controller's full name."""
        self._node, self._name = node, name
        self._action = f"{name}/follow_joint_trajectory"
        self._client = ActionClient(node, FollowJointTrajectory, self._action)
        self._canceller = node.create_client(CancelGoal, f"{self._action}/_action/cancel_goal")
        self._move = _Move(is_over=True)

    def check_connected(self) -> None:
        if not (self._client.server_is_ready() and self._canceller.service_is_ready()):
            raise NotReadyError(f"Nothing offers {self._action}. Check robot.controller.")

    def send(self, trajectory: JointTrajectory) -> None:
        self._move = _Move()
        # rclpy's action client can lose an answer to a request from any thread but the executor's.
        self._node.executor.create_task(self._follow, trajectory, self._move)

    def has_succeeded(self) -> bool:
        """Whether the controller has finished the last trajectory. Raises MotionError if it gave up."""
        if self._move.failure:
            raise MotionError(f"{self._name} {self._move.failure}. Is it active, and the arm unlocked?")
        return self._move.is_over

    def stop(self) -> None:
        """Cancel all of the controller's goals. This also works once the executor has ended, after Ctrl-C."""
        self._move.is_withdrawn = True
        deadline = time.monotonic() + CANCELLING_TIME
        while True:
            self._canceller.call_async(CancelGoal.Request())
            if self._move.is_over or time.monotonic() > deadline:
                return
            time.sleep(CANCELLING_PERIOD)

    async def _follow(self, trajectory: JointTrajectory, move: _Move) -> None:
        if not move.is_withdrawn:
            move.failure = await self._failure_of(trajectory, move)
        move.is_over = True

    async def _failure_of(self, trajectory: JointTrajectory, move: _Move) -> str:
        goal = await self._client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory))
        if not goal.accepted:
            return "refused it"
        if move.is_withdrawn:
            goal.cancel_goal_async()
        outcome = await goal.get_result_async()
        if outcome.status == GoalStatus.STATUS_SUCCEEDED:
            return ""
        reason = outcome.result.error_string.strip().rstrip(".")
        return "did not finish it" + (f" ({reason})" if reason else "")
