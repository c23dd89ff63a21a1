import json

import pytest
from franka_cell import calibrated, cell_with

from bidcd.capture import d415
from bidcd.capture.metering import ColourSettings
from bidcd.errors import BidcdError


@pytest.mark.parametrize(
    ("width", "shift", "near", "far"),
    [(1280, 0, 0.41, float("inf")), (1280, 43, 0.31, 1.20), (1280, 133, 0.20, 0.39), (640, 0, 0.21, float("inf"))],
)
def test_the_range_of_a_disparity_shift(width, shift, near, far):
    assert d415.usable_range(width, shift) == pytest.approx((near, far), abs=0.006)


def test_the_shipped_preset_covers_the_papers_distances():
    near, far = d415.usable_range(1280, int(json.loads(d415.SHIPPED_PRESET.read_text())["param-disparityshift"]))
    assert near < 0.30 < 0.6 < far
    d415.check_depth_range(cell_with())


@pytest.mark.parametrize("shift", [0, 150])
def test_viewpoints_out_of_range_are_refused_with_a_shift_that_works(shift):
    camera = cell_with().to_values()["cameras"]["wrist_a"]
    with pytest.raises(BidcdError, match=r"wrist_a measures .* disparity_shift between 4\d and 12\d"):
        d415.check_depth_range(cell_with(cameras={"wrist_a": camera | {"disparity_shift": shift}}))


def test_the_driver_gets_a_serial_as_text_and_a_shift_for_its_width(tmp_path):
    parameters = d415.driver_parameters(calibrated(cell_with(recording={"width": 848})), "wrist_a", tmp_path)
    assert parameters["serial_no"] == "_001234"
    assert parameters["camera_name"] == "wrist_a"
    assert parameters["depth_module.depth_profile"] == parameters["rgb_camera.color_profile"] == "848x480x15"
    assert json.loads((tmp_path / "wrist_a.json").read_text())["param-disparityshift"] == "42"


def test_each_camera_needs_its_own_serial(tmp_path):
    twin = calibrated(cell_with()).to_values()["cameras"]["wrist_a"]
    for cell in (cell_with(), cell_with(cameras={"wrist_a": twin, "wrist_b": twin})):
        with pytest.raises(BidcdError, match="wrist_a needs a serial of its own"):
            d415.driver_parameters(cell, "wrist_a", tmp_path)


def test_a_users_preset_is_kept_but_for_its_shift_and_its_ignored_unit(tmp_path, caplog):
    settings = {"param-zunits": "100", "aux-param-disparityshift": "0", "param-lambdaad": "751"}
    (tmp_path / "mine.json").write_text(json.dumps({"schema version": 1, "parameters": settings}))
    preset = d415.preset_for(cell_with(recording={"preset": str(tmp_path / "mine.json")}), "wrist_a")
    assert preset == {"schema version": 1, "parameters": {"param-lambdaad": "751", "param-disparityshift": "64"}}
    assert "depth unit, which the driver ignores" in caplog.text


def test_locking_turns_the_automatics_off_before_it_sets_values():
    locked = d415.colour_parameters(ColourSettings(exposure=300, gain=64, white_balance=4603))
    assert [(name.removeprefix("rgb_camera."), repr(value)) for name, value in locked.items()] == [
        ("enable_auto_exposure", "False"),
        ("enable_auto_white_balance", "False"),
        ("gain", "64"),
        ("exposure", "300"),
        ("white_balance", "4600.0"),
    ]
    assert list(d415.colour_parameters(None).values()) == [True, True]
