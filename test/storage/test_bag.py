from dataclasses import replace

import numpy as np
import pytest
from known_scene import SECOND, assert_same_frames, bag_messages, orbit, write_bag
from rosbags.highlevel import AnyReader

from bidcd.bags.bag import Bag
from bidcd.bags.writer import BagWriter
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy
from bidcd.messages import encoding, topics

FRAMES = orbit(3)
NAMES = topics.CameraTopics.of("wrist")


def test_the_drivers_topics_and_tf_are_enough(tmp_path):
    bag = Bag(write_bag(FRAMES, tmp_path / "bag"))
    assert bag.base_frame == "base"
    assert_same_frames(bag, FRAMES)


def test_a_bag_written_view_by_view_is_a_standard_bag(tmp_path):
    for frame in FRAMES:
        BagWriter(tmp_path / "bag").append(bag_messages([frame]))
    with AnyReader([tmp_path / "bag"]) as reader:
        assert reader.message_count == len(list(reader.messages())) == len(bag_messages(FRAMES))
    assert_same_frames(Bag(tmp_path / "bag"), FRAMES)


def test_frames_are_numbered_by_stop_and_then_by_camera(tmp_path):
    early = [replace(frame, camera="zed", stamp_ns=frame.stamp_ns - 5_000_000) for frame in FRAMES]
    found = Bag(write_bag([*FRAMES, *early], tmp_path / "bag"))
    assert [(frame.id, frame.camera) for frame in found] == list(enumerate(["wrist", "zed"] * 3))


def test_the_pose_is_interpolated_at_the_images_stamp(tmp_path):
    stamp_ns, child = FRAMES[0].stamp_ns, topics.optical_frame("wrist")
    motion = [
        encoding.tf_message(
            topics.TF, stamp_ns + steps * SECOND // 100, [("base", child, from_rpy((x, 0, 0), (0, 0, x)))]
        )
        for steps, x in ((-1, 0.0), (3, 0.4))
    ]
    (frame,) = Bag(write_bag([], tmp_path / "bag", motion + encoding.camera_messages(FRAMES[0], stamp_ns)))
    np.testing.assert_allclose(frame.pose, from_rpy((0.1, 0, 0), (0, 0, 0.1)), atol=1e-9)


def test_a_burst_at_one_stop_is_one_averaged_frame(tmp_path):
    first = FRAMES[0]
    second = replace(first, depth=first.depth + np.float32(0.001), stamp_ns=first.stamp_ns + SECOND // 30)
    found = list(Bag(write_bag([first, second, FRAMES[1]], tmp_path / "bag")))
    assert len(found) == 2
    np.testing.assert_allclose(found[0].depth, first.depth + 0.0005, atol=1e-6)


def test_an_image_without_a_partner_is_reported(tmp_path, caplog):
    lost = NAMES.colour, FRAMES[0].stamp_ns
    messages = [message for message in bag_messages(FRAMES) if (message.topic, message.stamp_ns) != lost]
    assert [frame.stamp_ns for frame in Bag(write_bag([], tmp_path / "bag", messages))] == [102 * SECOND, 104 * SECOND]
    assert "left out 1 images" in caplog.text


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ({NAMES.depth}, "depth.*Its topics are.*color/image_raw"),
        ({NAMES.colour}, "colo.*Its topics are"),
        ({NAMES.colour_info, NAMES.depth_info}, "camera_info.*Its topics are"),
        ({topics.TF_STATIC}, "lacks wrist_color_optical_frame.*tf_static"),
    ],
)
def test_a_missing_topic_is_named(tmp_path, missing, cause):
    messages = [message for message in bag_messages(FRAMES) if message.topic not in missing]
    with pytest.raises(BidcdError, match=cause):
        Bag(write_bag([], tmp_path / "bag", messages))
