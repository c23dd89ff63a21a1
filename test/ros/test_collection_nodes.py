"""The nodes of collection over real DDS, with the built-in arm."""

import sys
import time

import numpy as np
import pytest
from franka_cell import cell_with
from rclpy.duration import Duration
from rclpy.time import Time
from ros_cell import Operator, assert_poses_are
from rosgraph_msgs.msg import Clock
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from visualization_msgs.msg import Marker

from bidcd.bags.bag import Bag
from bidcd.capture.network import tf_remappings
from bidcd.capture.scene_bags import SceneBag
from bidcd.config.graph import GraphOptions
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.ros.sim_arm import COMMANDS

BIDCD = sys.executable, "-m", "bidcd"
CELL = cell_with(recording={"width": 320})


@pytest.fixture
def scene(tmp_path):
    return SceneBag(tmp_path / "bags" / "scene_0000")


@pytest.fixture
def start_cell(start_node, tmp_path):
    (tmp_path / "cell.yaml").write_text(CELL.to_yaml())
    shared = {"cell": tmp_path / "cell.yaml", "output": tmp_path, "moveit": False, "rviz": False, "fusion": False}

    def start_cell(*names, namespace="", **options):
        rules = [("__ns", f"{namespace}/bidcd"), *tf_remappings(GraphOptions(namespace=namespace))]
        arguments = [word for old, new in rules for word in ("-r", f"{old}:={new}")]
        return [start_node(name, *arguments, **shared | options) for name in names]

    return start_cell


def publish_clock(probe, start_ns):
    """Run /clock at the computer's pace, but from another time."""
    clock, offset_ns = probe.create_publisher(Clock, "/clock", qos.reliable()), start_ns - time.monotonic_ns()
    probe.create_timer(
        0.02, lambda: clock.publish(Clock(clock=Time(nanoseconds=time.monotonic_ns() + offset_ns).to_msg()))
    )


def test_the_services_work_and_a_controller_that_dies_mid_move_is_named(probe, start_cell, wait_for, scene):
    """This cell has a namespace, and follows /clock."""
    operator, options = Operator(probe, wait_for, "/cell_a"), {"views": 8, "speed": 0.3, "use_sim_time": True}
    publish_clock(probe, start_ns=1000 * 10**9)
    arm, planner, *others = start_cell("sim_arm", "planner", "recorder", "sim_cameras", namespace="/cell_a", **options)
    wait_for(lambda: scene.views)
    assert not operator.call("planner/start").success
    assert operator.call("planner/pause").success
    operator.wait_for_rest()
    assert operator.state == "paused"
    assert operator.call("planner/resume").success

    operator.wait_for_motion()
    assert operator.call("planner/abort").success
    wait_for(lambda: operator.state == "waiting")
    operator.wait_for_rest()
    assert operator.travel(25) == 0
    assert operator.call("planner/resume").success
    assert set(operator.health) == {"sim_arm", "planner", "recorder", "sim_cameras"}
    shared = {topic for topic, _ in probe.get_topic_names_and_types() if not topic.startswith("/cell_a/")}
    assert shared <= {"/clock", "/diagnostics", "/parameter_events", "/rosout"}

    operator.wait_for_motion()
    arm.kill()
    assert planner.wait(300) == 1
    assert f"/cell_a{topics.JOINT_STATES} has been silent" in planner.log
    assert [node.interrupt() for node in others] == [0, 0]
    assert scene.is_unfinished
    assert_poses_are(scene.load_tour()[: scene.views], scene.path, CELL)
    assert all(frame.stamp_ns < 2000 * 10**9 for frame in Bag(scene.path))


def test_a_silent_camera_is_named_before_the_arm_moves(probe, start_cell, wait_for, scene, tmp_path):
    unplugged, impatient = tmp_path / "unplugged.yaml", tmp_path / "impatient.yaml"
    unplugged.write_text(CELL.model_copy(update={"cameras": {"wrist_b": CELL.cameras["wrist_b"]}}).to_yaml())
    impatient.write_text(cell_with(recording={"width": 320, "timeout": 1.5}).to_yaml())
    operator = Operator(probe, wait_for)
    start_cell("sim_arm", "sim_cameras", true_cell=unplugged)
    start_cell("recorder", cell=impatient)
    wait_for(lambda: operator.reported("recorder", "wrist_b rate (Hz)") not in (None, "0.0"))

    (planner,) = start_cell("planner")
    assert planner.wait(300) == 1
    assert "Camera wrist_a: Nothing has arrived on /camera/wrist_a/" in planner.log
    wait_for(lambda: "wrist_a" in operator.health["recorder"].message)
    assert np.ptp(operator.poses, axis=0).max() == 0
    assert not scene.path.exists()


def test_record_only_follows_a_guided_arm_and_the_doctor_sees_the_cell(probe, start, start_cell, wait_for, scene):
    operator, hand = (
        Operator(probe, wait_for),
        probe.create_publisher(JointTrajectory, f"/bidcd/{COMMANDS}", qos.reliable()),
    )
    start_cell("sim_arm", "sim_cameras", "recorder", "preview", record_only=True)
    surfaces = []
    probe.create_subscription(Marker, "/bidcd/preview/surface", lambda cdr: surfaces.append(len(cdr)), 5, raw=True)
    wait_for(lambda: {"sim_arm", "sim_cameras", "recorder"} <= set(operator.health) and hand.get_subscription_count())
    stops = [np.add(CELL.robot.park, [turn, 0.3, 0, 0, 0, 0.1, 0]) for turn in (0.1, -0.1)]
    for count, stop in enumerate(stops, start=1):
        point = JointTrajectoryPoint(positions=stop.tolist(), time_from_start=Duration(seconds=0.3).to_msg())
        hand.publish(JointTrajectory(points=[point]))
        wait_for(lambda count=count: scene.views == count)
        wait_for(lambda count=count: sum(size > 10**5 for size in surfaces) == count)

    doctor = start(*BIDCD, "doctor", "--config", scene.path.parents[1] / "cell.yaml")
    assert doctor.wait(300) == 0
    assert doctor.log.count("table at z") == 2
    assert operator.call("recorder/finish_scene").success
    assert scene.is_finished
    assert_poses_are(stops, scene.path, CELL)


def test_a_missing_cad_folder_is_named_before_anything_is_collected(start_cell, tmp_path):
    (tmp_path / "with_parts.yaml").write_text(f"{CELL.to_yaml()}parts: absent\n")
    (fusion,) = start_cell("fusion", cell=tmp_path / "with_parts.yaml")
    assert fusion.wait(120) == 1
    assert "absent does not exist" in fusion.log
