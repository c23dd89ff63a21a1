"""The launch files on a full ROS 2, with this package built by colcon and sourced."""

import os
import re
import shutil
import signal
import sys
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from ament_index_python.packages import get_packages_with_prefixes
from franka_cell import InstantArm, calibrated, cell_with
from ros_cell import Operator, assert_poses_are
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import InteractiveMarkerFeedback, InteractiveMarkerUpdate

from bidcd.bags.bag import Bag
from bidcd.capture.obstacles import Solid
from bidcd.capture.scene_bags import SceneBag
from bidcd.config.cell import default_cell
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.scenes.folder import SceneFolder

INSTALLED = set(get_packages_with_prefixes()) if os.environ.get("AMENT_PREFIX_PATH") else set()
GRASP_CLIENT = Path(__file__).parents[2] / "examples" / "grasp_client.py"
MOVEIT = {"controller_manager", "moveit_py"}
HAS_MOVEIT = INSTALLED >= MOVEIT
HOUR = 3600


def needs(*packages):
    missing = sorted(set(packages) - INSTALLED)
    return pytest.mark.skipif(bool(missing), reason=f"needs a sourced ROS 2 workspace with {', '.join(missing)}")


pytestmark = needs("bidcd", "ros2launch")
needs_moveit = needs(*MOVEIT)


@pytest.fixture
def launch(start):
    return lambda name, *before, **arguments: start(
        *before, "ros2", "launch", "bidcd", f"{name}.launch.py", *(f"{key}:={one}" for key, one in arguments.items())
    )


@pytest.fixture
def collect(launch, tmp_path):
    """Launch collection. Without MoveIt, the tests that are not about it use the built-in arm."""

    def collect(**arguments):
        defaults = {"output": tmp_path, "rviz": False}
        if not (HAS_MOVEIT or arguments.get("hardware")):
            defaults["moveit"] = False
        return launch("collect", **defaults | arguments)

    return collect


@pytest.fixture
def install_idle(tmp_path, monkeypatch):
    """Install a package whose executable does nothing, in front of any real one."""
    prefix = tmp_path / "idle"
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)

    def install_idle(package, executable):
        for name in f"share/ament_index/resource_index/packages/{package}", f"lib/{package}/{executable}":
            (prefix / name).parent.mkdir(parents=True)
            (prefix / name).write_text("#!/bin/sh\nexec sleep infinity\n")
            (prefix / name).chmod(0o755)

    return install_idle


@pytest.fixture
def scene(tmp_path):
    return SceneBag(tmp_path / "bags" / "scene_0000")


def pid_of(executable, run):
    return int(re.search(rf"\[{executable}-\d+\]: process started with pid \[(\d+)", run.log)[1])


def within_2mm(output):
    return SceneFolder(output / "dataset" / "scene_0000").info.accuracy["depth_gt"]["all"]["within_2mm"]


@needs("ros2bag")
@needs_moveit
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


def keep_clearing_the_scene(probe, namespace=""):
    """Send all that RViz's MotionPlanning panel can, ten times a second. Returns the publishers."""
    from moveit_msgs.msg import AttachedCollisionObject, CollisionObject, PlanningScene, PlanningSceneWorld

    remove_all = CollisionObject(operation=CollisionObject.REMOVE)
    messages = {
        "planning_scene": PlanningScene(),
        "planning_scene_world": PlanningSceneWorld(),
        "collision_object": remove_all,
        "attached_collision_object": AttachedCollisionObject(object=remove_all),
        "trajectory_execution_event": String(data="stop"),
    }
    publishers = [probe.create_publisher(type(one), f"{namespace}/{topic}", 1) for topic, one in messages.items()]
    for publisher, message in zip(publishers, messages.values(), strict=True):
        probe.create_timer(0.1, partial(publisher.publish, message))
    return publishers


@needs_moveit
def test_a_scene_that_was_cleared_all_the_same_ends_the_tour(collect, probe, wait_for, scene):
    run = collect(views=8, width=320, speed=0.5, fusion=False)
    wait_for(lambda: scene.views or run.poll() is not None, 600)
    (private,) = (namespace for name, namespace in probe.get_node_names_and_namespaces() if name == "moveit")
    keep_clearing_the_scene(probe, private)
    assert run.wait(600) == 1
    assert "changed the planner's obstacles" in run.log
    assert scene.views < 8


