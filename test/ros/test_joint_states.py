"""Finding the arm's driver in a graph like the one that Franka's launch files make."""

import time

import pytest
import rclpy
from sensor_msgs.msg import JointState
from spinning import spinning

from bidcd.capture.arm_feed import ArmFeed
from bidcd.messages import encoding, topics
from bidcd.ros import driver_search, qos
from bidcd.ros.driver_search import DriverSearch
from bidcd.ros.joint_states import listen_to_arm

DRIVER, GRIPPER = "/franka/joint_states", "/franka_gripper/joint_states"


@pytest.fixture
def republisher(probe):
    """A joint_state_publisher under another name."""
    node = rclpy.create_node("merger", namespace="/franka", context=probe.context)
    node.declare_parameters("", [("source_list", [DRIVER, GRIPPER]), ("publish_default_positions", True), ("rate", 30)])
    with spinning(node):
        yield node


def test_the_driver_is_read_in_place_of_the_node_that_republishes_it(probe, republisher, wait_for):
    search = DriverSearch(probe)
    assert search.driver_topics() is None
    copy = republisher.create_publisher(JointState, topics.JOINT_STATES, qos.reliable())
    wait_for(lambda: search.driver_topics() == [])
    for topic in (DRIVER, GRIPPER):
        republisher.create_subscription(JointState, topic, lambda _: None, qos.reliable())
    wait_for(lambda: search.driver_topics() == [DRIVER, GRIPPER])

    driver, arm = probe.create_publisher(JointState, DRIVER, qos.reliable()), ArmFeed(["elbow"])
    listen_to_arm(probe, arm)

    def is_read(angle):
        copy.publish(encoding.joints_message(time.time_ns(), ["elbow"], [0.0]).cdr)
        driver.publish(encoding.joints_message(time.time_ns(), ["elbow"], [angle]).cdr)
        return [message.decoded().position[0] for message in arm.messages] == [angle]

    wait_for(lambda: is_read(0.5))
    wait_for(lambda: is_read(0.6))
    assert arm.sources == [DRIVER]
    assert [stream.topic for stream in arm.streams] == [DRIVER]


def test_a_driver_that_publishes_joint_states_itself_is_read_there_and_not_at_its_commands(probe, wait_for):
    probe.create_subscription(JointState, "/joint_commands", lambda _: None, qos.reliable())
    probe.create_publisher(JointState, topics.JOINT_STATES, qos.reliable())
    assert wait_for(DriverSearch(probe).driver_topics) == [topics.JOINT_STATES]


@pytest.mark.parametrize(("name", "sources"), [("joint_state_publisher", []), ("arm", [topics.JOINT_STATES])])
def test_a_node_that_never_answers_is_judged_by_its_name(name, sources, probe, wait_for, monkeypatch):
    monkeypatch.setattr(driver_search, "ANSWER_TIME", 0.1)
    never_spun = rclpy.create_node(name, context=probe.context)
    never_spun.create_publisher(JointState, topics.JOINT_STATES, qos.reliable())
    search = DriverSearch(probe)
    wait_for(lambda: search.driver_topics() is not None)
    assert search.driver_topics() == sources
    never_spun.destroy_node()
