"""Listening to the arm's driver itself, which the ROS graph finds behind any joint_state_publisher."""

from functools import partial

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from sensor_msgs.msg import JointState

from bidcd.capture.arm_feed import ArmFeed
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.ros.timers import every

REPUBLISHER = "joint_state_publisher"  # it repeats the last values for ever, under fresh stamps
UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # a publisher can be discovered before its node
SEARCH_PERIOD = 0.2  # seconds
SAMPLE_PERIOD = 0.02  # a Franka publishes at 1 kHz, which would take most of a core to read in Python


def listen_to_arm(node: Node, arm: ArmFeed) -> None:
    """Feed `arm` for as long as the node lives. Drivers may come later, and be restarted."""
    subscribed = {arm.topic}

    def search() -> None:
        if (sources := driver_topics(node, arm.topic)) is None:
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


def driver_topics(node: Node, joint_states: str = topics.JOINT_STATES) -> list[str] | None:
    """The topics that joint states start from. None while the graph cannot tell."""
    publishers = node.get_publishers_info_by_topic(joint_states)
    names = [publisher.node_name for publisher in publishers]
    if not names or UNKNOWN_NODE in names:
        return None
    republishers = {(one.node_namespace, one.node_name) for one in publishers if REPUBLISHER in one.node_name}
    if republishers and (sources := sorted(_topics_read_by(node, republishers) - {joint_states})):
        # A launch file lists the gripper's topic even where there is no gripper.
        return [topic for topic in sources if node.count_publishers(topic)] or sources
    return [joint_states] if any(REPUBLISHER not in name for name in names) else []


def _topics_read_by(node: Node, readers: set[tuple[str, str]]) -> set[str]:
    """The joint state topics that these nodes, each a namespace and a name, subscribe to."""
    candidates = [topic for topic, types in node.get_topic_names_and_types() if topics.JOINTS_TYPE in types]
    return {
        topic
        for topic in candidates
        if any((one.node_namespace, one.node_name) in readers for one in node.get_subscriptions_info_by_topic(topic))
    }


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
