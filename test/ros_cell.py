"""A running cell, as its operator sees it."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from franka_cell import InstantArm
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from bidcd.bags.bag import Bag
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.ros.collection_node import NAMESPACE, PLANNER_STATE


class Operator:
    def __init__(self, probe, wait_for, namespace=""):
        self._probe, self._wait_for, self._clients = probe, wait_for, {}
        self._nodes = namespace + NAMESPACE
        self.state, self.health, self.poses = None, {}, []
        state = f"{self._nodes}/{PLANNER_STATE}"
        probe.create_subscription(String, state, lambda m: setattr(self, "state", m.data), qos.latched())
        probe.create_subscription(JointState, namespace + topics.JOINT_STATES, self._on_joints, qos.best_effort())
        probe.create_subscription(DiagnosticArray, "/diagnostics", self._on_health, qos.reliable())

    def _on_joints(self, state):
        self.poses.append(
            [angle for name, angle in sorted(zip(state.name, state.position, strict=True)) if "finger" not in name]
        )

    def _on_health(self, array):
        self.health |= {status.name.removeprefix(f"{self._nodes}/"): status for status in array.status}

    def reported(self, node, key):
        values = self.health[node].values if node in self.health else []
        return next((pair.value for pair in values if pair.key == key), None)

    def call(self, service):
        if service not in self._clients:
            self._clients[service] = self._probe.create_client(Trigger, f"{self._nodes}/{service}")
        self._wait_for(self._clients[service].service_is_ready)
        return self._wait_for(self._clients[service].call_async(Trigger.Request()).result)

    def travel(self, samples):
        """Radians that the busiest joint covers over the next joint states."""
        first = len(self.poses)
        self._wait_for(lambda: len(self.poses) >= first + samples)
        return np.ptp(self.poses[first : first + samples], axis=0).max()

    def wait_for_motion(self):
        self._wait_for(lambda: self.travel(3) > 1e-3)

    def wait_for_rest(self):
        self._wait_for(lambda: self.travel(10) == 0)


def assert_poses_are(stops, bag, cell, tolerance=1e-6):
    reached = InstantArm(cell).chain.base_from_flange(np.array(stops))
    expected = [pose @ camera.mount.parent_from_camera for pose in reached for camera in cell.cameras.values()]
    np.testing.assert_allclose([frame.pose for frame in Bag(bag)], expected, atol=tolerance)
