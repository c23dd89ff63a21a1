"""The launch files on a full ROS 2, with this package built by colcon and sourced."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from ament_index_python.packages import get_packages_with_prefixes
from franka_cell import InstantArm, calibrated, cell_with
from ros_cell import Operator, assert_poses_are
from sensor_msgs.msg import CameraInfo, Image

from bidcd.capture.obstacles import Solid
from bidcd.capture.shelf import SceneBag
from bidcd.config.cell import default_cell
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.scenes.folder import SceneFolder

INSTALLED = set(get_packages_with_prefixes()) if os.environ.get("AMENT_PREFIX_PATH") else set()
GRASP_CLIENT = Path(__file__).parents[2] / "examples" / "grasp_client.py"
DRIVER = "lib/realsense2_camera/realsense2_camera_node"
HOUR = 3600


def needs(*packages):
    missing = sorted(set(packages) - INSTALLED)
    return pytest.mark.skipif(bool(missing), reason=f"needs a sourced ROS 2 workspace with {', '.join(missing)}")


pytestmark = needs("bidcd", "controller_manager", "moveit_py", "ros2launch")


@pytest.fixture
def launch(start):
    return lambda name, *before, **arguments: start(
        *before, "ros2", "launch", "bidcd", f"{name}.launch.py", *(f"{key}:={one}" for key, one in arguments.items())
    )


@pytest.fixture
def collect(launch, tmp_path):
    return lambda **arguments: launch("collect", **{"output": tmp_path, "rviz": False} | arguments)


@pytest.fixture
def scene(tmp_path):
    return SceneBag(tmp_path / "bags" / "scene_0000")


def within_2mm(output):
    return SceneFolder(output / "dataset" / "scene_0000").info.accuracy["depth_gt"]["all"]["within_2mm"]


@needs("ros2bag")
def test_30_views_through_moveit_give_a_bag_that_plays_and_ground_truth(
    collect, start, probe, wait_for, scene, tmp_path
):
    assert collect(views=30, depth_error=0).wait(HOUR) == 0
    assert len(scene.load_tour()) == 30
    assert_poses_are(scene.load_tour(), scene.path, default_cell(), tolerance=1e-3)
    assert within_2mm(tmp_path) >= 0.93

    depth, played = topics.CameraTopics.of("wrist_a").depth, []
    info = start("ros2", "bag", "info", scene.path)
    assert info.wait(300) == 0
    assert re.search(rf"Topic: {depth} \| Type: sensor_msgs/msg/Image \| Count: 30 ", info.log)
    probe.create_subscription(Image, depth, lambda cdr: played.append(len(cdr)), qos.reliable(30), raw=True)
    options = "--rate", 20, "--delay", 5, "--wait-for-all-acked", 10_000, "--disable-keyboard-controls"
    assert start("ros2", "bag", "play", scene.path, *options).wait(600) == 0
    wait_for(lambda: len(played) == 30)


def test_calibrating_cameras_whose_depth_is_warped_restores_ground_truth(collect, start, tmp_path):
    world, cell = {"views": 30, "speed": 1, "true_cell": "panda"}, tmp_path / "cell.yaml"
    assert collect(**world, layout="board", fusion=False, output=tmp_path / "board").wait(HOUR) == 0
    cell.write_text(default_cell().to_yaml())
    board = tmp_path / "board" / "bags" / "scene_0000"
    assert start(sys.executable, "-m", "bidcd", "calibrate", board, "--config", cell).wait(HOUR) == 0
    assert collect(**world, cell=cell).wait(HOUR) == 0
    assert within_2mm(tmp_path) >= 0.93


@pytest.mark.parametrize(
    "rmw", [pytest.param(rmw, marks=needs(rmw)) for rmw in ("rmw_fastrtps_cpp", "rmw_cyclonedds_cpp")]
)
def test_ctrl_c_mid_move_is_clean_and_the_next_launch_resumes(rmw, collect, wait_for, scene, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", rmw)
    first = collect(views=3, fusion=False)
    wait_for(lambda: "Stored view 1" in first.log or first.poll() is not None, 600)
    assert first.interrupt() == 0
    assert "Traceback" not in first.log
    assert scene.is_unfinished
    assert collect(views=3, fusion=False, speed=1).wait(HOUR) == 0
    assert scene.is_finished
    assert_poses_are(scene.load_tour(), scene.path, default_cell(), tolerance=1e-3)


def test_moveit_keeps_the_cameras_out_of_a_listed_obstacle(collect, probe, wait_for, scene, tmp_path):
    """The block stands among the viewpoints, and all joint states count, not only those at the stops."""
    block = {"x": [0.42, 0.58], "y": [0.14, 0.4], "z": [0, 0.36]}
    cell, operator = cell_with(obstacles={"block": block}), Operator(probe, wait_for)
    (tmp_path / "cell.yaml").write_text(cell.to_yaml())
    assert collect(cell=tmp_path / "cell.yaml", views=12, width=320, speed=0.5, fusion=False).wait(HOUR) == 0
    assert scene.is_finished
    arm = InstantArm(cell)
    flanges = arm.chain.base_from_flange(np.array(operator.poses))
    carried = np.array([(flanges @ solid.parent_from_centre)[:, :3, 3] for solid in arm.workcell.payload])
    assert Solid.between("block", list(block.values())).distance(carried.reshape(-1, 3)).min() > cell.robot.clearance


@needs("franka_description")
@pytest.mark.parametrize("shipped", ["fr3", "fer"])
def test_a_shipped_cell_matches_frankas_description(shipped, collect, scene):
    assert collect(cell=shipped, views=3, width=320, speed=1, fusion=False).wait(HOUR) == 0
    assert_poses_are(scene.load_tour(), scene.path, cell_with(shipped), tolerance=1e-3)


def test_killing_the_launch_ends_its_nodes_and_loses_no_view(collect, wait_for, scene):
    run = collect(views=8, width=320)
    wait_for(lambda: "Stored view 1" in run.log or run.poll() is not None, 600)
    run.kill()
    nodes = [Path(f"/proc/{pid}/exe") for pid in re.findall(r"process started with pid \[(\d+)", run.log)]
    wait_for(lambda: not any(node.exists() for node in nodes))
    assert scene.views >= 1
    assert_poses_are(scene.load_tour()[: scene.views], scene.path, default_cell(), tolerance=1e-3)


def test_a_mistake_or_a_crash_fails_the_launch(collect, wait_for):
    misspelt = collect(veiws=3)
    assert misspelt.wait(300) == 1
    assert "Unknown launch argument veiws" in misspelt.log

    run = collect(views=8, width=320)
    wait_for(lambda: "Stored view 1" in run.log or run.poll() is not None, 600)
    os.kill(int(re.search(r"\[ros2_control_node-\d+\]: process started with pid \[(\d+)", run.log)[1]), signal.SIGKILL)
    assert run.wait(300) == 1
    assert re.search(r"ros2_control_node-\d+ failed", run.log)


@pytest.fixture
def stand_in_hardware(start, start_node, tmp_path, monkeypatch):
    """A cell file whose arm is ros2_control's mock, and whose cameras are simulated behind a driver that idles."""
    from bidcd.ros.description import SIM_CONTROLLER

    cell, prefix = tmp_path / "cell.yaml", tmp_path / "driver"
    changes = {"robot": {"controller": SIM_CONTROLLER}, "recording": {"width": 320, "timeout": 120}}
    cell.write_text(calibrated(cell_with(**changes)).to_yaml())
    for name in "share/ament_index/resource_index/packages/realsense2_camera", DRIVER:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text("#!/bin/sh\nexec sleep infinity\n")
        (prefix / name).chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)
    start("ros2", "launch", Path(__file__).with_name("mock_arm.launch.py"))
    start_node("sim_cameras", cell=cell)
    return cell


