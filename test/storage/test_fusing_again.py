"""What a user added to a result of gt, and decided about it, when gt replaces that result."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known_scene import CAMERA, orbit, reposed, write_bag, write_folder

from bidcd.atomic import replace_folder
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy
from bidcd.review.dataset import Dataset
from bidcd.review.summary import summarise
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import NO_KNOWN_PARTS_VERSION, Layer
from bidcd.scenes.manifest import record_written
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(5, CAMERA.resized(64, 48))
RELEASED = Path(__file__).parent / "version_1" / "gt"
RELEASED_TIME_NS = 10**18  # of the bag's files, when 0.3.0 fused it
UNTIL_BLOCKED_S = 0.3  # time for another thread to do damage, if no lock stops it


@pytest.fixture
def fuse(fusion, tmp_path):
    """Fuse the input `scene`, which is first written anew if frames are given."""

    def run(frames=None, write=write_bag, **options):
        if frames:
            shutil.rmtree(tmp_path / "scene", ignore_errors=True)
            write(frames, tmp_path / "scene")
        return make_ground_truth(tmp_path / "scene", tmp_path / "dataset", **options)

    return run


@pytest.fixture
def released(fusion, tmp_path):
    """What 0.3.0 made of a bag with gt, complete and review."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        os.utime(file, ns=(0, RELEASED_TIME_NS))
    info_file = tmp_path / "dataset/fused/scene.json"
    info_file.write_text(json.dumps(json.loads(info_file.read_text()) | {"source": str(tmp_path / "bags/fused")}))
    return SceneFolder(info_file.parent)


def add_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my {name}")


def users_files(folder):
    """Where each file of `add_files` is now, by the name that it was given."""
    contents = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {text[3:].decode(): str(path.relative_to(folder)) for path, text in contents.items() if text[:3] == b"my "}


def test_users_files_stay_however_much_they_look_like_ours(fuse):
    names = "notes/depth/000003.png", "depth/notes.txt", "depth_gt/old/000001.png", ".hidden", "mask_objects/000001.png"
    path = fuse(FRAMES).path
    add_files(path, names)
    (path / "empty").mkdir()
    (path / "link").symlink_to("nowhere")
    SceneFolder(path).update_info(operator="Kim")

    scene = fuse(FRAMES[:3])
    assert users_files(path) == {name: name for name in names}
    assert ((path / "empty").is_dir(), (path / "link").readlink()) == (True, Path("nowhere"))
    assert scene.info.own_entries == {"operator": "Kim"}
    assert sorted(scene.files(Layer.DEPTH_GT)) == sorted(scene.files(Layer.RGB)) == [0, 1, 2]
    assert users_files(fuse(FRAMES).path) == {name: name for name in names}


def test_a_users_image_follows_its_frame_and_what_has_no_place_is_kept_aside(fuse, caplog):
    names = "mask_objects/000000.png", "mask_objects/000002.png", "depth_gt/000003.png", "mesh.ply"
    add_files(fuse(FRAMES).path, names)
    assert users_files(fuse(FRAMES[1:]).path) == {
        "mask_objects/000000.png": "kept/1/mask_objects/000000.png",
        "mask_objects/000002.png": "mask_objects/000001.png",
        "depth_gt/000003.png": "kept/1/depth_gt/000003.png",
        "mesh.ply": "kept/1/mesh.ply",
    }
    assert "3 of your files" in caplog.text


def test_completed_depth_stays_only_with_the_data_that_it_was_made_from(fuse):
    scene = fuse(FRAMES)
    SceneWriter(scene.path).add_image(Layer.DEPTH_COMPLETED, 0, FRAMES[0].depth)
    record_written(scene, [Path("depth_completed/000000.png")])
    assert fuse(preset="strict").has(Layer.DEPTH_COMPLETED)
    assert not list(fuse(FRAMES[1:]).path.rglob("depth_completed"))


OTHER_DATA = {
    "other images": [replace(frame, rgb=255 - frame.rgb) for frame in FRAMES],
    "other depth": [replace(frame, depth=frame.depth + 0.001) for frame in FRAMES],
    "other poses": reposed(FRAMES, lambda pose: pose @ from_rpy((0.01, 0, 0), (0, 0, 0))),
    "one more view": orbit(6, FRAMES[0].intrinsics),
}


@pytest.mark.parametrize("frames", OTHER_DATA.values(), ids=OTHER_DATA)
@pytest.mark.parametrize("decision", ["accepted", "rejected"])
def test_a_decision_does_not_pass_to_other_data(fuse, frames, decision):
    fuse(FRAMES).curate(decision=decision)
    scene = fuse(frames)
    assert scene.curation.decision is None
    assert f"It was {decision} before its input changed" in summarise(scene)
    scene.curate(decision="accepted")
    assert not scene.curation.lapsed


def test_a_decision_outlasts_a_copy_of_the_same_data_and_other_settings(fuse, fusion):
    fuse(FRAMES).curate(decision="accepted", frames={1: False})
    assert fuse(FRAMES).curation == fuse(preset="strict").curation
    assert (fusion.runs, fuse(preset="strict").curation.decision, fuse().usable_ids) == (3, "accepted", [0, 2, 3, 4])