@needs_moveit
def test_moveit_keeps_the_cameras_out_of_an_obstacle_while_another_node_clears_the_scene(
    collect, probe, wait_for, scene, tmp_path
):
    """The block stands among the viewpoints, and all joint states count, not only those at the stops."""
    block = {"x": [0.42, 0.58], "y": [0.14, 0.4], "z": [0, 0.36]}
    cell, operator = cell_with(obstacles={"block": block}), Operator(probe, wait_for)
    (tmp_path / "cell.yaml").write_text(cell.to_yaml())
    publishers = keep_clearing_the_scene(probe)
    run = collect(cell=tmp_path / "cell.yaml", views=12, width=320, speed=0.5, fusion=False)
    wait_for(lambda: scene.views or run.poll() is not None, 600)
    assert not any(publisher.get_subscription_count() for publisher in publishers)
    assert probe.count_publishers("/monitored_planning_scene") == 0
    assert not any("get_planning_scene" in name for name, _ in probe.get_service_names_and_types())
    assert run.wait(HOUR) == 0
    assert scene.is_finished
    arm = InstantArm(cell)
    flanges = arm.chain.base_from_flange(np.array(operator.poses))
    carried = np.array([(flanges @ solid.parent_from_centre)[:, :3, 3] for solid in arm.workcell.payload])
    assert Solid.between("block", list(block.values())).distance(carried.reshape(-1, 3)).min() > cell.robot.clearance


@needs("franka_description")
@pytest.mark.parametrize("shipped", ["fr3", "fer"])
@needs_moveit
def test_a_shipped_cell_matches_frankas_description(shipped, collect, scene):
    assert collect(cell=shipped, views=3, width=320, speed=1, fusion=False).wait(HOUR) == 0
    assert_poses_are(scene.load_tour(), scene.path, cell_with(shipped), tolerance=1e-3)


