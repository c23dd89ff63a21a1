from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bidcd.config.cell import SHIPPED_CELLS, Cell, default_cell
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import DepthCorrection

TEXT = (SHIPPED_CELLS / "panda.yaml").read_text()
MOUNTED = "cameras:\n  wrist:\n    mount: {parent: flange, xyz: [0, 0, 0.06], rpy_deg: [0, 0, 45]}\n"


def load(text):
    return Cell.from_yaml(text, "cell.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \r\n"])
def test_as_editors_save_it(encoding, line_end):
    assert load(f"# 45° Kamera\n{TEXT}".replace("\n", line_end).encode(encoding)) == default_cell()


@pytest.mark.parametrize("number", ["1e-3", "1E-3", ".001", "+0.001", '"0.001"'])
def test_numbers_as_people_type_them(number):
    assert load(f"groundtruth: {{voxel: {number}}}").groundtruth.voxel == 0.001


@pytest.mark.parametrize("serial", ["012345678901", "912112073456", "1e5"])
def test_a_serial_stays_text(serial):
    assert load(f"{MOUNTED}    serial: {serial}").cameras["wrist"].serial == serial


@pytest.mark.parametrize(
    ("written", "correction", "version"),
    [
        ("1.02", DepthCorrection(scale=1.02), 1),
        ("{offset: -0.01}", DepthCorrection(offset=-0.01), 2),
        (
            "{scale: 0.99, offset: 0.02, tilt: [0.03, -0.04], curvature: [0.05, 0, -0.06]}",
            DepthCorrection(0.99, 0.02, (0.03, -0.04), (0.05, 0, -0.06)),
            2,
        ),
    ],
)
def test_a_depth_correction_is_stored_in_the_oldest_version_that_holds_it(written, correction, version):
    cell = load(f"version: 1\n{MOUNTED}    depth_correction: {written}")
    assert cell.depth_correction("wrist") == correction
    assert cell.to_values()["version"] == version
    assert load(cell.to_yaml()) == cell


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("worksapce: {}", r"unknown key 'worksapce' \(is it 'workspace'\?\)"),
        (MOUNTED.replace("rpy_deg", "rpy_degs"), "is it 'rpy_deg'"),
        (MOUNTED.replace("0.06", "60"), r"mount.xyz.2: .*millimetres"),
        ("workspace: {x: [300, 700], y: [-200, 200], z: [-20, 150]}", "millimetres"),
        ("viewpoints: {distance: [341, 425]}", r"distance.0: .*millimetres"),
        ("groundtruth:\n  voxel: 0,002", "voxel: .*'0,002'"),
        ("groundtruth:\n\tvoxel: 0.002", "line 2.*never tabs"),
        ("groundtruth:\n\u00a0\u00a0voxel: 0.002", "no-break space"),
        ("version:\u00a02\nbase_frame: a", "Line 1 has a no-break space"),
        ("# 2\u00a0cm\n```yaml\nversion: 2\n```", "Line 2 has a Markdown code fence"),
        ("base_frame: a\nbase_frame: b", "line 2 has a duplicate key, 'base_frame'"),
        ("workspace: {x: [0,3, 0,7], y: [0, 1], z: [0, 1]}", "workspace.x: .*decimal points"),
        (MOUNTED + "    depth_correction: {scale: 1,02}", "decimal points"),
        (MOUNTED + "    depth_correction:", "wrist.depth_correction: "),
        (MOUNTED.replace("flange", "null"), "mount.parent: "),
        ("base_frame: ~", "base_frame: "),
        ("obstacles:\n  wall:", "obstacles.wall: "),
        ("# 45°\nbase_frame: a".encode("cp1252"), "UTF-8"),
        ("%YAML 1.3\n---\nversion: 1", "not valid YAML"),
        ("[" * 5000, "nested too deeply"),
        ("version: 5", "version: .* 4"),
        (MOUNTED + "    depth_correction: 102", r"wrist.depth_correction: [^;]*1.1 \(got .102.\)\.$"),
        (MOUNTED + "    depth_correction: nan", "wrist.depth_correction: "),
        (MOUNTED + "    depth_correction: {offset: 12}", r"wrist.depth_correction.offset: [^;]*0.2 \(got .12.\)\.$"),
        (MOUNTED + "    depth_correction: {tilt: 0.01}", "depth_correction.tilt: "),
        (MOUNTED + "    depth_correction: {ofset: 0.01}", "is it 'offset'"),
    ],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(BidcdError, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("base_frame:\tbase\t# tf\n\t\n\t# note", "base_frame: base"),
        ("base_frame: “base”", "base_frame: base"),
        ("streams: {clock_offset: −1.5}", "streams: {clock_offset: -1.5}"),
        ("base_frame: base\u00a0", "base_frame: base"),
        ("obstacles:\n#  wall: {}\nstreams:\nworkspace: null", ""),
        (MOUNTED + "    serial: null", MOUNTED),
        ("recording: {preset: ~, gain: , fps: 30}", "recording: {fps: 30}"),
        (
            "obstacles:\n  a: &a {x: [0, 1], y: [0, 1], z: [0, 1]}\n  b: {<<: *a, y: [2, 3]}",
            "obstacles:\n  a: {x: [0, 1], y: [0, 1], z: [0, 1]}\n  b: {x: [0, 1], y: [2, 3], z: [0, 1]}",
        ),
    ],
    ids=["tabs", "curly quotes", "minus", "no-break space", "blank sections", "null serial", "blank keys", "merge"],
)
def test_as_people_type_it(typed, clean):
    assert load(typed).to_values() == load(clean).to_values()


def test_a_tilde_is_the_home_folder_unless_it_is_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for typed, folder in (("~/cad", "cad"), ("~old cad", "~old cad")):
        (tmp_path / "cell.yaml").write_text(f"parts: {typed}")
        assert Cell.load("~/cell.yaml").parts.folder == str(tmp_path.resolve() / folder)


def test_aliases_that_multiply_are_refused():
    lines = ["a0: &a0 [x, x]", *(f"a{level + 1}: &a{level + 1} [*a{level}, *a{level}]" for level in range(40))]
    with pytest.raises(BidcdError, match="limit of 100,000 values"):
        load("\n".join([*lines, "a40: *a40"]))


def test_the_wrong_file_gets_a_short_message():
    for text in ("word " * 2000, "\n".join(f"key{number}: 1" for number in range(200))):
        with pytest.raises(BidcdError) as refused:
            load(text)
        assert len(str(refused.value)) < 400


def test_an_empty_file_does_not_pass_for_a_calibration(scene, refusal):
    scene.with_name("cell.yaml").touch()
    assert "is empty" in refusal("gt", scene, "-o", scene.with_name("out"), "--config", scene.with_name("cell.yaml"))


WORDS = st.sampled_from(
    ["", "-1", "1e999", "nan", "[", "{", "}", "[[]]", "{a: b}", "*a", "&a", "? ", "!!set", "\n", "\0"]
)


@settings(max_examples=120)
@given(st.integers(0, len(TEXT)), st.integers(0, 12), WORDS | st.text(max_size=4))
def test_any_edit_gives_a_cell_that_survives_being_stored_or_a_clear_error(place, cut, inserted):
    cell = None
    with suppress(BidcdError):
        cell = load((TEXT[:place] + inserted + TEXT[place + cut :]).encode())
    assert cell is None or load(cell.to_yaml()) == cell
