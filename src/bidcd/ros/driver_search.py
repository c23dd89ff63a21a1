"""Finding the topics of the arm's driver in the ROS graph, behind any joint_state_publisher.

That node repeats the last values for ever, under fresh stamps, so it makes a frozen arm look alive.
"""

import time
from typing import Any

from rcl_interfaces.srv import ListParameters
from rclpy.node import Node

from bidcd.messages import topics

REPUBLISHER_NAME = "joint_state_publisher"
REPUBLISHER_PARAMETERS = {"source_list", "publish_default_positions"}  # it declares these under any name
UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"  # a publisher can be discovered before its node
ANSWER_TIME = 3.0  # seconds
MAX_REQUESTS = 20  # to one node. A service that has only just been discovered can lose its answer


class DriverSearch:
    """Poll it while the node spins, since it asks the publishers' nodes for their parameters."""

    def __init__(self, node: Node, joint_states: str = topics.JOINT_STATES) -> None:
        self._node = node
        self._joint_states = joint_states
        self._checks: dict[bytes, _RepublisherCheck] = {}  # by publisher, so that a restarted node is asked again

    def driver_topics(self) -> list[str] | None:
        """Return the topics that joint states start from, or None while the graph cannot tell."""
        publishers = self._node.get_publishers_info_by_topic(self._joint_states)
        if not publishers or any(publisher.node_name == UNKNOWN_NODE for publisher in publishers):
            return None
        verdicts = {_node_of(publisher): self._is_republisher(publisher) for publisher in publishers}
        if None in verdicts.values():
            return None
        republishers = {name for name, is_republisher in verdicts.items() if is_republisher}
        sources = sorted(self._topics_read_by(republishers) - {self._joint_states})
        if sources:
            # A launch file lists the gripper's topic even where there is no gripper.
            return [topic for topic in sources if self._node.count_publishers(topic)] or sources
        has_driver = not all(verdicts.values())
        return [self._joint_states] if has_driver else []

    def _is_republisher(self, publisher: Any) -> bool | None:
        publisher_id = bytes(publisher.endpoint_gid)
        if publisher_id not in self._checks:
            self._checks[publisher_id] = _RepublisherCheck(self._node, _node_of(publisher))
        return self._checks[publisher_id].poll()

    def _topics_read_by(self, readers: set[str]) -> set[str]:
        """Return the joint state topics that any of these nodes subscribes to."""
        if not readers:
            return set()
        candidates = [topic for topic, types in self._node.get_topic_names_and_types() if topics.JOINTS_TYPE in types]
        return {topic for topic in candidates if readers & self._subscribers_of(topic)}

    def _subscribers_of(self, topic: str) -> set[str]:
        return set(map(_node_of, self._node.get_subscriptions_info_by_topic(topic)))


class _RepublisherCheck:
    """Tells a joint_state_publisher by its parameters. A node that does not list them is judged by its name."""

    def __init__(self, node: Node, other_node: str) -> None:
        self._other_node = other_node
        self._client = node.create_client(ListParameters, f"{other_node}/list_parameters")
        self._deadline = time.monotonic() + ANSWER_TIME
        self._requests: list[Any] = []

    def poll(self) -> bool | None:
        """Return whether the other node is one, or None while its answer is awaited."""
        for request in self._requests:
            if request.done():
                return set(request.result().result.names) >= REPUBLISHER_PARAMETERS
        if len(self._requests) < MAX_REQUESTS and self._client.service_is_ready():
            self._requests.append(self._client.call_async(ListParameters.Request()))
        if time.monotonic() < self._deadline:
            return None
        return REPUBLISHER_NAME in self._other_node.rpartition("/")[2]


def _node_of(endpoint: Any) -> str:
    """Return the full name of a publisher's or a subscription's node."""
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"
