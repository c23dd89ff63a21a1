"""Bags from real cells: scenes that change, missing poses, other units and clocks, and tf that is wrong or silent."""

import re
from dataclasses import replace

import bag_forms as forms
import numpy as np
import pytest
from known_scene import BALLS, CAMERA, SECOND, assert_same_frames, bag_messages, cell_of, orbit, render
from typer.testing import CliRunner

from bidcd.cli import build_app
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.messages import encoding, topics
from bidcd.recordings import open_recording
from bidcd.review.description import describe
from bidcd.scenes.folder import SceneFolder
from bidcd.workflows.groundtruth import make_ground_truth

SMALL = CAMERA.resized(80, 60)
FRAMES = orbit(5, SMALL)
NAMES, OPTICAL = topics.CameraTopics.of("wrist"), topics.optical_frame("wrist")
MOUNT = cell_of().cameras["wrist"].mount.parent_from_camera
DRIVER = "wrist_link", OPTICAL, from_rpy((0, 0.015, 0), (-1.57, 0, -1.57))


@pytest.fixture
def bag_of(tmp_path):
    return lambda *parts: forms.write_mcap([one for part in parts for one in part], tmp_path / "bag.mcap")


def cell(**values):
    return Cell.checked(values, "test")


def static(*links):
    return [encoding.tf_message(topics.TF_STATIC, 0, links)]


def images(frames):
    return [message for frame in frames for message in encoding.camera_messages(frame, frame.stamp_ns)]


