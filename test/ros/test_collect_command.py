"""`bidcd collect --sim`, which starts the nodes of collection itself."""

import os
import signal
import sys
from pathlib import Path

from franka_cell import cell_with
from ros_cell import assert_poses_are
from sensor_msgs.msg import JointState

from bidcd.bags.bag import Bag
from bidcd.capture.scene_bags import SceneBag
from bidcd.messages import topics
from bidcd.ros import qos
from bidcd.scenes.folder import SceneFolder

CELL = cell_with(recording={"width": 320})


def collect_without(wait):
    """Return the command, with one of the fixed waits in its search for another arm set to zero."""
    code = f"from bidcd import cli; from bidcd.ros import environment; environment.{wait} *= 0; cli.main()"
    return sys.executable, "-c", code, "collect", "--sim"


def test_a_scene_survives_ctrl_c_and_kill_9_and_becomes_ground_truth(start, wait_for, tmp_path):
    scene = SceneBag(tmp_path / "bags" / "scene_0000")
    command = *collect_without("DISCOVERY_TIME"), "-o", tmp_path, "--views", 6, "--width", 320, "--depth-error", 0
    interrupted = start(*command)
    wait_for(lambda: "Stored view 1" in interrupted.log)
    assert interrupted.interrupt() == 130
    assert "Traceback" not in interrupted.log
    tour, confirmed = scene.load_tour(), scene.views + 1

    killed = start(*command)
    wait_for(lambda: f"Stored view {confirmed}" in killed.log)
    for process in [killed.pid, *Path(f"/proc/{killed.pid}/task/{killed.pid}/children").read_text().split()]:
        os.kill(int(process), signal.SIGKILL)
    assert scene.is_unfinished
    assert len(list(Bag(scene.path))) >= 2 * confirmed
    stored = {path: path.read_bytes() for path in sorted(scene.path.glob("*.mcap"))[:confirmed]}

    resumed = start(*command)
    assert resumed.wait(600) == 0
    assert "resuming after view" in resumed.log
    assert scene.is_finished
    assert all(path.read_bytes() == content for path, content in stored.items())
    assert_poses_are(tour, scene.path, CELL)
    result = SceneFolder(tmp_path / "dataset" / "scene_0000")
    scores = {layer: score["all"]["within_2mm"] for layer, score in result.info.accuracy.items()}
    assert len(result) == 12
    assert scores["depth_gt"] > max(scores["depth"], 0.85)


def test_a_simulation_does_not_start_beside_another_arm(probe, start, tmp_path):
    probe.create_publisher(JointState, topics.JOINT_STATES, qos.reliable())
    run = start(*collect_without("LEAVING_TIME"), "-o", tmp_path / "out", "--views", 1, "--width", 160)
    assert run.wait(300) == 1
    assert "An arm already publishes" in run.log
    assert not (tmp_path / "out").exists()