def test_an_acceptance_does_not_cover_a_failure_that_nobody_saw(fuse, fusion):
    fuse(FRAMES).curate(decision="accepted")
    fusion.quality |= {"verdict": "failed", "findings": {"moved": "Something moved."}}
    assert fuse(preset="strict").usable_ids == []


def test_frame_marks_follow_camera_and_stamp(fuse):
    def rejected(scene):
        return [(scene.records[key].camera, scene.records[key].stamp_ns) for key in scene.rejected_ids]

    frames = [replace(frame, camera=camera) for frame in FRAMES for camera in ("left", "right")]
    fuse(frames[2:]).curate(frames={3: False})
    bad = [("right", FRAMES[2].stamp_ns)]
    assert rejected(fuse()) == rejected(fuse(frames)) == rejected(fuse(frames[4:])) == bad
    without_it = fuse(frames[6:])
    assert (rejected(without_it), len(without_it.curation.lapsed)) == ([], 1)


def test_marks_of_frames_without_stamps_follow_their_images(fuse):
    def numbered(frames):
        return [replace(frame, id=number, stamp_ns=None) for number, frame in enumerate(frames)]

    fuse(numbered(FRAMES), write_folder).curate(frames={3: False})
    assert fuse(numbered(FRAMES[1:]), write_folder).rejected_ids == {2}


def test_a_decision_made_during_the_fusion_is_kept(fuse, fusion):
    old = fuse(FRAMES)
    fusion.meanwhile = lambda: old.curate(decision="rejected")
    assert fuse(preset="strict").curation.decision == "rejected"


def test_a_decision_made_during_the_swap_is_kept(fuse, monkeypatch):
    old = fuse(FRAMES)
    reviewer = threading.Thread(target=lambda: old.curate(decision="rejected"))

    def swap(*arguments):
        reviewer.start()
        reviewer.join(UNTIL_BLOCKED_S)
        replace_folder(*arguments)

    monkeypatch.setattr("bidcd.workflows.groundtruth.replace_folder", swap)
    fuse(preset="strict")
    reviewer.join()
    new = SceneFolder(old.path)
    assert (new.info.preset, new.curation.decision) == ("strict", "rejected")
    assert not list(old.path.parent.rglob(".*"))


def test_of_two_runs_on_one_scene_the_second_waits_and_finds_it_done(fuse, fusion, tmp_path):
    write_bag(FRAMES, tmp_path / "scene")
    fusion.meanwhile = lambda: threading.Event().wait(UNTIL_BLOCKED_S)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: fuse(), range(2))
    assert (first.info, fusion.runs) == (second.info, 1)
    assert [path.name for path in (tmp_path / "dataset").iterdir()] == ["scene"]


def test_a_review_page_reaches_only_the_scene_and_the_data_that_it_shows(fuse, fusion, tmp_path):
    scene = fuse(FRAMES)
    before = Dataset(tmp_path / "dataset")
    (shown,) = before.outlines()

    fusion.quality |= {"verdict": "failed"}
    worse = make_ground_truth(write_bag(FRAMES, tmp_path / "worse"), tmp_path / "dataset")
    restarted = Dataset(tmp_path / "dataset")
    assert len(restarted) == 2
    restarted.decide(shown["key"], shown["revision"], {"decision": "rejected"})
    restarted.close()
    assert [SceneFolder(one.path).curation.decision for one in (worse, scene)] == [None, "rejected"]

    with pytest.raises(BidcdError, match="not in the dataset"):
        Dataset(worse.path).decide(shown["key"], shown["revision"], {"decision": "accepted"})
    fuse(FRAMES[1:])
    with pytest.raises(BidcdError, match="has changed since"):
        restarted.decide(shown["key"], shown["revision"], {"frames": {"0": False}})


def test_a_scene_of_version_1_opens_whole_and_is_saved_whole(released):
    stored = json.loads((released.path / "scene.json").read_text())
    assert (released.verdict, released.usable_ids, released.quality.frames[2].agreement) == ("suspect", [0, 2], 0.4625)
    assert "suspect" in summarise(released)

    def holds(whole, part):
        return all(holds(whole[key], part[key]) for key in part) if isinstance(part, dict) else whole == part

    released.curate(decision="accepted")
    assert holds(json.loads((released.path / "scene.json").read_text()), stored | {"version": NO_KNOWN_PARTS_VERSION})
    assert SceneFolder(released.path).info.request.method_version == 1


def test_a_scene_of_version_1_is_fused_again_once_and_keeps_the_users_work(released, fusion):
    names = "notes/depth/000001.png", "depth_true/000001.png", "depth_gt/000007.png", "depth_gt/000002.png"
    add_files(released.path, names)
    completed = released.read(Layer.DEPTH_COMPLETED, 2)
    for _ in range(2):
        scene = make_ground_truth(released.info.source, released.path.parent)
    assert (fusion.runs, scene.info.request.input) == (1, released.info.request.input)
    assert (scene.curation.decision, scene.usable_ids) == ("accepted", [0, 2])
    np.testing.assert_array_equal(scene.read(Layer.DEPTH_COMPLETED, 2), completed)
    assert users_files(scene.path) == {name: f"kept/1/{name}" if "_gt" in name else name for name in names}
    assert len(list((scene.path / "kept").rglob("*.*"))) == 2
    assert not scene.has(Layer.GT_SUPPORT)  # which the earlier method wrote, and this one does not
