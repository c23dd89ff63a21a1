"""Writers of scenes that are killed, that meet each other, or whose input changes."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from kills import states_left_by_kills
from known_scene import CAMERA, orbit, write_folder
from part_scene import STEP, write_cad

from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.review.alternatives import alternative_path
from bidcd.review.dataset import Dataset
from bidcd.review.report import refresh_report
from bidcd.scenes.bop_models import has_models
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, Layer
from bidcd.scenes.manifest import is_as_written
from bidcd.scenes.placed_parts import KnownParts, PartPlace
from bidcd.workflows import complete, fusing, known_parts, revising, simulate, training_data
from bidcd.workflows.groundtruth import make_ground_truth, remove_placements, restore_placements

FRAMES = orbit(2, CAMERA.resized(64, 48))
QUALITY = SceneFolder(Path(__file__).parents[1] / "storage/version_1/gt/dataset/fused").quality.model_dump()
PLACES = [PartPlace(name=f"{number}.stl", centre=(number, 0, 0), diameter=0.05) for number in range(2)]
UNTIL_BLOCKED_S = 0.2  # time for another thread to do damage, if no lock stops it


@pytest.fixture(autouse=True)
def fusions(monkeypatch):
    """Stand in for the reconstruction, with the input's depth as ground truth. Each run adds to the list."""
    runs = []

    def write_layers(recording, settings, workspace, writer, progress, catalogue):
        runs.append(writer.path)
        for frame in progress(recording, "Projecting", len(recording)):
            writer.add_frame(frame)
            writer.add_image(Layer.DEPTH_GT, frame.id, frame.depth)
        (writer.path / MESH_FILE).touch()
        quality = QUALITY | {"frames": dict.fromkeys(recording.ids, QUALITY["frames"][0])}
        return {"workspace": (-1, 1, -1, 1, -1, 1), "voxel": 0.01, "method": "plain", "quality": quality}

    monkeypatch.setattr(fusing, "write_layers", write_layers)
    return runs


@pytest.fixture
def source(tmp_path):
    return write_folder(FRAMES, tmp_path / "scene")


@pytest.fixture
def scene(source, tmp_path):
    return make_ground_truth(source, tmp_path / "dataset")


@pytest.fixture
def plain_completer(monkeypatch):
    def complete_frame(frame):
        return SimpleNamespace(depth=frame.depth, confidence=np.ones_like(frame.depth))

    monkeypatch.setattr(complete, "Completer", lambda _: SimpleNamespace(complete_frame=complete_frame))


def with_placed_parts(scene):
    placed = [dict(place) | {"object_id": 1, "base_from_part": np.eye(4).tolist(), "residuals": {}} for place in PLACES]
    scene.update_info(known_parts=KnownParts(models=2, placed=placed))
    return scene


def test_a_killed_switch_loses_neither_result_and_moves_no_decision(scene, source, fusions):
    scene.curate(decision="accepted")
    (scene.path / "notes.txt").write_text("mine")
    revising.fuse_alternative(scene)
    for dataset in states_left_by_kills(scene.path.parent, lambda: revising.switch_to_alternative(scene)):
        current = make_ground_truth(source, dataset)
        results = current, SceneFolder(alternative_path(current.path))
        decisions = {result.info.preset: result.curation.decision for result in results}
        assert decisions == {"lenient": "accepted", "strict": None}
        assert (current.path / "notes.txt").read_text() == "mine"
    assert len(fusions) == 2
    assert not list(scene.path.parent.rglob(".partial-*"))


def test_a_second_result_records_its_preset_from_the_moment_that_it_appears(scene, source):
    states = states_left_by_kills(scene.path.parent, lambda: revising.fuse_alternative(scene))
    for dataset in (*states, scene.path.parent):
        aside = alternative_path(make_ground_truth(source, dataset).path)
        assert not aside.exists() or SceneFolder(aside).curation.preset == "strict"
        assert not list(dataset.rglob(".partial-*"))


def test_gt_puts_back_the_files_that_a_killed_completion_had_moved_aside(scene, source, plain_completer):
    complete.add_completion(scene.path)
    (scene.path / "confidence/notes.txt").write_text("mine")
    for dataset in states_left_by_kills(scene.path.parent, lambda: complete.add_completion(scene.path)):
        assert (make_ground_truth(source, dataset).path / "confidence/notes.txt").read_text() == "mine"


def test_gt_mends_a_report_that_missed_a_decision(scene, source):
    report = scene.path / "report.html"
    os.utime(report, (0, 0))
    scene.curate(decision="rejected")
    assert "Training leaves this scene out." not in report.read_text()
    make_ground_truth(source, scene.path.parent)
    assert "Training leaves this scene out." in report.read_text()


def test_completion_is_refused_if_the_scene_was_replaced_by_an_equal_one(scene, source, plain_completer):
    def replace_scene(items, stage, total):
        yield from items
        shutil.rmtree(scene.path)
        make_ground_truth(source, scene.path.parent)

    with pytest.raises(BidcdError, match="Complete it again"):
        complete.add_completion(scene.path, progress=replace_scene)


