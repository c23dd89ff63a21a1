import errno
import json
import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from fake_feeds import FakeFeeds, depth_on_usb_2
from franka_cell import calibrated, cell_with

from bidcd.bags.bag import Bag
from bidcd.bags.storage import Storage
from bidcd.bags.writer import write_with_rosbags
from bidcd.capture.recorder import Recorder
from bidcd.capture.scene_bags import BagsFolder
from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.sim.driver import as_published


class Rig(FakeFeeds):
    def __init__(self, folder, **recording):
        super().__init__(calibrated(cell_with(recording={"width": 160, "settle": 0.1, "timeout": 2} | recording)))
        self.locked, self.write, self.bags_folder = False, write_with_rosbags, BagsFolder(folder / "bags")
        self.recorder = Recorder(self.sensors, self, self.bags_folder, 3, lambda *part: self.write(*part), self.poll)

    def simulation(self):
        return None

    def begin(self, scene):
        self.locked = False

    def lock(self, scene):
        assert not self.locked
        self.locked = True

    def lost_settings(self):
        return [] if self.locked else ["wrist_b"]

    def end(self):
        self.locked = False

    def store_at(self, angle):
        self.joints[0] = angle
        self.recorder.store()


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    rig.scene = rig.recorder.open(resume=False)
    yield rig
    rig.recorder.close()


def test_a_scene_reads_back_with_its_poses_and_settings(rig):
    assert not rig.locked  # until the cameras look at the scene
    for angle in (0.1, 0.2):
        rig.store_at(angle)
        assert rig.locked
    rig.recorder.finish()
    assert rig.scene.is_finished
    assert not rig.locked
    bag = Bag(rig.scene.path)
    assert bag.cell == rig.cell
    frames = list(bag)
    assert [frame.camera for frame in frames] == ["wrist_a", "wrist_b"] * 2
    for frame in frames[2:]:
        mount = rig.cell.cameras[frame.camera].mount.parent_from_camera
        np.testing.assert_allclose(frame.pose, rig.base_from_flange @ mount, atol=1e-9)
    assert bag.tree.ancestry("wrist_a_color_optical_frame")[2:4] == ["wrist_a_link", "panda_link8"]
    last = {message.topic: message.decoded() for message in Storage(bag.path).messages()}
    assert last[topics.JOINT_STATES].position[0] == 0.2
    settings = json.loads(last[topics.CAMERA_SETTINGS].data)["wrist_b"]
    assert (settings["serial"], settings["depth_unit_m"]) == ("011234", 0.001)
    assert settings["preset"]["param-disparityshift"] == "8"


def test_no_image_from_before_the_arm_settled_is_stored(rig):
    stops_at, moved_ns = rig.rounds + 10, []

    def move():
        if rig.rounds <= stops_at:
            rig.joints[0] += 0.01
            moved_ns.append(time.time_ns())

    rig.before_round = move
    rig.recorder.store()
    assert all(frame.stamp_ns > moved_ns[-1] + 1e8 for frame in Bag(rig.scene.path))


def test_a_view_is_taken_again_if_the_arm_moves_before_its_pose_is_confirmed(rig, monkeypatch):
    snapshot = rig.sensors.tf.snapshot

    def bumped(*arguments):
        rig.joints[0] = 0.3
        return snapshot(*arguments)

    monkeypatch.setattr(rig.sensors.tf, "snapshot", bumped)
    rig.depth = lambda camera: np.full(rig.intrinsics.shape, 0.4 + rig.joints[0], np.float32)
    rig.recorder.store()
    assert all(as_published(frame).depth[0, 0] == pytest.approx(0.7) for frame in Bag(rig.scene.path))


def test_a_camera_that_reconnects_is_locked_again_and_its_view_taken_again(rig, caplog):
    rig.colour = lambda camera: np.full((*rig.intrinsics.shape, 3), 99 if rig.locked else 200, np.uint8)
    rig.store_at(0.1)
    rig.locked = False
    rig.store_at(0.2)
    assert [frame.rgb.max() for frame in Bag(rig.scene.path)] == [99] * 4
    assert "wrist_b has lost its colour settings" in caplog.text


def test_a_view_of_a_tour_is_stored_only_at_its_own_stop(rig):
    stop = rig.joints.copy()
    rig.scene.save_tour(np.array([stop]))
    with pytest.raises(BidcdError, match=r"View 1 was not stored.* not at that stop"):
        rig.store_at(stop[0] + 0.05)
    assert rig.scene.views == 0
    rig.store_at(stop[0] + 0.02)
    with pytest.raises(BidcdError, match="already has all 1 views"):
        rig.recorder.store()
    assert rig.scene.views == 1


def test_a_burst_is_one_frame_with_finer_depth(tmp_path):
    rig = Rig(tmp_path, burst=4, timeout=20)
    rig.depth = lambda camera: np.full(rig.intrinsics.shape, 0.401 if rig.rounds % 4 == 0 else 0.4, np.float32)
    scene = rig.recorder.open(resume=False)
    rig.recorder.store()
    assert [as_published(frame).depth[0, 0] for frame in Bag(scene.path)] == pytest.approx([0.40025] * 2)


