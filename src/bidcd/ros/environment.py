"""The environment that nodes are started in."""

import os
import time
from pathlib import Path

import rclpy
from rclpy.node import Node

from bidcd.errors import BidcdError
from bidcd.messages import topics

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
PROFILE = Path(__file__).with_name("fastdds.xml")
# Each of these can lead to another machine.
NETWORK_VARIABLES = (
    PROFILE_VARIABLE,
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)
# Put before a command, this ends it when its parent dies, even by kill -9.
TIED_TO_PARENT = ("setpriv", "--pdeathsig", "INT")
DISCOVERY_TIME = 4.0  # Fast DDS may miss a node until it announces itself again, which it does every 3 s
LEAVING_TIME = 5.0


def large_images() -> dict[str, str]:
    """Return the environment for a process that publishes images. A user's own Fast DDS profile wins."""
    return {PROFILE_VARIABLE: os.environ.get(PROFILE_VARIABLE, str(PROFILE))}


def _has_arm(node: Node, topic: str) -> bool:
    """Whether anything publishes the topic but our viewer of stored scenes, whose tf has only a frame of its own."""
    return any(publisher.node_name != "viewer" for publisher in node.get_publishers_info_by_topic(topic))


def isolate_simulation(namespace: str = "") -> None:
    """Keep this process and its children on localhost, and out of any namespace that already has an arm."""
    for name in NETWORK_VARIABLES:
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    context = rclpy.Context()
    context.init(args=[])
    node = rclpy.create_node("_bidcd_lookout", context=context)
    try:
        time.sleep(DISCOVERY_TIME)
        deadline = time.monotonic() + LEAVING_TIME
        arm_topics = [namespace + topic for topic in (topics.JOINT_STATES, topics.TF)]
        while taken := [topic for topic in arm_topics if _has_arm(node, topic)]:
            if time.monotonic() > deadline:
                raise BidcdError(
                    f"An arm already publishes {taken[0]} in ROS domain {context.get_domain_id()}. "
                    "To simulate beside it, set another ROS_DOMAIN_ID or namespace. To use it, add hardware:=true."
                )
            time.sleep(0.1)
    finally:
        node.destroy_node()
        context.shutdown()
