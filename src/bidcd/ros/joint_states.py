"""Listening to the arm's driver itself, and not to a node that republishes its joint states."""

from functools import partial

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from sensor_msgs.msg import JointState

from bidcd.capture.arm_feed import ArmFeed
from bidcd.ros import qos
from bidcd.ros.driver_search import DriverSearch
from bidcd.ros.timers import every

SEARCH_PERIOD = 0.2  # seconds
SAMPLE_PERIOD = 0.02  # a Franka publishes at 1 kHz, which would take most of a core to read in Python


def listen_to_arm(node: Node, arm: ArmFeed) -> None:
    """Feed `arm` for as long as the node lives. Drivers may come later, and be restarted."""
    driver_search = DriverSearch(node, arm.topic)
    subscribed = {arm.topic}

    def search() -> None:
        if (sources := driver_search.driver_topics()) is None:
            return
        arm.sources = sources
        for topic in set(sources) - subscribed:
            subscribed.add(topic)
            add = partial(arm.add, topic=topic)
            node.create_subscription(
                JointState, topic, add, qos.best_effort(1), callback_group=_Sampler(node), raw=True
            )

    arm.sources = ()
    node.create_subscription(JointState, arm.topic, arm.add, qos.best_effort(5), raw=True)
    every(node, SEARCH_PERIOD, search)


class _Sampler(MutuallyExclusiveCallbackGroup):
    """Lets its subscription take one message a period. With a queue of one, that is the newest."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._is_due = True
        every(node, SAMPLE_PERIOD, self._open)

    def can_execute(self, entity: object) -> bool:
        return self._is_due and bool(super().can_execute(entity))

    def beginning_execution(self, entity: object) -> bool:
        self._is_due = False
        return bool(super().beginning_execution(entity))

    def _open(self) -> None:
        self._is_due = True
