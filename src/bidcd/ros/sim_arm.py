"""The built-in simulated arm: a Franka's kinematics and limits, standing in for a driver and robot_state_publisher."""

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from bidcd.capture.franka import franka_urdf
from bidcd.capture.kinematics import Chain
from bidcd.capture.obstacles import Workcell
from bidcd.capture.straight_paths import position_on
from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.ros import qos
from bidcd.ros.collection_node import ROBOT_DESCRIPTION, CollectionNode
from bidcd.ros.diagnostics import Diagnostics, Health, Level
from bidcd.ros.running import run_node

COMMANDS = "sim_arm/trajectory"  # which no real controller listens to
RATE = 25.0


class SimArmNode(CollectionNode):
    def __init__(self) -> None:
        super().__init__("sim_arm")
        self._workcell = workcell = Workcell.of(self.cell)
        urdf = franka_urdf(workcell.base_frame, workcell.robot)
        self._chain = Chain.from_urdf(urdf, workcell.base_frame, workcell.robot)
        self._joints = np.array(workcell.robot.park)
        self._follow(JointTrajectory())
        description = self.create_publisher(String, self.network.name_of(ROBOT_DESCRIPTION), qos.latched())
        description.publish(String(data=urdf))
        self._states = self.create_publisher(JointState, self.network.name_of(topics.JOINT_STATES), qos.reliable())
        self._tf = self.create_publisher(TFMessage, topics.TF, qos.reliable())
        self.create_subscription(JointTrajectory, COMMANDS, self._follow, qos.reliable())
        self.create_timer(1 / RATE, self._tick)
        Diagnostics(self, lambda: Health(Level.OK, "Simulating"))

    def _follow(self, trajectory: JointTrajectory) -> None:
        """It starts from where the arm is. An empty one stops it."""
        waypoints = np.array([self._joints, *([point.positions for point in trajectory.points] or [self._joints])])
        lower, upper = self._chain.limits.T
        if np.any((waypoints < lower) | (waypoints > upper)):
            raise BidcdError("The simulated arm was sent past a joint limit.")
        times = [point.time_from_start.sec + point.time_from_start.nanosec / 1e9 for point in trajectory.points]
        self._waypoints, self._due = waypoints, self.network.now_ns() / 1e9 + np.array([0, *(times or [1])])

    def _tick(self) -> None:
        stamp_ns = self.network.now_ns()
        self._joints = position_on(self._waypoints, self._due, stamp_ns / 1e9)
        link = self._workcell.base_frame, self._workcell.robot.flange, self._chain.base_from_flange(self._joints)
        self._states.publish(encoding.joints_message(stamp_ns, self._chain.names, self._joints).cdr)
        self._tf.publish(encoding.tf_message(topics.TF, stamp_ns, [link]).cdr)


def main() -> None:
    run_node(SimArmNode)


if __name__ == "__main__":
    main()
