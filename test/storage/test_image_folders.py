"""Folders in the layouts of TUM RGB-D and Open3D."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from known_scene import CAMERA, assert_same_frames, orbit

from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.transforms import from_rpy, to_quaternion
from bidcd.recordings import open_recording, recordings_in
from bidcd.workflows.groundtruth import make_ground_truth

SMALL = CAMERA.resized(80, 60)
FRAMES = [replace(frame, camera="camera") for frame in orbit(4, SMALL)]
INTRINSICS = SMALL.fx, SMALL.fy, SMALL.cx, SMALL.cy
START = 1305031102


def write_images(frame, colour, depth, units_per_metre=1000):
    for path, pixels in ((colour, frame.rgb[..., ::-1]), (depth, np.rint(frame.depth * units_per_metre).astype("u2"))):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), pixels)


def write_tum(folder, units_per_metre=5000, frames=FRAMES):
    """Colour, depth and poses each have stamps of their own."""
    texts = {"rgb": "# timestamp filename\n", "depth": "", "groundtruth": "# timestamp tx ty tz qx qy qz qw\n"}
    for frame in frames:
        stamps = {"rgb": f"{START + frame.id}.175304", "depth": f"{START + frame.id}.16"}
        write_images(frame, *(folder / name / f"{stamp}.png" for name, stamp in stamps.items()), units_per_metre)
        for name, stamp in stamps.items():
            texts[name] += f"{stamp} {name}/{stamp}.png\n"
        for fraction, shift in ((15, -0.01), (19, 0.03)):
            pose = frame.pose @ from_rpy((shift, 0, 0), (0, 0, 0))
            values = " ".join(map(str, (*pose[:3, 3], *to_quaternion(pose))))
            texts["groundtruth"] += f"{START + frame.id}.{fraction} {values}\n"
    for name, text in (texts | {"calibration": " ".join(map(str, INTRINSICS))}).items():
        (folder / f"{name}.txt").write_text(text)
    return folder


def write_open3d(folder, colour="color", trajectory="trajectory.log"):
    """Open3D itself writes the intrinsics and the poses. The numbers in the names do not sort as text."""
    import open3d

    lens = open3d.camera.PinholeCameraIntrinsic(SMALL.width, SMALL.height, *INTRINSICS)
    cameras, entries = open3d.camera.PinholeCameraTrajectory(), []
    for frame in FRAMES:
        write_images(frame, *(folder / name / f"{8 + frame.id}.png" for name in (colour, "depth")))
        entries.append(open3d.camera.PinholeCameraParameters())
        entries[-1].intrinsic, entries[-1].extrinsic = lens, np.linalg.inv(frame.pose)
    cameras.parameters = entries
    (folder / trajectory).parent.mkdir(exist_ok=True)
    open3d.io.write_pinhole_camera_trajectory(str(folder / trajectory), cameras)
    if trajectory.endswith(".log"):
        open3d.io.write_pinhole_camera_intrinsic(str(folder / "camera_intrinsic.json"), lens)
    return folder


def streams(**values):
    return Cell.checked({"streams": values}, "test")


def edit(path, change):
    path.write_text(change(path.read_text()))


@pytest.mark.parametrize(
    ("colour", "trajectory"),
    [("color", "trajectory.log"), ("image", "scene/trajectory.log"), ("rgb", "trajectory.json")],
)
def test_open3ds_layouts(tmp_path, colour, trajectory):
    found = list(open_recording(write_open3d(tmp_path, colour, trajectory)))
    np.testing.assert_allclose([frame.pose for frame in found], [frame.pose for frame in FRAMES], atol=1e-7)
    assert_same_frames([replace(frame, base_from_camera=FRAMES[frame.id].pose) for frame in found], FRAMES)


def test_a_depth_scale_in_open3ds_files_holds(tmp_path):
    write_tum(tmp_path, units_per_metre=4000).joinpath("config.json").write_text(json.dumps({"depth_scale": 4000}))
    assert_same_frames(open_recording(tmp_path), FRAMES)


def test_a_folder_of_tum_sequences_is_fused(tmp_path, fusion):
    (source,) = recordings_in([write_tum(tmp_path / "all" / "desk").parent])
    assert_same_frames(make_ground_truth(source, tmp_path / "dataset"), FRAMES)


def with_qw_first(text):
    rows = (line.split() for line in text.replace("# ", "").splitlines())
    return "\n".join(" ".join([*row[:4], row[7], *row[4:7]]) for row in rows)


def with_qw_first_under(heading):
    return lambda text: "\n".join([heading, *with_qw_first(text).splitlines()[1:]])


def without_heading(text, decimal_mark="."):
    return text.replace(".", decimal_mark).splitlines()[1:]


def as_csv(lines, template):
    return "\n".join(template.format(line.replace(" ", ",")) for line in lines)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeffPoses of run 3\r\n\r\n" + text.replace("# ", "").replace(" ", ";").replace("\n", "\r\n"),
        lambda text: "\n".join(text.replace(" ", ", ").splitlines()[:0:-1]),
        with_qw_first,
        lambda text: "\n".join(f"view {line} ok" for line in text.replace("# ", "").splitlines()),
        lambda text: text.replace(".", ","),
        lambda text: text.replace(".", ",").replace(" ", ";").replace("#;", ""),
        lambda text: "\n".join(",".join(f'"{cell}"' for cell in row.split()) for row in without_heading(text, ",")),
        lambda text: text + "#NOTE! Second run\n########\n" + text.replace("-", "−"),
        lambda text: ",timestamp,tx,ty,tz,qx,qy,qz,qw,note\n" + as_csv(without_heading(text), "0,{},"),
        lambda text: ",,t,x,y,z,qw,qx,qy,qz\n" + as_csv(with_qw_first(text).splitlines()[1:], ",,{}"),
        with_qw_first_under(
            "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []"
        ),
        with_qw_first_under("Time (s)\tPosition X\tPosition Y\tPosition Z\tQuat W\tQuat X\tQuat Y\tQuat Z"),
        with_qw_first_under("# Poses: timestamp tx ty tz qw qx qy qz, in metres (scalar first)"),
        with_qw_first_under("tx ty tz qw qx qy qz"),
    ],
    ids=[
        "from a spreadsheet",
        "commas, in reverse",
        "qw first",
        "more columns",
        "decimal commas",
        "decimal commas and semicolons",
        "quoted decimal commas",
        "two files joined",
        "from pandas",
        "not at the sheet's edge",
        "EuRoC's names",
        "names of two words",
        "names in a sentence",
        "no name for the stamp",
    ],
)
def test_a_pose_list_as_people_export_it(tmp_path, change):
    edit(write_tum(tmp_path) / "groundtruth.txt", change)
    assert_same_frames(open_recording(tmp_path), FRAMES)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("groundtruth.txt", lambda text: text.replace(".", ",").replace(" ", ","), "line 2: it has 16 values.*points"),
        ("groundtruth.txt", lambda text: text + "1,000 0.5 0 0 0 0 0 1", "line 10: it has 9 values"),
        ("groundtruth.txt", lambda text: text.replace(f"{START}.15", "#REF!"), "line 2: '#REF!' is not"),
        ("groundtruth.txt", lambda text: text + ";".join(["#NV"] * 8), "line 10: '#NV' is not"),
        ("groundtruth.txt", lambda text: text + "######## 0 0 0 0 0 0 1", "line 10: '########' is not"),
        ("groundtruth.txt", lambda text: text + "1 0 0 0 0 0 0 1.#QNAN", "line 10: '1.#QNAN' is not"),
        ("groundtruth.txt", lambda text: text + "1,0,,0,0,0,0,1", "line 10: value 3 is missing"),
        ("groundtruth.txt", lambda text: text.replace("tx", "tx [mm]"), "must be in metres"),
        ("groundtruth.txt", with_qw_first_under("t x y z q0 q1 q2 q3"), "w first"),
        ("depth.txt", lambda text: text.replace(f"{START}.16 ", "#VALUE! "), "line 1: '#VALUE!' is not"),
        ("calibration.txt", lambda _: "80 80 52.5 29.5", "images of another size"),
        ("groundtruth.txt", lambda text: text + "1 0 0 0 0 0 0 nan", "line 10: 'nan' is not a finite number"),
        ("groundtruth.txt", lambda text: text + "1 0 0 0 1 5 5 5", "line 10: its quaternion"),
        ("groundtruth.txt", lambda text: text + f"{START}.15 0 0 0 0 0 0 1", "another pose for the stamp"),
        ("groundtruth.txt", lambda text: text.replace(f"{START}.15", "n/a"), "line 2: 'n/a' is not a finite number"),
        ("depth.txt", lambda text: text + "5 depth/5.png", r"line 5: .*5\.png is missing"),
        ("calibration.txt", lambda _: "525 525 319.5 239.5", "images of another size"),
    ],
)
def test_a_fault_in_a_text_file_is_named(tmp_path, name, change, cause):
    edit(write_tum(tmp_path) / name, change)
    with pytest.raises(BidcdError, match=cause):
        open_recording(tmp_path)


@pytest.mark.parametrize(
    "template",
    [
        "# fx cx fy cy\n{0} {2} {1} {3}",
        "[[{0}, 0, {2}],\n [0, {1}, {3}],\n [0, 0, 1]]",
        "{0} 0 {2} 0 {1} {3} 0 0 1",
        "{0} 0 {2} 0\n0 {1} {3} 0\n0 0 1 0\n0 0 0 1",
        "Kamera über dem Tisch\n{0};{1};{2};{3};",
    ],
    ids=["another order", "printed by NumPy", "one line", "4×4", "a title that is not UTF-8"],
)
def test_intrinsics_as_people_write_them(tmp_path, template):
    write_tum(tmp_path).joinpath("calibration.txt").unlink()
    (tmp_path / "Intrinsics.TXT").write_text(template.format(*INTRINSICS), encoding="cp1252")
    assert_same_frames(open_recording(tmp_path), FRAMES)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"width": 10**30, "height": 60, "intrinsic_matrix": SMALL.matrix.T.ravel().tolist()}, "another size"),
        ({"depth_scale": 1e300}, "units per metre"),
        ({"depth_scale": 4000}, "differ in depth_scale"),
    ],
)
def test_a_json_file_that_contradicts_the_folder_is_named(tmp_path, values, cause):
    write_tum(tmp_path).joinpath("config.json").write_text('{"depth_scale": 5000}')
    (tmp_path / "camera.json").write_text(json.dumps(values))
    with pytest.raises(BidcdError, match=cause):
        open_recording(tmp_path)


def test_a_folder_that_was_zipped_on_a_mac_and_opened_on_windows(tmp_path):
    folder = write_tum(tmp_path / "download" / "scans" / "desk")
    for path in [path for path in folder.rglob("*") if path.is_file()]:
        for litter in (path, tmp_path / "download" / "__MACOSX" / path.relative_to(folder)):
            litter.parent.mkdir(parents=True, exist_ok=True)
            litter.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    for name in ("depth/Thumbs.db", "depth/._1.npz", "~$groundtruth.csv"):
        (folder / name).write_bytes(b"\0")
    (folder / "rgb.txt").rename(folder / "rgb.TXT")
    assert recordings_in([tmp_path]) == [folder]
    assert_same_frames(open_recording(folder), FRAMES)
    with pytest.raises(BidcdError, match=r"Name one, such as .*desk"):
        open_recording(tmp_path)


def test_poses_in_order_are_not_given_to_images_whose_order_is_unclear(tmp_path):
    for frame, time in zip(FRAMES, ("30-50", "30-58", "31-06", "31-14"), strict=True):
        write_images(frame, tmp_path / "Colour" / f"{time}.png", tmp_path / "Depth" / f"{time}.png")
    (tmp_path / "trajectory.log").write_text("0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n" * 4)
    with pytest.raises(BidcdError, match="comes first"):
        open_recording(tmp_path, streams(intrinsics=INTRINSICS))


@pytest.mark.parametrize(
    "name", ["groundtruth.txt", "rgb.txt", "calibration.txt", "config.json", f"depth/{START}.16.png"]
)
def test_a_file_past_its_limit_is_not_read(tmp_path, name):
    with write_tum(tmp_path).joinpath(name).open("ab") as file:
        file.truncate(2 * 10**9)
    with pytest.raises(BidcdError, match=r"has 2,000\.00 MB, and the limit"):
        open_recording(tmp_path)


def test_a_folder_with_too_many_files_is_refused(tmp_path, monkeypatch):
    write_tum(tmp_path).joinpath("rgb.txt").unlink()
    monkeypatch.setattr("bidcd.user_files.MAX_FOLDER_ENTRIES", 3)
    with pytest.raises(BidcdError, match="rgb is past the limit of 3 files"):
        open_recording(tmp_path)


def test_intrinsics_are_never_guessed_and_a_contradicted_unit_is_named(tmp_path):
    write_tum(tmp_path, units_per_metre=1000).joinpath("calibration.txt").unlink()
    with pytest.raises(BidcdError, match="--intrinsics FX FY CX CY"):
        open_recording(tmp_path)
    with pytest.raises(BidcdError, match="--depth-unit-mm 1,"):
        open_recording(tmp_path, streams(intrinsics=INTRINSICS))
    assert_same_frames(open_recording(tmp_path, streams(intrinsics=INTRINSICS, depth_unit_mm=1)), FRAMES)


def test_a_frame_in_a_gap_of_the_trajectory_is_completed_but_not_fused(tmp_path, caplog):
    edit(write_tum(tmp_path) / "groundtruth.txt", lambda text: text.replace(f"{START + 1}.", "#"))
    assert open_recording(tmp_path, needs_poses=False).ids == [0, 1, 2, 3]
    assert open_recording(tmp_path).ids == [0, 2, 3]
    assert "Left out 1 frames" in caplog.text


def test_poses_by_another_clock_take_an_offset(tmp_path):
    edit(write_tum(tmp_path) / "groundtruth.txt", lambda text: text.replace("\n13050311", "\n13050312"))
    assert "--clock-offset" in open_recording(tmp_path).why_not_fusable
    assert_same_frames(open_recording(tmp_path, streams(clock_offset=100)), FRAMES)


def test_of_a_video_only_keyframes_are_fused(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.recordings.image_folders.MAX_FUSED_FRAMES", 7)
    write_tum(tmp_path, frames=[replace(FRAMES[index // 2], id=index) for index in range(8)])
    assert [frame_id // 2 for frame_id in open_recording(tmp_path).ids] == [0, 1, 2, 3]


def test_a_log_must_have_a_pose_for_each_frame(tmp_path):
    edit(write_open3d(tmp_path) / "trajectory.log", lambda text: "\n".join(text.splitlines()[5:]))
    with pytest.raises(BidcdError, match="3 poses for 4 frames"):
        open_recording(tmp_path)
