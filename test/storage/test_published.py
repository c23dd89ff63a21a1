"""Scenes in the layout of the published data."""

import cv2
import numpy as np
import pytest

from bidcd.errors import BidcdError
from bidcd.recordings import open_recording, recordings_in

NUMBERS = 1, 2, 10


@pytest.fixture
def scene(tmp_path):
    """Each frame's number is its brightness, and its depth in decimetres. As text, the two sets of names sort apart."""
    path = tmp_path / "group" / "scene"
    for name in ("rgb", "raw_depth"):
        (path / name).mkdir(parents=True)
    for number in NUMBERS:
        cv2.imwrite(str(path / f"rgb/pov{number}_rgb.png"), np.full((9, 16, 3), number, np.uint8))
        np.savez(path / f"raw_depth/pov{number}.npz", np.full((9, 16), 100 * number, np.uint16))
    return path


def test_numbers_without_padding_pair_up(scene):
    frames = list(open_recording(scene))
    assert [frame.rgb[0, 0, 0] for frame in frames] == list(NUMBERS)
    assert [10 * frame.depth[0, 0] for frame in frames] == pytest.approx(NUMBERS)


def test_what_a_mac_adds_to_an_archive_is_no_scene(scene, tmp_path):
    (tmp_path / "other group").mkdir()
    (tmp_path / "__MACOSX/scene/raw_depth").mkdir(parents=True)
    (tmp_path / "__MACOSX/scene/raw_depth/._pov1.npz").touch()
    assert recordings_in([tmp_path]) == [scene]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((9, 16, 3)), "one number for each pixel"),
        (np.full((9, 16), "text"), "one number for each pixel"),
        (np.zeros((2, 9000), np.uint8), "limit of 8192 pixels"),
    ],
)
def test_an_array_that_is_no_depth_image_is_named(scene, array, cause):
    np.savez_compressed(scene / "raw_depth/pov2.npz", array)
    with pytest.raises(BidcdError, match=cause):
        list(open_recording(scene))
