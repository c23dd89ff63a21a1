"""Each way of recording the same frames gives the same frames."""

import shutil
import sqlite3
from dataclasses import replace
from itertools import pairwise

import bag_forms as forms
import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from known_scene import CAMERA, SECOND, assert_same_frames, bag_messages, orbit, render, write_bag

from bidcd.bags.bag import Bag
from bidcd.bags.storage import Storage, read_metadata
from bidcd.errors import BidcdError
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import from_rpy, separation
from bidcd.messages import decoding, encoding, topics
from bidcd.recordings import open_recording, recordings_in

FRAMES = [replace(frame, depth=frame.depth * (np.indices(CAMERA.shape)[1] > 9)) for frame in orbit(3)]
CLEAN = bag_messages(FRAMES)
NAMES = topics.CameraTopics.of("wrist")
OPTICAL = topics.optical_frame("wrist")


def opened(messages, tmp_path):
    return Bag(forms.write_mcap(messages, tmp_path / "bag.mcap"))


def changed(topic, change):
    return [change(message) if message.topic == topic else message for message in CLEAN]


def split(write, suffix):
    def write_parts(folder):
        for part in range(12):
            write(CLEAN[part * len(CLEAN) // 12 : (part + 1) * len(CLEAN) // 12], folder / f"run_{part}{suffix}")
        return folder

    return write_parts


PACKED = [replace(message, cdr=zstandard.compress(message.cdr)) for message in CLEAN]
CONTAINERS = {
    "bare mcap": lambda folder: forms.write_mcap(CLEAN, folder / "run.mcap"),
    "unchunked mcap": lambda folder: forms.write_mcap(CLEAN, folder / "run.mcap", use_chunking=False),
    "bare sqlite3": lambda folder: forms.write_sqlite(CLEAN, folder / "run.db3"),
    "split mcap": split(forms.write_mcap, ".mcap"),
    "split sqlite3": split(forms.write_sqlite, ".db3"),
    "zstd mcap file": lambda folder: forms.zstd_file(forms.write_mcap(CLEAN, folder / "run_0.mcap")).parent,
    "zstd sqlite3 file": lambda folder: forms.zstd_file(forms.write_sqlite(CLEAN, folder / "run_0.db3")).parent,
    "zstd messages": lambda folder: forms.write_sqlite(PACKED, folder / "run_0.db3").parent,
    "ROS 1": lambda folder: forms.write_ros1(CLEAN, folder / "run.bag"),
}


@pytest.mark.parametrize("form", CONTAINERS)
def test_any_container(tmp_path, form):
    folder = tmp_path / "pièces #1? 100%"
    folder.mkdir()
    assert_same_frames(open_recording(CONTAINERS[form](folder)), FRAMES)


def test_a_folder_of_bags_is_many_recordings(tmp_path):
    bags = [forms.write_mcap(CLEAN, tmp_path / name) for name in ("a.mcap", "b.mcap")]
    bags += [forms.write_ros1(CLEAN, tmp_path / "c.bag"), write_bag(FRAMES, tmp_path / "d")]
    (tmp_path / "notes.txt").write_text("mine")
    assert recordings_in([tmp_path]) == bags


def test_every_message_of_bags_from_rosbag2_itself_is_read(test_data, caplog):
    bags = sorted((test_data / "bags").glob("v*"))
    assert len(bags) == 13
    for bag in bags:
        assert sum(1 for _ in Storage(bag).messages()) == read_metadata(bag)["message_count"], bag
    assert not caplog.text


def test_real_compressed_depth_equals_raw(test_data):
    def first_depth(name):
        messages = Storage(test_data / "bags" / f"ros1-{name}.bag").messages()
        images = (message.decoded() for message in messages)
        is_depth = lambda image: getattr(image, "format", None) or image.encoding  # noqa: E731
        return decoding.decode_depth(next(image for image in images if is_depth(image).startswith("16UC1")))

    assert np.median(first_depth("raw")[first_depth("raw") > 0]) == pytest.approx(1.438, abs=0.002)
    np.testing.assert_array_equal(first_depth("compressedDepth"), first_depth("raw"))


def float_depth(message):
    metres = (forms.pixels_of(message) / 1000).astype(np.float32)
    metres[:, :3], metres[:, 3:6], metres[:, 6:9] = np.nan, np.inf, -np.inf
    return forms.with_pixels(message, metres, "32FC1")


def late(message):
    frame_id, stamp_ns = message.decoded().header.frame_id, message.stamp_ns + 31_000_000
    return encoding.image_message(message.topic, frame_id, stamp_ns, forms.pixels_of(message), "rgb8")


def bgr(message):
    return forms.pixels_of(message)[..., ::-1]


IMAGES = {
    "bgr8": (NAMES.colour, lambda one: forms.with_pixels(one, bgr(one), "bgr8")),
    "padded colour": (NAMES.colour, lambda one: forms.with_pixels(one, forms.pixels_of(one), "rgb8", 13)),
    "compressed": (
        NAMES.colour,
        lambda one: forms.compressed(one, "/compressed", "rgb8; png compressed bgr8", bgr(one)),
    ),
    "late colour": (NAMES.colour, late),
    "32FC1": (NAMES.depth, float_depth),
    "padded depth": (NAMES.depth, lambda one: forms.with_pixels(one, forms.pixels_of(one), "16UC1", 6)),
    "compressedDepth": (
        NAMES.depth,
        lambda one: forms.compressed(
            one, "/compressedDepth", "16UC1; compressedDepth", forms.pixels_of(one), bytes(12)
        ),
    ),
    "compressed 32FC1": (NAMES.depth, forms.compressed_float_depth),
}


@pytest.mark.parametrize("form", IMAGES)
def test_any_encoding(tmp_path, form):
    assert_same_frames(opened(changed(*IMAGES[form]), tmp_path), FRAMES, depth_tolerance=5e-5)


def test_any_topic_names_among_other_topics(tmp_path):
    names = {NAMES.colour: "/wrist/rgb", NAMES.depth: "/wrist/z", NAMES.colour_info: "/wrist/k", NAMES.depth_info: "/x"}
    stamp_ns, noise = FRAMES[0].stamp_ns, np.ones((24, 32), np.uint8)
    others = [
        encoding.image_message("/wrist/infra1/image_rect_raw", "infra", stamp_ns, noise, "mono8"),
        encoding.image_message("/wrist/depth/image_rect_raw", "infra", stamp_ns, noise.astype("u2"), "16UC1"),
        encoding.image_message("/webcam/image_raw", "webcam", stamp_ns, np.dstack([noise] * 3), "rgb8"),
        *(encoding.tf_message(topics.TF, stamp_ns, [(parent, "marker", np.eye(4))]) for parent in ("base", "world")),
    ]
    renamed = [replace(message, topic=names.get(message.topic, message.topic)) for message in CLEAN]
    assert_same_frames(opened(others + renamed, tmp_path), FRAMES)


def test_static_transforms_of_several_publishers_add_up(tmp_path):
    def one_by_one(message):
        if message.topic != topics.TF_STATIC:
            return [message]
        return [forms.edited(message, transforms=[link]) for link in message.decoded().transforms]

    assert_same_frames(opened([part for message in CLEAN for part in one_by_one(message)], tmp_path), FRAMES)


def test_depth_from_another_imager_is_aligned_to_colour(tmp_path):
    imager, colour_from_depth = Intrinsics(424, 300, 340.0, 340.0, 210.0, 151.0), from_rpy((0.015, 0, 0), (0, 0.01, 0))
    messages = [message for message in CLEAN if message.topic not in (NAMES.depth, NAMES.depth_info)]
    messages.append(encoding.tf_message(topics.TF_STATIC, 0, [(OPTICAL, "imager", colour_from_depth)]))
    for frame in FRAMES:
        millimetres = np.rint(1000 * render(frame.pose @ colour_from_depth, imager)[1]).astype(np.uint16)
        messages += [
            encoding.image_message(
                "/camera/wrist/depth/image_rect_raw", "imager", frame.stamp_ns, millimetres, "16UC1"
            ),
            encoding.info_message("/camera/wrist/depth/camera_info", "imager", frame.stamp_ns, imager),
        ]
    for found, frame in zip(opened(messages, tmp_path), FRAMES, strict=True):
        assert np.mean(np.abs(found.depth - render(frame.pose)[1]) < 0.002) > 0.97


def test_lens_distortion_is_undone(tmp_path):
    distortion = np.array([0.15, -0.05, 0.002, -0.001, 0.0])
    grid = np.indices(CAMERA.shape, np.float32)[::-1].reshape(2, -1).T[:, None]
    ideal = cv2.undistortPoints(np.ascontiguousarray(grid), CAMERA.matrix, distortion, P=CAMERA.matrix)

    def distorted(message):
        if message.type == topics.IMAGE_TYPE:
            pixels = cv2.remap(forms.pixels_of(message), ideal.reshape(*CAMERA.shape, 2), None, cv2.INTER_NEAREST)
            return forms.with_pixels(message, pixels, message.decoded().encoding)
        return forms.edited(message, d=distortion) if message.type == topics.INFO_TYPE else message

    inner = np.s_[20:-20, 25:-25]
    for found, frame in zip(opened(list(map(distorted, CLEAN)), tmp_path), FRAMES, strict=True):
        assert np.mean(np.abs(found.depth - frame.depth)[inner] < 0.0015) > 0.98
        assert np.abs(found.rgb.astype(int) - frame.rgb)[inner].mean() < 2


def test_a_continuous_recording_gives_one_frame_for_each_rest(tmp_path):
    found = list(opened(forms.continuous(FRAMES), tmp_path))
    assert len(found) == len(FRAMES)
    for frame, expected in zip(found, FRAMES, strict=True):
        np.testing.assert_array_equal(frame.rgb, expected.rgb)
        np.testing.assert_allclose(frame.depth, expected.depth, atol=1e-6)
        np.testing.assert_allclose(frame.pose, expected.pose, atol=1e-4)


def test_a_sweep_gives_well_spread_keyframes(tmp_path, caplog):
    small = orbit(2, CAMERA.resized(32, 24))
    found = list(opened(forms.continuous(small, rest=0, move=8, rate=25), tmp_path))
    steps = [separation(one.pose, other.pose)[0] for one, other in pairwise(found)]
    assert 16 <= len(found) <= 48
    assert max(steps) < 2.5 * min(steps)
    assert "keyframes" in caplog.text


def unchunked(messages, path):
    return forms.write_mcap(messages, path, use_chunking=False)


@pytest.mark.parametrize(
    ("write", "name"), [(forms.write_mcap, "b_0.mcap"), (unchunked, "b_0.mcap"), (forms.write_sqlite, "b_0.db3")]
)
def test_a_bag_cut_off_by_a_power_loss_gives_every_complete_view(tmp_path, caplog, write, name):
    file = write(CLEAN, tmp_path / "b" / name)
    file.write_bytes(file.read_bytes()[:-60_000])
    assert_same_frames(Bag(file.parent), FRAMES[:2])
    assert caplog.text.count("is cut off") == 1


def test_what_a_crash_left_in_sqlites_log_is_read(tmp_path):
    live = sqlite3.connect(forms.write_sqlite(CLEAN, tmp_path / "live" / "b_0.db3"), isolation_level=None)
    live.executescript(
        "CREATE TEMP TABLE late AS SELECT * FROM messages WHERE id > 12; DELETE FROM messages WHERE id > 12"
    )
    live.executescript("PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM late")
    crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    live.close()
    assert_same_frames(Bag(crashed), FRAMES)


@settings(max_examples=40)
@given(st.data())
def test_any_cut_gives_whole_first_frames_or_a_clear_error(tmp_path_factory, data):
    frames = orbit(3, CAMERA.resized(32, 24))
    write, name = data.draw(st.sampled_from([(unchunked, "b.mcap"), (forms.write_sqlite, "b.db3")]))
    file = write(bag_messages(frames), tmp_path_factory.mktemp("cut") / name)
    file.write_bytes(file.read_bytes()[: data.draw(st.integers(0, file.stat().st_size))])
    try:
        found = list(Bag(file))
    except BidcdError:
        return
    assert_same_frames([replace(one, base_from_camera=frames[one.id].pose) for one in found], frames[: len(found)])


def test_a_closed_file_that_is_damaged_is_an_error(tmp_path):
    (file,) = write_bag(FRAMES, tmp_path / "bag").glob("*.mcap")
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(BidcdError, match=r"bag_0\.mcap is damaged"):
        Bag(file.parent)


def test_fewer_messages_than_listed_are_reported(tmp_path, caplog):
    forms.write_mcap(CLEAN[:-6], write_bag(FRAMES, tmp_path / "bag") / "bag_0.mcap")
    assert len(Bag(tmp_path / "bag")) == 2
    assert "gave 12 messages, but its metadata.yaml lists 18" in caplog.text


def test_a_camera_that_tf_does_not_tie_to_the_arm_is_refused(tmp_path):
    loose = encoding.tf_message(topics.TF_STATIC, 0, [("wrist_link", OPTICAL, np.eye(4))])
    with pytest.raises(BidcdError, match=r"unconnected.*'wrist_link'.*'base'.*wrist_flange"):
        opened(changed(topics.TF_STATIC, lambda _: loose), tmp_path)


def test_two_parents_above_a_camera_are_refused(tmp_path):
    rival = encoding.tf_message(topics.TF_STATIC, 200 * SECOND, [("tool", OPTICAL, np.eye(4))])
    with pytest.raises(BidcdError, match="two parents"):
        opened([*CLEAN, rival], tmp_path)


def test_two_equally_likely_colour_topics_are_named(tmp_path):
    twins = [replace(one, topic="/camera/wrist/other/image_raw") for one in CLEAN if one.topic == NAMES.colour]
    with pytest.raises(BidcdError, match=r"could belong to .*color/image_raw or .*other/image_raw"):
        opened(CLEAN + twins, tmp_path)