def test_on_hardware_the_arm_waits_for_start_and_again_after_its_controller_stops_mid_move(
    stand_in_hardware, collect, probe, wait_for, scene
):
    from controller_manager_msgs.srv import SwitchController

    from bidcd.ros.description import SIM_CONTROLLER, SIM_MANAGER

    manager, operator = (
        probe.create_client(SwitchController, f"/{SIM_MANAGER}/switch_controller"),
        Operator(probe, wait_for),
    )

    def switch(change):
        request = SwitchController.Request(strictness=SwitchController.Request.STRICT, **{change: [SIM_CONTROLLER]})
        assert wait_for(manager.call_async(request).result).ok

    run = collect(hardware=True, cell=stand_in_hardware, views=3, scenes=1, fusion=False)
    wait_for(lambda: operator.state == "waiting" and manager.service_is_ready())
    assert operator.travel(100) == 0
    assert operator.call("planner/start").success
    operator.wait_for_motion()
    assert operator.call("planner/abort").success
    wait_for(lambda: operator.state == "waiting")
    operator.wait_for_rest()
    assert np.abs(operator.poses[-1] - scene.load_tour()[0]).max() > 0.02

    assert operator.call("planner/resume").success
    wait_for(lambda: scene.views)
    operator.wait_for_motion()
    switch("deactivate_controllers")
    wait_for(lambda: operator.state == "fault")
    assert "The move to view 2 failed" in run.log
    switch("activate_controllers")
    assert operator.travel(150) == 0

    assert operator.call("planner/start").success
    assert run.wait(HOUR) == 0
    assert scene.is_finished
    assert_poses_are(scene.load_tour(), scene.path, default_cell(), tolerance=1e-3)


@needs("cv_bridge", "tf2_ros_py", "tf_transformations")
def test_the_grasp_client_gets_a_completed_frame(collect, launch, start, probe, wait_for, tmp_path):
    collect(record_only=True, fusion=False)
    node = launch("complete", namespace="/camera/wrist_a", stream=False)
    info, streamed = "/camera/wrist_a/color/camera_info", []
    probe.create_subscription(CameraInfo, info, lambda one: streamed.append(one), qos.reliable())
    wait_for(lambda: streamed and "waiting for triggers" in node.log, 600)
    client = start(sys.executable, GRASP_CLIENT, "/camera/wrist_a", "-o", tmp_path / "scene.npz")
    assert client.wait(600) == 0
    position = np.array(re.search(r"xyz \[(.*?)\]", client.log)[1].split(), float)
    assert default_cell().workspace.contains(position)
    saved = np.load(tmp_path / "scene.npz")
    assert (saved["depth"].shape, saved["K"].shape) == ((720, 1280), (3, 3))
    assert 0.3 < np.median(saved["depth"]) < 0.8
    assert node.interrupt() == 0


@needs("rviz2")
@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs xvfb-run")
def test_rviz_shows_a_stored_scene(launch, start, probe, wait_for, tmp_path):
    bidcd = sys.executable, "-m", "bidcd"
    assert start(*bidcd, "simulate", "-o", tmp_path, "--views", 4, "--width", 320).wait(HOUR) == 0
    assert start(*bidcd, "gt", tmp_path / "scene_0000", "-o", tmp_path / "dataset").wait(HOUR) == 0
    run = launch("inspect", "xvfb-run", "--auto-servernum", scene=tmp_path / "dataset" / "scene_0000")
    shown = [f"/bidcd/scene/{name}" for name in ("mesh", "markers", "rgb", "depth", "depth_gt")]
    wait_for(lambda: all(probe.count_subscribers(topic) and probe.count_publishers(topic) for topic in shown))
    assert "ERROR" not in run.log
