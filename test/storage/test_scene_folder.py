import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_scene import assert_same_frames, orbit, write_folder

from bidcd.atomic import replace_folder, scratch_beside
from bidcd.depth_units import depth_from_units, depth_to_units
from bidcd.errors import BidcdError
from bidcd.image_files import encode_png
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.meshes import read_mesh, write_mesh
from bidcd.scenes.splits import split_of
from bidcd.sim.shapes import box

FRAMES = orbit(2)


@pytest.fixture
def folder(tmp_path):
    return write_folder(FRAMES, tmp_path / "scène 1")


def edit_cameras(folder, **changes):
    path = folder / "scene_camera.json"
    records = json.loads(path.read_text())
    records["1"] = {key: value for key, value in (records["1"] | changes).items() if value is not None}
    path.write_text(json.dumps(records))


@pytest.mark.parametrize("mm_per_unit", [0.1, 0.125, 1.0])
def test_every_stored_depth_survives_a_round_trip(mm_per_unit):
    units = np.arange(2**16, dtype=np.uint16)
    np.testing.assert_array_equal(depth_to_units(depth_from_units(units, mm_per_unit), mm_per_unit), units)


@given(st.floats(width=32))
def test_depth_is_stored_to_the_nearest_unit_or_not_at_all(metres):
    stored = float(depth_to_units(np.array([metres], np.float32), 0.1)[0]) / 1e4
    assert abs(stored - metres) < 0.51e-4 if 0.0001 <= metres <= 6.5535 else stored in (0, 0.0001, 6.5535)
    assert stored == 0 or abs(stored - metres) < 0.51e-4


@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (5, 7, 3)])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_another_decoder_reads_our_pngs_exactly(shape, kind):
    image = np.random.default_rng(0).integers(0, np.iinfo(kind).max, shape, kind, endpoint=True)[:, ::-1]
    decoded = cv2.imdecode(np.frombuffer(encode_png(image), np.uint8), cv2.IMREAD_UNCHANGED)
    assert decoded.dtype == kind
    np.testing.assert_array_equal(decoded[..., ::-1] if image.ndim == 3 else decoded, image)


def test_frames_survive_a_round_trip(folder):
    assert_same_frames(SceneFolder(folder), FRAMES)


def test_the_files_follow_bop(folder):
    record = json.loads((folder / "scene_camera.json").read_text())["1"]
    position_mm = -np.reshape(record["cam_R_w2c"], (3, 3)).T @ record["cam_t_w2c"]
    np.testing.assert_allclose(position_mm, 1000 * FRAMES[1].pose[:3, 3], atol=1e-9)
    depth_mm = cv2.imdecode(np.fromfile(folder / "depth/000001.png", np.uint8), -1) * record["depth_scale"]
    np.testing.assert_allclose(depth_mm, 1000 * FRAMES[1].depth, atol=1e-3)


@pytest.mark.parametrize("text_encoding", ["utf-8-sig", "utf-16"])
def test_a_folder_as_people_save_it_reads_the_same(folder, text_encoding):
    cameras = folder / "scene_camera.json"
    cameras.write_bytes(cameras.read_text().replace("\n", "\r\n").encode(text_encoding))
    (folder / "rgb/000000.png").rename(folder / "rgb/000000.PNG")
    (folder / "rgb/000001.png").write_bytes(cv2.imencode(".png", cv2.cvtColor(FRAMES[1].rgb, cv2.COLOR_RGB2BGRA))[1])
    for stray in ("Thumbs.db", "._000000.png", "000001 copy.png", "1.png"):
        (folder / "depth" / stray).write_text("stray")
    assert_same_frames(SceneFolder(folder), FRAMES)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"depth_scale": None}, "frame 1 lacks 'depth_scale'"),
        ({"depth_scale": 0}, "depth_scale must be"),
        ({"cam_t_w2c": [0, float("nan"), 0]}, "not finite"),
        ({"cam_R_w2c": [1, 0, 0, 0, 1, 0, 0, 0, -1]}, "not a rotation"),
        ({"cam_K": [0] * 9}, "focal lengths"),
        ({"cam_K": [600, 600, 160, 120]}, "cam_K must be a list of 9 numbers"),
    ],
)
def test_a_bad_camera_record_is_named(folder, changes, cause):
    edit_cameras(folder, **changes)
    with pytest.raises(BidcdError, match=cause):
        list(SceneFolder(folder))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"\x89PNG\r\n\x1a\n", "damaged"),
        (cv2.imencode(".png", np.ones((240, 320), np.uint8))[1], "16-bit"),
        (cv2.imencode(".png", np.ones((24, 32), np.uint16))[1], "aligned to colour"),
    ],
    ids=["empty", "cut off", "8-bit", "another size"],
)
def test_a_bad_depth_image_is_named(folder, content, cause):
    (folder / "depth/000001.png").write_bytes(content)
    with pytest.raises(BidcdError, match=cause):
        list(SceneFolder(folder))


@pytest.mark.parametrize(("key", "cause"), [("0", "stands twice"), ("000000", "same number"), ("1.png", "number of")])
def test_no_camera_record_silently_replaces_another(folder, key, cause):
    cameras = folder / "scene_camera.json"
    cameras.write_text(cameras.read_text().replace('"1":', f'"{key}":'))
    with pytest.raises(BidcdError, match=cause):
        SceneFolder(folder)


def test_a_later_format_is_refused(folder):
    (folder / "scene.json").write_text('{"version": 99}')
    with pytest.raises(BidcdError, match="Upgrade"):
        SceneFolder(folder)


def test_a_failed_write_leaves_the_old_folder_alone(folder):
    def write():
        with scratch_beside(folder) as scratch:
            replace_folder(folder, scratch / "never written", scratch)

    with pytest.raises(FileNotFoundError):
        write()
    assert list(folder.parent.iterdir()) == [folder]
    assert_same_frames(SceneFolder(folder), FRAMES)


def test_a_mesh_keeps_its_colours(tmp_path):
    mesh, colours = box((0, 0, 0), (1, 2, 3)), np.arange(24, dtype=np.uint8).reshape(8, 3) * 10
    write_mesh(tmp_path / "mesh.ply", mesh, colours)
    found, found_colours = read_mesh(tmp_path / "mesh.ply")
    np.testing.assert_array_equal(found.vertices[found.triangles], mesh.vertices[mesh.triangles])
    np.testing.assert_array_equal(found_colours, colours)


def test_splits_take_a_tenth_each_for_validation_and_test():
    splits = [split_of(f"scene_{index:04d}") for index in range(2000)]
    assert splits.count("test") == pytest.approx(200, abs=40)
    assert splits.count("validation") == pytest.approx(200, abs=40)