@needs("ur_description", "ur_moveit_config")
@needs_moveit
def test_two_cells_share_a_network_and_one_is_a_ur5e_from_a_params_file(collect, tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("/**:\n  ros__parameters: {cell: ur5e, views: 99, width: 320, speed: 1, fusion: false}")
    runs = [
        collect(namespace="ur", params_file=params, views=8, output=tmp_path / "ur"),
        collect(namespace="line_1/panda", views=3, width=320, speed=1, fusion=False, output=tmp_path / "panda"),
    ]
    assert [run.wait(HOUR) for run in runs] == [0, 0]
    ur, panda = (SceneBag(tmp_path / name / "bags" / "scene_0000") for name in ("ur", "panda"))
    assert_poses_are(panda.load_tour(), panda.path, default_cell(), tolerance=1e-3)
    focus, poses = cell_with("ur5e").workspace.focus, np.array([frame.pose for frame in Bag(ur.path)])
    assert len(poses) == 16
    to_focus = focus - poses[:, :3, 3]
    assert np.linalg.norm(np.cross(to_focus, poses[:, :3, 2]), axis=1).max() < 0.06


@needs("ros2bag")
def test_a_replayed_bag_is_recorded_again_on_its_own_clock(collect, start, probe, wait_for, scene, tmp_path):
    names = [*(topic for name in ("wrist_a", "wrist_b") for topic in topics.CameraTopics.of(name).types)]
    names += [topics.TF, topics.TF_STATIC, topics.JOINT_STATES]
    recording = start(
        "ros2", "bag", "record", "-o", tmp_path / "long", "--disable-keyboard-controls", "--topics", *names
    )
    cell = tmp_path / "cell.yaml"
    cell.write_text(cell_with(recording={"width": 320, "settle": 3}).to_yaml())
    assert collect(cell=cell, views=3, speed=1, moveit=False, fusion=False).wait(HOUR) == 0
    recording.interrupt()

    cell.write_text(cell_with(recording={"width": 320}).to_yaml())
    options = {"hardware": True, "record_only": True, "use_sim_time": True, "fusion": False}
    again, operator = collect(cell=cell, output=tmp_path / "again", **options), Operator(probe, wait_for)
    operator.health.clear()
    wait_for(lambda: "recorder" in operator.health and "/clock" in operator.health["recorder"].message)
    assert start("ros2", "bag", "play", tmp_path / "long", "--clock", "--disable-keyboard-controls").wait(HOUR) == 0
    assert again.interrupt() == 0
    replayed = SceneBag(tmp_path / "again" / "bags" / "scene_0000")
    assert_poses_are(scene.load_tour(), replayed.path, default_cell(), tolerance=1e-3)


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
    arm = "ros2_control_node" if HAS_MOVEIT else "sim_arm"
    os.kill(pid_of(arm, run), signal.SIGKILL)
    assert run.wait(300) == 1
    assert re.search(rf"{arm}-\d+ failed", run.log)


@pytest.mark.skipif(not find_spec("interactive_markers"), reason="needs interactive_markers")
def test_collection_goes_on_after_the_preview_crashes(collect, install_idle, wait_for, scene):
    install_idle("rviz2", "rviz2")
    run = collect(views=1, width=160, speed=1, fusion=False, rviz=True)
    wait_for(lambda: re.search(r"preview-\d+\]: process started", run.log) or run.poll() is not None)
    os.kill(pid_of("preview", run), signal.SIGKILL)
    wait_for(lambda: scene.is_finished or run.poll() is not None, 600)
    assert re.search(r"preview-\d+\]: process has died", run.log)
    assert scene.is_finished
    assert run.interrupt() == 0


@pytest.fixture
def stand_in_hardware(start, start_node, install_idle, tmp_path):
    """Starts a mock arm under its real driver's names, and simulated cameras behind a driver that idles.
    Returns the cell file. `driver_changes` make the driver's robot differ from the cell's."""
    install_idle("realsense2_camera", "realsense2_camera_node")

    def start_hardware(shipped="panda", **driver_changes):
        cell, drivers_cell = tmp_path / "cell.yaml", tmp_path / "driver.yaml"
        changes = {"recording": {"width": 320, "timeout": 120}}
        cell.write_text(calibrated(cell_with(shipped, **changes)).to_yaml())
        drivers_cell.write_text(cell_with(shipped, robot=driver_changes).to_yaml())
        start("ros2", "launch", Path(__file__).with_name("mock_driver.launch.py"), f"cell:={drivers_cell}")
        start_node("sim_cameras", cell=cell)
        return cell

    return start_hardware


@needs("joint_state_publisher")
@needs_moveit
def test_on_hardware_the_arm_waits_for_start_and_again_after_its_controller_stops_mid_move(
    stand_in_hardware, collect, probe, wait_for, scene
):
    from controller_manager_msgs.srv import SwitchController

    manager = probe.create_client(SwitchController, "/controller_manager/switch_controller")
    operator, controller = Operator(probe, wait_for), default_cell().robot.controller

    def switch(change):
        request = SwitchController.Request(strictness=SwitchController.Request.STRICT, **{change: [controller]})
        assert wait_for(manager.call_async(request).result).ok

    run = collect(hardware=True, cell=stand_in_hardware(), views=3, scenes=1, fusion=False)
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


@needs("franka_description", "joint_state_publisher")
@needs_moveit
def test_a_driver_that_leaves_out_the_hand_is_refused(stand_in_hardware, collect):
    run = collect(hardware=True, cell=stand_in_hardware("fr3", xacro_args={"hand": "false"}), fusion=False)
    assert run.wait(600) == 1
    assert re.search(r"no collision shape for fr3_hand.*load_gripper:=true", run.log)


@needs("joint_state_publisher")
@needs_moveit
def test_a_driver_whose_meshes_are_not_installed_here_is_refused(stand_in_hardware, collect, tmp_path):
    from bidcd.ros.description import robot_description

    urdf = tmp_path / "driver.urdf"
    urdf.write_text(robot_description(default_cell().robot).replace("collision/link5.stl", "collision/absent.stl"))
    run = collect(hardware=True, cell=stand_in_hardware(urdf=str(urdf)), fusion=False)
    assert run.wait(600) == 1
    assert re.search(r"shapes of panda_link5 did not load.*absent\.stl", run.log)


@pytest.mark.skipif(not find_spec("interactive_markers"), reason="needs interactive_markers")
def test_a_click_in_rviz_calls_the_planner_once_it_is_confirmed(start_node, probe, wait_for):
    started, offered = [], set()
    probe.create_service(Trigger, "/bidcd/planner/start", lambda _, response: started.append(True) or response)
    probe.create_publisher(String, "/bidcd/planner/state", qos.latched()).publish(String(data="waiting"))
    feedback = probe.create_publisher(InteractiveMarkerFeedback, "/bidcd/controls/feedback", 10)

    def on_update(update):
        offered.update(marker.name for marker in update.markers if marker.controls[0].markers)

    def click(name):
        """RViz sends the click among other events."""
        kinds = InteractiveMarkerFeedback
        for kind in kinds.MOUSE_DOWN, kinds.BUTTON_CLICK, kinds.MOUSE_UP:
            feedback.publish(InteractiveMarkerFeedback(client_id="rviz", marker_name=name, event_type=kind))
        time.sleep(0.2)

    probe.create_subscription(InteractiveMarkerUpdate, "/bidcd/controls/update", on_update, 10)
    start_node("controls")
    wait_for(lambda: click("Start") or "Confirm" in offered)
    assert not started
    click("Start")
    click("Confirm")
    wait_for(lambda: started)


@needs("tf2_ros_py")
def test_the_grasp_client_gets_a_completed_frame(collect, launch, start, probe, wait_for, tmp_path):
    collect(record_only=True, fusion=False)
    (tmp_path / "params.yaml").write_text("completion:\n  ros__parameters: {stream: false, min_confidence: 0}")
    node = launch("complete", namespace="/camera/wrist_a", params_file=tmp_path / "params.yaml")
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
