"""What the recorder may expect of either writer: rosbag2's own on a ROS install, and ours elsewhere."""

from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from known_scene import orbit
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader

from bidcd.bags.bag import Bag
from bidcd.bags.writer import BagWriter, write_with_rosbags
from bidcd.errors import BidcdError
from bidcd.messages import encoding, topics
from bidcd.ros.recorder import installed_writer

FRAMES = [replace(frame, camera="eye") for frame in orbit(3)]
needs_rosbag2 = pytest.mark.skipif(not find_spec("rosbag2_py"), reason="needs rosbag2_py, from a ROS 2 install")


def view(number):
    stamp_ns, frame = (number + 1) * 10**10, FRAMES[number]
    return [
        encoding.tf_message(topics.TF_STATIC, stamp_ns, [("flange", topics.optical_frame("eye"), np.eye(4))]),
        encoding.tf_message(topics.TF, stamp_ns, [("base", "flange", frame.pose)]),
        *encoding.camera_messages(frame, stamp_ns),
    ]


WRITTEN = sorted((one.stamp_ns, one.topic, bytes(one.cdr)) for number in range(3) for one in view(number))


@pytest.fixture(params=["rosbags", pytest.param("rosbag2_py", marks=needs_rosbag2)])
def write(request):
    chosen = write_with_rosbags if request.param == "rosbags" else installed_writer()
    assert (chosen is write_with_rosbags) == (request.param == "rosbags")
    return chosen


@pytest.fixture
def bag(write, tmp_path):
    """No writer is closed, and each view has a new one, as after a crash."""
    for number in range(3):
        BagWriter(tmp_path / "bag", write).append(view(number))
    return tmp_path / "bag"


def test_every_byte_comes_back_and_static_tf_is_latched(bag):
    with Reader(bag) as reader:
        assert sorted((stamp, link.topic, bytes(cdr)) for link, stamp, cdr in reader.messages()) == WRITTEN
        assert reader.message_count == len(WRITTEN)
        offers = {link.topic: link.ext.offered_qos_profiles[0].durability for link in reader.connections}
    assert [topic for topic, offer in offers.items() if offer == QosDurability.TRANSIENT_LOCAL] == [topics.TF_STATIC]


def test_each_view_is_one_compressed_file(bag):
    assert sorted(path.name for path in bag.iterdir()) == ["bag_0.mcap", "bag_1.mcap", "bag_2.mcap", "metadata.yaml"]
    assert (bag / "bag_0.mcap").stat().st_size < 0.8 * sum(len(message.cdr) for message in view(0))


def test_views_survive_without_the_metadata_and_a_torn_file_is_named(bag, caplog):
    (bag / "metadata.yaml").unlink()
    (bag / "bag_2.mcap").write_bytes((bag / "bag_2.mcap").read_bytes()[:300])
    Bag(bag)
    assert "bag_2.mcap is cut off" in caplog.text
    for found, frame in zip(Bag(bag), FRAMES[:2], strict=True):
        np.testing.assert_array_equal(found.rgb, frame.rgb)
        np.testing.assert_allclose(found.pose, frame.pose, atol=1e-9)


def test_a_flipped_bit_never_gives_other_pixels(bag):
    whole = (bag / "bag_1.mcap").read_bytes()
    for at in range(len(whole) // 4, 3 * len(whole) // 4, len(whole) // 40):
        (bag / "bag_1.mcap").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(BidcdError):
            for frame in Bag(bag):
                assert np.array_equal(frame.rgb, FRAMES[frame.stamp_ns // 10**10 - 1].rgb)


def test_a_file_that_was_cut_off_is_not_confirmed(write, bag):
    def onto_a_full_disk(folder, messages):
        write(folder, messages)
        (file,) = folder.glob("*.mcap")
        file.write_bytes(file.read_bytes()[:-100])

    with pytest.raises(BidcdError, match="disk full"):
        BagWriter(bag, onto_a_full_disk).append(view(0))
    assert len(BagWriter(bag)) == len(Bag(bag)) == 3


def test_the_other_writers_bag_is_continued(write, tmp_path):
    for number, writer in enumerate([write, write_with_rosbags, write]):
        BagWriter(tmp_path / "bag", writer).append(view(number))
    with Reader(tmp_path / "bag") as reader:
        assert sorted((stamp, link.topic, bytes(cdr)) for link, stamp, cdr in reader.messages()) == WRITTEN


@needs_rosbag2
def test_rosbag2_reads_it(bag):
    import rosbag2_py

    reader, found = rosbag2_py.SequentialReader(), []
    reader.open(rosbag2_py.StorageOptions(str(bag)), rosbag2_py.ConverterOptions("cdr", "cdr"))
    while reader.has_next():
        topic, cdr, stamp_ns = reader.read_next()
        found.append((stamp_ns, topic, cdr))
    assert sorted(found) == WRITTEN
