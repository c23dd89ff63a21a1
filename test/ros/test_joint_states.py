"""Finding the arm's driver in a graph like the one that Franka's launch files make."""

import time

import pytest
import rclpy
from sensor_msgs.msg import JointState

from bidcd.capture.arm_feed import ArmFeed
from bidcd.messages import encoding, topics
from bidcd.ros import qos
from bidcd.ros.joint_states import driver_topics, listen_to_arm

DRIVER, GRIPPER = "/franka/joint_states", "/franka_gripper/joint_states"


@pytest.fixture
def republisher(probe):
    node = rclpy.create_node("joint_state_publisher", context=probe.context)
    yield node
    node.destroy_node()


def test_the_driver_is_read_in_place_of_the_node_that_republishes_it(probe, republisher, wait_for):
    assert driver_topics(probe) is None
    copy = republisher.create_publisher(JointState, topics.JOINT_STATES, qos.reliable())
    wait_for(lambda: driver_topics(probe) == [])
    for topic in (DRIVER, GRIPPER):
        republisher.create_subscription(JointState, topic, lambda _: None, qos.reliable())
    wait_for(lambda: driver_topics(probe) == [DRIVER, GRIPPER])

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
    assert wait_for(lambda: driver_topics(probe)) == [topics.JOINT_STATES]