def video(frames):
    return [
        replace(frame, id=index, stamp_ns=100 * SECOND + index * SECOND // 15) for index, frame in enumerate(frames)
    ]


def rests(child, poses, parent="base"):
    """A link that rests for a second around each frame's stamp."""
    return [
        encoding.tf_message(topics.TF, frame.stamp_ns + tick * SECOND // 10, [(parent, child, pose)])
        for frame, pose in zip(FRAMES, poses, strict=True)
        for tick in range(-5, 6)
    ]


def seen(pose, balls=BALLS):
    rgb, depth = render(pose, SMALL, balls)
    return replace(FRAMES[0], rgb=rgb, depth=depth.round(3), base_from_camera=pose)


ARM = rests("wrist_flange", [frame.pose @ invert(MOUNT) for frame in FRAMES])
MOUNTED = static(("wrist_flange", OPTICAL, MOUNT))
FIXED = static(("base", OPTICAL, FRAMES[0].pose))
PICKED = seen(FRAMES[0].pose, BALLS[:1])


def assert_same_images(found, expected):
    posed = [replace(frame, base_from_camera=wanted.pose) for frame, wanted in zip(found, expected, strict=True)]
    assert_same_frames(posed, expected)


@pytest.mark.parametrize("jitter", [None, 2e-5])
def test_a_fixed_camera_over_a_changing_pile_gives_every_image(bag_of, tmp_path, jitter):
    frames, tf = video([FRAMES[0]] * 9 + [PICKED] * 9), FIXED
    if jitter:  # on a parked arm
        shaken = [frame.pose @ from_rpy((jitter * (frame.id % 2), 0, 0), (0, 0, 0)) for frame in frames]
        frames = [replace(frame, base_from_camera=pose) for frame, pose in zip(frames, shaken, strict=True)]
        tf = [encoding.tf_message(topics.TF, frame.stamp_ns, [("base", OPTICAL, frame.pose)]) for frame in frames]
    bag = bag_of(tf, images(frames))
    assert_same_frames(open_recording(bag, needs_poses=False), frames)
    with pytest.raises(BidcdError, match="the scene changes"):
        make_ground_truth(bag, tmp_path / "dataset")


def test_a_still_noisy_scene_is_averaged_for_fusion_and_not_for_completion(bag_of):
    rng, still = np.random.default_rng(0), FRAMES[0]
    frames = video(
        replace(
            still,
            rgb=(rng.uniform(0.8, 1) * still.rgb + rng.normal(0, 3, still.rgb.shape)).clip(0, 255).astype(np.uint8),
            depth=still.depth + rng.normal(0, 0.001, SMALL.shape).astype(np.float32),
        )
        for _ in range(16)
    )
    recording = open_recording(bag := bag_of(FIXED, images(frames)))
    (frame,) = recording
    assert recording.why_not_fusable is None
    assert np.std(frame.depth - still.depth) < 0.0003
    assert len(open_recording(bag, needs_poses=False)) == 16


def test_a_pick_while_the_arm_rests_is_not_averaged_in(bag_of):
    burst = video([FRAMES[0], PICKED, PICKED, PICKED])
    assert_same_frames(open_recording(bag_of(MOUNTED, ARM, images(burst + FRAMES[1:]))).read([0]), burst[:1])


@pytest.mark.parametrize("tf", [[], static(DRIVER), FIXED], ids=["no tf", "the driver's", "a fixed mount"])
def test_a_camera_in_hand_gives_every_image_and_no_poses(bag_of, tmp_path, tf):
    bag = bag_of(tf, images(frames := video(FRAMES)))
    found = list(open_recording(bag, needs_poses=False))
    assert_same_images(found, frames)
    assert all(frame.base_from_camera is None for frame in found)
    assert "complete only" in describe(bag)
    with pytest.raises(BidcdError, match="poses are missing"):
        make_ground_truth(bag, tmp_path / "dataset")


def test_completion_gets_every_image_of_a_sweep(bag_of):
    bag = bag_of(forms.continuous(orbit(2, CAMERA.resized(32, 24)), rest=0, move=3, rate=25))
    assert len(open_recording(bag)) < len(open_recording(bag, needs_poses=False)) == 76


def in_units(unit_mm, kind="u2"):
    def convert(message):
        pixels = forms.pixels_of(message) / unit_mm
        return forms.with_pixels(message, pixels.round().astype(kind), {"u2": "16UC1", "f4": "32FC1"}[kind])

    return [convert(message) if message.topic == NAMES.depth else message for message in images(FRAMES)]


@pytest.mark.parametrize(("unit_mm", "kind"), [(0.1, "u2"), (0.25, "u2"), (10, "u2"), (1, "f4")])
def test_a_depth_unit_that_the_poses_contradict_is_named_and_can_be_given(bag_of, unit_mm, kind):
    bag = bag_of(MOUNTED, ARM, in_units(unit_mm, kind))
    with pytest.raises(BidcdError, match=f"--depth-unit-mm {unit_mm:g},"):
        open_recording(bag, needs_poses=False)
    given = cell(streams={"cameras": {"wrist": {"depth_unit_mm": unit_mm}}})
    assert_same_frames(open_recording(bag, given), FRAMES, depth_tolerance=unit_mm / 2000 + 1e-6)


def test_without_poses_an_unlikely_unit_is_reported_and_an_impossible_one_refused(bag_of, caplog):
    open_recording(bag_of(in_units(0.1)), needs_poses=False)
    assert re.search(r"unit of 1 mm puts the scene 3\.\d+ m from wrist", caplog.text)
    with pytest.raises(BidcdError, match="That unit is wrong"):
        open_recording(bag_of(in_units(1, "f4")), needs_poses=False)


def test_complete_takes_a_unit_that_overrules_the_cells(bag_of, tmp_path):
    (tmp_path / "cell.yaml").write_text("streams: {cameras: {wrist: {depth_unit_mm: 1}}}")
    options = "-o", tmp_path / "out", "--depth-unit-mm", 0.1, "--config", tmp_path / "cell.yaml"
    CliRunner().invoke(build_app(), ["complete", *map(str, (bag_of(MOUNTED, ARM, in_units(0.1)), *options))])
    assert_same_frames(SceneFolder(tmp_path / "out"), FRAMES)
    assert SceneFolder(tmp_path / "out").cell.to_values()["version"] == 3


def test_settings_for_a_camera_that_the_bag_lacks_are_refused(bag_of):
    with pytest.raises(BidcdError, match=r"names wirst, but .* has wrist"):
        open_recording(bag_of(bag_messages(FRAMES)), cell(streams={"cameras": {"wirst": {"clock_offset": 1}}}))


def stamped_early(seconds, *, keeps_arrival=True):
    messages = images([replace(frame, stamp_ns=frame.stamp_ns - round(seconds * SECOND)) for frame in FRAMES])
    return [replace(one, stamp_ns=one.stamp_ns + round(seconds * SECOND) * keeps_arrival) for one in messages]


@pytest.mark.parametrize(("seconds", "keeps_arrival"), [(2, True), (-3.1, True), (90, True), (4, False), (90, False)])
def test_a_clock_offset_is_named_and_can_be_given(bag_of, caplog, seconds, keeps_arrival):
    bag = bag_of(MOUNTED, ARM, stamped_early(seconds, keeps_arrival=keeps_arrival))
    with pytest.raises(BidcdError, match=f"clock of wrist .* --clock-offset {seconds:.3f}"):
        open_recording(bag)
    assert_same_frames(open_recording(bag, cell(streams={"clock_offset": seconds})), FRAMES)
    assert not caplog.text
    assert_same_images(open_recording(bag, needs_poses=False), FRAMES)
    assert "clock of wrist" in caplog.text


def test_images_that_only_arrive_late_keep_their_stamps(bag_of, caplog):
    late = [replace(message, stamp_ns=message.stamp_ns + 2 * SECOND) for message in images(FRAMES)]
    assert_same_frames(open_recording(bag_of(MOUNTED, ARM, late)), FRAMES)
    assert not caplog.text


ROUGH = MOUNT @ from_rpy((0.005, 0.006, 0), (0, 0.04, 0)) @ invert(DRIVER[2])
MOUNTS_IN_TF = {
    "rough": static(DRIVER, ("wrist_flange", "wrist_link", ROUGH)),
    "none": static(DRIVER),
    "no tf_static": [],
    "two parents": static(("wrist_flange", OPTICAL, np.eye(4)), DRIVER),
    "two parents, the driver's first": static(DRIVER, ("wrist_flange", OPTICAL, np.eye(4))),
    "two parents above": static(DRIVER, ("base", "wrist_link", ROUGH), ("wrist_flange", "wrist_link", ROUGH)),
}


@pytest.mark.parametrize("form", MOUNTS_IN_TF)
def test_the_cells_mount_settles_where_the_camera_is(bag_of, form):
    bag = bag_of(MOUNTS_IN_TF[form], ARM, images(FRAMES))
    assert_same_frames(open_recording(bag, cell_of()), FRAMES)
    if form != "rough":
        with pytest.raises(BidcdError, match="mount in a cell file"):
            open_recording(bag)
        assert_same_images(open_recording(bag, needs_poses=False), FRAMES)


def test_a_mount_under_another_name_is_not_asked_for_again(bag_of):
    with pytest.raises(BidcdError, match="recorded with wrist, but the cell lists left"):
        open_recording(bag_of(static(DRIVER), ARM, images(FRAMES)), cell_of("left"))


def test_a_camera_with_no_image_at_any_rest_does_not_stop_the_others(bag_of):
    moving = replace(FRAMES[0], camera="other", stamp_ns=FRAMES[0].stamp_ns + SECOND)
    mount = static(("wrist_flange", topics.optical_frame("other"), MOUNT))
    assert_same_frames(open_recording(bag_of(MOUNTED, mount, ARM, images([*FRAMES, moving]))), FRAMES)


def test_a_fixed_camera_needs_no_tf_but_the_cells_mount(bag_of):
    given = cell_of(parent="table").overridden_by(cell(base_frame="table"))
    assert_same_frames(open_recording(bag_of(images(FRAMES[:1])), given), [replace(FRAMES[0], base_from_camera=MOUNT)])


def on_a_turntable(camera_poses):
    """A disc turns in a floor that does not. Another link moves too."""
    turns = [from_rpy((0, 0, 0), (0, 0, 1.1 * frame.id)) for frame in FRAMES]
    frames = []
    for frame, turn, pose in zip(FRAMES, turns, camera_poses, strict=True):
        disc, floor = seen(invert(turn) @ pose), seen(pose, ())
        x, y, _ = np.moveaxis(SMALL.unproject(disc.depth) @ pose[:3, :3].T + pose[:3, 3], -1, 0)
        rgb = np.where(np.hypot(x, y)[..., None] < 0.14, disc.rgb, floor.rgb)
        frames.append(replace(disc, id=frame.id, stamp_ns=frame.stamp_ns, rgb=rgb))
    return frames, rests("disc", turns) + rests("a_door", [invert(turn) for turn in turns])


@pytest.mark.parametrize("is_fixed", [True, False])
def test_the_frame_that_the_scene_stands_on_is_found(bag_of, tmp_path, is_fixed):
    frames, turning = on_a_turntable([FRAMES[0 if is_fixed else frame.id].pose for frame in FRAMES])
    bag = bag_of(FIXED if is_fixed else MOUNTED + ARM, turning, images(frames))
    for given in (None, cell(base_frame="disc")):
        assert_same_frames(open_recording(bag, given), frames)
    with pytest.raises(BidcdError, match="Set `base_frame: disc`"):
        make_ground_truth(bag, tmp_path / "dataset", cell=cell(base_frame="base"))


def test_a_turntable_is_found_though_the_camera_starts_before_its_tf(bag_of):
    frames, turning = on_a_turntable([FRAMES[0].pose] * len(FRAMES))
    early = replace(frames[0], stamp_ns=frames[0].stamp_ns - SECOND)
    assert_same_frames(open_recording(bag_of(FIXED, turning, images([early, *frames]))), frames)


def test_a_still_scene_does_not_stand_on_whatever_else_moves(bag_of):
    _, turning = on_a_turntable([frame.pose for frame in FRAMES])
    assert_same_frames(open_recording(bag_of(MOUNTED, ARM, turning, images(FRAMES))), FRAMES)


def test_poor_poses_do_not_make_a_finger_the_base_frame(bag_of):
    """The camera moves little, and by tf a lot."""
    nudged = [seen(FRAMES[0].pose @ from_rpy((0.002 * frame.id, 0, 0), (0, 0, 0))) for frame in FRAMES]
    frames = [replace(frame, rgb=view.rgb, depth=view.depth) for frame, view in zip(FRAMES, nudged, strict=True)]
    finger = rests("finger", [from_rpy((0.0005 * frame.id, 0, 0), (0, 0, 0)) for frame in FRAMES], "wrist_flange")
    assert_same_frames(open_recording(bag_of(MOUNTED, ARM, finger, images(frames))), frames)