def test_the_cells_mount_wins_over_one_from_a_urdf(rig):
    rig.sensors.tf.add_static(
        encoding.tf_message(topics.TF_STATIC, 0, [("panda_link8", "wrist_a_link", np.eye(4))]).cdr
    )
    rig.recorder.store()
    expected = rig.base_from_flange @ rig.cell.cameras["wrist_a"].mount.parent_from_camera
    np.testing.assert_allclose(next(iter(Bag(rig.scene.path))).pose, expected, atol=1e-9)


def full_disk(folder, messages):
    write_with_rosbags(folder, messages)
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def cut_off(folder, messages):
    write_with_rosbags(folder, messages)
    os.truncate(next(folder.glob("*.mcap")), 1000)


FAULTS = {
    "Camera wrist_b: .* silent": lambda rig: rig.silent.add("wrist_b"),
    "/joint_states has been silent": lambda rig: rig.silent.add("joints"),
    "tf does not connect .*wrist_a.*robot_state_publisher": lambda rig: rig.silent.add("tf"),
    "wrist_a: Stamps .* ahead of": lambda rig: rig.clock_error.update(wrist_a=30),
    "Stamps on /joint_states .* ahead of": lambda rig: rig.clock_error.update(joints=30),
    "did not come to rest": lambda rig: setattr(rig, "before_round", lambda: np.add(rig.joints, 0.01, out=rig.joints)),
    "wrist_a streams 200×90, not 160×90": lambda rig: setattr(rig, "intrinsics", replace(rig.intrinsics, width=200)),
    "wrist_b streams 640×480, .*/depth/camera_info.* USB 3": lambda rig: setattr(rig, "tamper", depth_on_usb_2),
    "wrist_b keeps losing its exposure": lambda rig: setattr(rig, "before_round", rig.end),
    "View 2 could not be written .* No space left": lambda rig: setattr(rig, "write", full_disk),
    "cut off while it was written": lambda rig: setattr(rig, "write", cut_off),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_and_loses_nothing(rig, message):
    rig.store_at(0.1)
    FAULTS[message](rig)
    with pytest.raises(BidcdError, match=message):
        rig.store_at(0.2)
    assert rig.scene.views == 1
    assert len(list(Bag(rig.scene.path))) == 2


def test_no_scene_is_begun_with_a_lagging_camera_or_too_little_space(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    rig.clock_error["wrist_b"] = -30
    with pytest.raises(BidcdError, match=r"wrist_b: Stamps .* behind"):
        rig.recorder.open(resume=False)
    usage = shutil.disk_usage(tmp_path)._replace(free=100_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(BidcdError, match=r"disk is too full.* 100 MB free"):
        rig.recorder.open(resume=False)
    assert rig.bags_folder.scenes == []


def test_another_recorder_resumes_only_once_the_first_is_gone_and_only_with_its_settings(rig, tmp_path, caplog):
    rig.store_at(0.1)
    with pytest.raises(BidcdError, match="Another recorder"):
        Rig(tmp_path)
    rig.recorder.close()
    (rig.scene.path / ".partial-left").mkdir()

    other = Rig(tmp_path, width=320)
    assert other.recorder.open(resume=True) is None
    assert "cannot be resumed with other image settings" in caplog.text
    other.recorder.close()

    same = Rig(tmp_path)
    assert same.recorder.open(resume=True) == rig.scene
    same.store_at(0.2)
    assert same.locked
    assert len(Bag(rig.scene.path)) == 4
    assert not list(rig.scene.path.glob(".partial-*"))
    assert same.recorder.open(resume=False).number == 1


def test_a_new_scene_takes_no_name_that_a_bag_or_a_result_has(tmp_path):
    (tmp_path / "bags" / "scene_0002").mkdir(parents=True)
    bags_folder = BagsFolder(tmp_path / "bags")
    assert bags_folder.unfinished is None
    (tmp_path / "dataset" / "scene_0007").mkdir(parents=True)
    assert bags_folder.new_scene({}).path.name == "scene_0008"


def test_record_only_stores_one_view_for_each_rest(tmp_path):
    rig = Rig(tmp_path)
    for angle in (0, 0.1, 0.101, 0.2):
        rig.joints[0] = angle
        for _ in range(8):
            rig.recorder.store_if_moved()
            time.sleep(0.03)
    assert [scene.views for scene in rig.bags_folder.scenes] == [2]


def test_a_blind_camera_is_pointed_out(rig, caplog):
    rig.depth = lambda camera: np.full(rig.intrinsics.shape, 0.4 * (camera == "wrist_a"), np.float32)
    rig.recorder.store()
    assert [message[:25] for message in caplog.messages] == ["wrist_b has depth on only"]
