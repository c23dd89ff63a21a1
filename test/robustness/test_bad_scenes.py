import json
import shutil

import cv2
import numpy as np
import pytest

from bidcd.learning.model_files import SHIPPED
from bidcd.scenes.folder import SceneFolder

EVERY = "gt", "complete", "evaluate", "adapt"


def records(**changes):
    def change(scene):
        stored = json.loads((scene / "scene_camera.json").read_text())
        for record in stored.values():
            record |= {key: value(record) if callable(value) else value for key, value in changes.items()}
        (scene / "scene_camera.json").write_text(json.dumps(stored))

    return change


def files(pattern, edit):
    def change(scene):
        for path in scene.glob(pattern):
            path.write_bytes(edit(path.read_bytes()))

    return change


def png(image):
    return lambda _: bytes(cv2.imencode(".png", image)[1])


def turned_back(record):
    return np.reshape(record["cam_R_w2c"], (3, 3)).T


def inverted(scene):
    records(cam_t_w2c=lambda record: (-turned_back(record) @ record["cam_t_w2c"]).tolist())(scene)
    records(cam_R_w2c=lambda record: turned_back(record).tolist())(scene)


FAULTS = {
    "inverted poses": (inverted, ["gt"], "poses' direction"),
    "poses in metres": (records(cam_t_w2c=lambda old: [mm / 1000 for mm in old["cam_t_w2c"]]), ["gt"], "their unit"),
    "a NaN pose": (records(cam_t_w2c=[0, float("nan"), 0]), EVERY, "not finite"),
    "depth_scale in metres": (records(depth_scale=1e-4), EVERY, "depth_scale"),
    "depth_scale as units per metre": (records(depth_scale=10_000), EVERY, "depth_scale"),
    "a transposed matrix": (records(cam_K=[300, 0, 0, 0, 300, 0, 160, 120, 1]), EVERY, "transposed"),
    "a normalised matrix": (records(cam_K=[0.9, 0, 0.5, 0, 1.2, 0.5, 0, 0, 1]), EVERY, "in pixels"),
    "an infinite stamp": (records(stamp_ns=float("inf")), EVERY, "frame 0"),
    "cut-off JSON": (files("scene_camera.json", lambda old: old[:99]), EVERY, "not valid JSON"),
    "a wrong scene.json": (files("scene.json", lambda _: b'{"quality": 5}'), EVERY, "scene.json: quality"),
    "a cut-off image": (files("rgb/*2.png", lambda old: old[:999]), EVERY, "000002.png is damaged"),
    "flipped bytes": (files("depth*/*2.png", lambda old: old[:200] + b"oops" + old[204:]), EVERY, "is damaged"),
    "no depth folder": (lambda scene: shutil.rmtree(scene / "depth"), ["gt", "complete", "evaluate"], "is missing"),
    "no depth of any kind": (lambda scene: [*map(shutil.rmtree, scene.glob("depth*"))], ["adapt"], "is missing"),
    "only holes": (files("depth*/*", png(np.zeros((240, 320), np.uint16))), EVERY, "No "),
    "truth of another size": (
        files("depth_true/*", png(np.ones((24, 32), np.uint16))),
        ["gt", "evaluate", "adapt"],
        "is 32×24",
    ),
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("damage", "commands", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_gets_one_line_and_nothing_is_written_or_lost(scene, refusal, damage, commands, cause):
    damage(scene)
    before, output = contents(scene), scene.with_name("out")
    for command in commands:
        assert cause in refusal(command, scene, *(() if command == "evaluate" else ("-o", output / "result")))
        assert not [path for path in output.rglob("*") if path.name != "result" or any(path.iterdir())]
    assert contents(scene) == before


def test_grey_and_jpeg_colour_and_three_channel_depth_are_read(scene):
    clean = list(SceneFolder(scene))
    cv2.imwrite(str(scene / "rgb/000000.png"), clean[0].rgb[..., 1])
    cv2.imwrite(str(scene / "rgb/000001.JPG"), clean[1].rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 100])
    (scene / "rgb/000001.png").unlink()
    cv2.imwrite(str(scene / "depth/000002.png"), np.dstack([cv2.imread(str(scene / "depth/000002.png"), -1)] * 3))
    saved = list(SceneFolder(scene))
    assert np.array_equal(saved[0].rgb, clean[0].rgb[..., [1, 1, 1]])
    assert np.abs(saved[1].rgb.astype(int) - clean[1].rgb).mean() < 2
    assert np.array_equal(saved[2].depth, clean[2].depth)


def test_adapt_needs_only_the_exact_depth(scene, bidcd):
    shutil.rmtree(scene / "depth")
    bidcd("adapt", scene, "-o", scene.with_name("out"))
    assert [frame.depth.any() for frame in SceneFolder(scene.with_name("out"))] == [True] * 4


def test_a_cut_off_jpeg_is_not_read_as_half_grey(scene, refusal):
    (scene / "rgb/000001.jpg").write_bytes(cv2.imencode(".jpg", SceneFolder(scene).frame(1).rgb)[1][:5000])
    (scene / "rgb/000001.png").unlink()
    assert "000001.jpg is damaged" in refusal("evaluate", scene)


def test_info_does_not_call_a_scene_with_a_missing_image_usable(scene, refusal):
    (scene / "depth/000003.png").unlink()
    assert "000003.png is missing" in refusal("info", scene)


@pytest.mark.parametrize("name", ["model.onnx", "model.safetensors"])
@pytest.mark.parametrize(("model", "command"), [("nlspn-fast", "complete"), ("sim-d415", "adapt")])
def test_damaged_weights(scene, refusal, model, command, name):
    whole = (SHIPPED[model] / name).read_bytes()
    for content in (b"", whole[: len(whole) // 2], b"version https://git-lfs.github.com/spec/v1\n"):
        scene.with_name(name).write_bytes(content)
        assert "is damaged" in refusal(command, scene, "-o", scene.with_name("out"), "--model", scene.with_name(name))
    assert not scene.with_name("out").exists()


@pytest.mark.parametrize("command", [["info"], ["review", "--no-browser"]])
def test_a_verdict_without_its_measures(scene, refusal, command):
    (scene / "scene.json").write_text('{"quality": {"verdict": "passed"}}')
    assert "quality.agreement: Field required" in refusal(*command, scene)
