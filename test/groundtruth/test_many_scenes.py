import json
import logging
import os
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from known_scene import CAMERA, orbit, write_folder

from bidcd.atomic import clear_abandoned, scratch_beside
from bidcd.errors import BidcdError
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.batch import run_each
from bidcd.workflows.groundtruth import make_ground_truth

FRAMES = orbit(4, CAMERA.resized(128, 96))


def sources(folder, count):
    for index in range(count):
        write_folder(FRAMES[index % 2 :], folder / f"scene_{index:02d}")
    return folder


def start(*arguments):
    command = [sys.executable, "-m", "bidcd", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


def assert_like_fresh_results(dataset, inputs, tmp_path):
    """Names too: nothing hidden may be left."""
    names = sorted(path.name for path in inputs.iterdir())
    assert sorted(path.name for path in dataset.iterdir()) == names
    fresh = [make_ground_truth(inputs / name, tmp_path / "fresh") for name in names[:2]]
    for index, name in enumerate(names):
        scene, expected = SceneFolder(dataset / name), fresh[index % 2]
        assert (scene.ids, scene.verdict) == (expected.ids, expected.verdict)
        for frame_id in scene.ids:
            found, wanted = (one.read(Layer.DEPTH_GT, frame_id) for one in (scene, expected))
            np.testing.assert_allclose(found, wanted, atol=1.1e-4)


def test_fifty_scenes_survive_kill_9(bidcd, tmp_path):
    inputs, dataset = sources(tmp_path / "in", 50), tmp_path / "dataset"
    with start("gt", inputs, "-o", dataset) as process:
        wait_until(lambda: (dataset / "scene_20").exists() and any(dataset.glob(".partial-*/work")), process)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in dataset.glob("scene_*/mesh.ply")}
    assert bidcd("gt", inputs, "-o", dataset).stdout.count("up to date") == len(finished) < 50
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert_like_fresh_results(dataset, inputs, tmp_path)


def test_a_bad_scene_shows_but_stops_nothing(bidcd, tmp_path):
    inputs = sources(tmp_path / "in", 3)
    (inputs / "scene_01" / "depth" / "000002.png").write_text("no image")
    error = bidcd("gt", inputs, "-o", tmp_path / "dataset", expect=1).stderr
    assert "1 of 3 failed" in error
    assert "000002.png is damaged" in error
    assert sorted(path.name for path in (tmp_path / "dataset").iterdir()) == ["scene_00", "scene_02"]


def test_a_changed_input_is_fused_again_and_keeps_the_marks_of_its_frames(tmp_path):
    source = write_folder(FRAMES, tmp_path / "scene")
    make_ground_truth(source, tmp_path / "dataset").curate(decision="accepted", frames={1: False})
    records = json.loads((source / "scene_camera.json").read_text())
    (source / "scene_camera.json").write_text(json.dumps({key: records[key] for key in "012"}))
    scene = make_ground_truth(source, tmp_path / "dataset")
    assert scene.curation.decision is None
    assert scene.usable_ids == [0, 2]
    assert not scene.has(Layer.DEPTH_GT, 3)


def test_simulate_skips_what_is_done_and_overwrites_nothing(bidcd, tmp_path):
    options = "simulate", "-o", tmp_path, "--views", 1, "--width"
    bidcd(*options, 160)
    written = (tmp_path / "scene_0000" / "metadata.yaml").stat().st_mtime_ns
    bidcd(*options, 160, "--scenes", 2)
    assert (tmp_path / "scene_0001").is_dir()
    assert "already exists" in bidcd(*options, 176, expect=1).stderr
    assert (tmp_path / "scene_0000" / "metadata.yaml").stat().st_mtime_ns == written


def test_clearing_up_spares_live_work_and_restores_what_was_being_replaced(tmp_path):
    old = tmp_path / ".partial-dead" / "work" / "scene.1.replaced"
    old.mkdir(parents=True)
    (old / "notes.txt").write_text("mine")
    (tmp_path / ".partial-dead" / "lock").touch()
    with scratch_beside(tmp_path / "other") as live:
        clear_abandoned(tmp_path)
        assert live.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["scene.1"]
    assert (tmp_path / "scene.1" / "notes.txt").read_text() == "mine"


def test_a_scheduler_that_goes_away_is_named(tmp_path):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:

        def close_once_it_has_work():
            while not cluster.scheduler.tasks:
                time.sleep(0.005)
            cluster.close()

        threading.Thread(target=close_once_it_has_work, daemon=True).start()
        with pytest.raises(BidcdError, match="Repeat the command"):
            list(run_each(str, [1], tmp_path, cluster.scheduler_address))


def test_a_cluster_finishes_though_a_worker_is_killed_mid_scene(tmp_path, caplog):
    inputs, dataset = sources(tmp_path / "in", 8), tmp_path / "dataset"
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        victim = psutil.Process(next(iter(client.run(os.getpid).values())))

        def victim_is_mid_scene():
            return sum(".partial-" in file.path for file in victim.open_files()) >= 2  # the result and the spool

        with start("gt", inputs, "-o", dataset, "--scheduler", cluster.scheduler_address) as process:
            wait_until(victim_is_mid_scene, process)
            victim.kill()
            assert process.wait(240) == 0, process.stdout.read()
        list(run_each(logging.getLogger("bidcd.job").warning, ["From a worker"], dataset, cluster.scheduler_address))
    assert "From a worker" in caplog.text
    assert_like_fresh_results(dataset, inputs, tmp_path)