def test_completion_saves_no_scores_into_a_scene_that_has_replaced_its_own(scene, source, plain_completer, monkeypatch):
    gt = threading.Thread(target=make_ground_truth, args=(source, scene.path.parent), kwargs={"preset": "strict"})

    def score_slowly(completed):
        gt.start()
        gt.join(2 * UNTIL_BLOCKED_S)
        with_placed_parts(completed)

    monkeypatch.setattr(complete, "record_completed_residuals", score_slowly)
    complete.add_completion(scene.path)
    gt.join()
    new = SceneFolder(scene.path)
    assert (new.info.preset, new.placed_parts, new.has(Layer.DEPTH_COMPLETED)) == ("strict", (), True)


def test_a_removal_that_waited_for_another_does_not_undo_it(scene):
    shown = with_placed_parts(scene)
    with ThreadPoolExecutor(1) as pool:
        second = []

        def start_the_second(items, stage, total):
            second.append(pool.submit(remove_placements, shown, [1]))
            threading.Event().wait(UNTIL_BLOCKED_S)
            return items

        remove_placements(shown, [0], start_the_second)
        with pytest.raises(BidcdError, match="has changed since it was opened"):
            second[0].result()
    assert SceneFolder(scene.path).curation.removed_parts == (PLACES[0],)


def test_putting_a_part_back_keeps_a_removal_that_was_made_meanwhile(scene, source):
    (source / "notes.txt").touch()  # with no CAD files, removals alone would not make it out of date
    scene.curate(removed_parts=PLACES[:1])
    SceneFolder(scene.path).curate(removed_parts=PLACES)
    assert restore_placements(scene, PLACES[:1]).curation.removed_parts == (PLACES[1],)


def test_a_scene_whose_input_was_a_link_of_another_name_can_be_revised(source, tmp_path):
    (tmp_path / "monday").symlink_to(source)
    scene = make_ground_truth(tmp_path / "monday", tmp_path / "dataset")
    assert remove_placements(with_placed_parts(scene), [0]).path == scene.path
    assert [path.name for path in scene.path.parent.iterdir()] == ["monday"]


def test_a_change_behind_a_linked_folder_is_noticed(source, tmp_path):
    (source / "depth").symlink_to(shutil.move(source / "depth", tmp_path / "elsewhere"))
    make_ground_truth(source, tmp_path / "dataset")
    shutil.copyfile(tmp_path / "elsewhere/000001.png", tmp_path / "elsewhere/000000.png")
    scene = make_ground_truth(source, tmp_path / "dataset")
    np.testing.assert_allclose(scene.read(Layer.DEPTH_GT, 0), FRAMES[1].depth, atol=1e-4)


def test_the_models_of_a_dataset_inside_its_input_are_no_change_to_that_input(source, fusions):
    make_ground_truth(source, source / "out")
    (source / "out/models").mkdir()
    (source / "out/models/obj_000001.ply").touch()
    make_ground_truth(source, source / "out")
    assert len(fusions) == 1


@pytest.mark.parametrize("name", ["step.ply", "obj_000001.ply"])
def test_a_model_is_stored_once_wherever_that_was_killed(tmp_path, name, monkeypatch):
    monkeypatch.setattr(known_parts, "_symmetries", lambda *_: {})
    cad = PartsFolder(folder=str(write_cad(tmp_path / "cad" / name, STEP)))

    def store(dataset):
        (model,) = known_parts.Catalogue.of(cad, dataset / "scene", ()).object_ids
        return [SimpleNamespace(object_id=1, diameter=model.diameter)]

    for dataset in states_left_by_kills(tmp_path / "dataset", lambda: store(tmp_path / "dataset")):
        parts = store(dataset)
        assert sorted(path.name for path in (dataset / "models").iterdir()) == ["models_info.json", "obj_000001.ply"]
        assert has_models(dataset, parts)
        (dataset / "models/obj_000001.ply").unlink()
        assert not has_models(dataset, parts)


def test_a_report_whose_writing_was_killed_is_not_taken_for_the_users(scene):
    scene.curate(decision="rejected")
    for state in states_left_by_kills(scene.path, lambda: refresh_report(scene.path)):
        assert is_as_written(SceneFolder(state), Path("report.html"))


def test_the_review_page_finds_a_scene_whose_switch_was_killed(scene):
    revising.fuse_alternative(scene)
    for dataset in states_left_by_kills(scene.path.parent, lambda: revising.switch_to_alternative(scene)):
        assert len(Dataset(dataset)) == 1


def test_two_runs_at_once_simulate_each_scene_once(tmp_path, monkeypatch):
    written = []

    def write_slowly(_, path, *options):
        written.append(path.name)
        threading.Event().wait(UNTIL_BLOCKED_S)
        write_folder(FRAMES, path)

    def run(_):
        training_data.simulate_varied(tmp_path, [0])
        return list(simulate.simulate_scenes(tmp_path, [0], None))

    monkeypatch.setattr("bidcd.sim.varied.frames.write_varied_scene", write_slowly)
    monkeypatch.setattr(simulate, "write_simulation", write_slowly)
    monkeypatch.setattr(simulate, "Simulation", lambda *_: None)
    monkeypatch.setattr(simulate, "is_written", lambda seed, options, path, form: path.exists())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))
    assert written == ["varied_0000", "scene_0000"]
