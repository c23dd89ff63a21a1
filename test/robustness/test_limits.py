"""Commands in a process with little memory, or with a disk that fills up."""

import json
import resource
import subprocess
import sys

import cv2
import numpy as np
import pytest
from known_scene import orbit, write_bag

MEMORY = resource.RLIMIT_DATA, 2 * 2**30


def failure(limit, *arguments):
    kind, size = limit
    cap = f"import resource, bidcd.cli; resource.setrlimit({kind}, ({size}, {size})); bidcd.cli.main()"
    result = subprocess.run([sys.executable, "-c", cap, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 1, result.stdout + result.stderr
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("side", [10_000, 28_000])
def test_an_image_past_the_limit_is_not_unpacked(scene, side):
    cv2.imwrite(str(scene / "rgb/000001.png"), np.zeros((side, side), np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    assert "limit of 8192 pixels" in failure(MEMORY, "complete", scene, "-o", scene.with_name("out"))


def test_too_many_frames(scene):
    record = json.loads((scene / "scene_camera.json").read_text())["0"]
    (scene / "scene_camera.json").write_text(json.dumps(dict.fromkeys(range(2001), record)))
    assert "the limit for one scene is 2000" in failure(MEMORY, "gt", scene, "-o", scene.with_name("out"))


def test_a_huge_file_given_as_a_cell_is_not_read(scene, refusal):
    with scene.with_name("bag.mcap").open("wb") as file:
        file.truncate(2 * 10**9)
    assert "limit for a YAML file" in refusal("gt", scene, "-o", scene.with_name("out"), "--config", file.name)


def test_a_workspace_in_millimetres(scene):
    box = "--workspace", -150, 150, -150, 150, -20, 100
    assert "Are those millimetres?" in failure(MEMORY, "gt", scene, "-o", scene.with_name("out"), *box)


def test_too_many_voxels(scene):
    records = json.loads((scene / "scene_camera.json").read_text())
    for record in records.values():  # a scene four times the size
        record |= {"depth_scale": 0.4, "cam_t_w2c": [4 * mm for mm in record["cam_t_w2c"]]}
    (scene / "scene_camera.json").write_text(json.dumps(records))
    scene.with_name("cell.yaml").write_text("groundtruth: {voxel: 2e-4}")
    options = "-o", scene.with_name("out"), "--config", scene.with_name("cell.yaml"), "--workspace", *[-2, 2] * 3
    assert "150,000,000 voxels" in failure(MEMORY, "gt", scene, *options)


@pytest.mark.parametrize("command", ["gt", "complete", "adapt"])
def test_a_full_disk_leaves_nothing_half_written(scene, command):
    output = scene.with_name("out")
    assert "too large" in failure((resource.RLIMIT_FSIZE, 20_000), command, scene, "-o", output / "result")
    assert not [path for path in output.rglob("*") if path.name != "result" or any(path.iterdir())]


def test_a_full_disk_in_training(scene):
    options = "--real", scene, "--synthetic", scene, "-o", scene.with_name("run"), "--crop", 48, 48, "--steps", 1
    assert "too large" in failure((resource.RLIMIT_FSIZE, 20_000), "train", "gan", *options)
    assert [path.name[:6] for path in scene.with_name("run").iterdir()] == ["events"]


def test_an_output_that_cannot_be_written(scene, refusal):
    scene.with_name("file").touch()
    for command in ("gt", "complete", "adapt", "evaluate"):
        assert "file" in refusal(command, scene, "-o", scene.with_name("file") / "out")


def test_names_stay_text_in_paths_pages_and_the_terminal(bidcd, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    name = "[red] <img src=x> $(touch made) *\udcff"
    scene = write_bag(orbit(4), tmp_path / "bag").rename(tmp_path / name)
    assert name[:-1] in bidcd("gt", scene, "-o", tmp_path / "out").stdout
    assert [path.name for path in (tmp_path / "out").iterdir()] == [name]
    assert "&lt;img src=x&gt;" in (page := (tmp_path / "out" / name / "report.html").read_text())
    assert "<img src=x>" not in page
