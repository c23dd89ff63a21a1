import re

import cv2
import numpy as np
import pytest
from known_scene import bag_messages, orbit, write_bag

from bidcd.errors import BidcdError
from bidcd.recordings import open_recording, recordings_in
from bidcd.scenes.layout import Layer
from bidcd.workflows.complete import complete_recording
from bidcd.workflows.training_data import labelled_scenes

LAYOUTS = {
    "BIDCD": ("raw_depth", "cleaned_depth", "gt_depth", "masks_workspace"),
    "BIDCD-SI": ("depth", "depth_clean", "depth_gt", "mask_workspace"),
}


def test_a_bag_is_described(bidcd, fused):
    text = bidcd("info", fused.info.source).stdout
    assert re.search(r"/camera/wrist/color/image_raw +10 × sensor_msgs/msg/Image", text)
    assert re.search(r"Camera wrist +10 frames, 320×240, rgb8", text)
    assert "complete, gt, train" in text


def test_an_unusable_bag_is_explained(bidcd, tmp_path):
    messages = [message for message in bag_messages(orbit(2)) if "camera_info" not in message.topic]
    assert "no camera_info" in bidcd("info", write_bag([], tmp_path / "bag", messages), expect=1).stderr


def test_a_datasets_statistics_match_its_known_viewpoints(bidcd, dataset):
    text = bidcd("info", dataset).stdout
    assert "20, of which 10 are usable" in text
    elevations = re.search(r"Elevation, ° +(\S+) to (\S+)", text).groups()
    np.testing.assert_allclose(np.array(elevations, float), (50, 72), atol=0.3)
    assert re.search(r"Holes, lenient +0.0% raw", text)


def publish(path, folders, frames, convert):
    for name in ("rgb", *folders):
        (path / name).mkdir(parents=True)
    for frame in frames:
        cv2.imwrite(str(path / "rgb" / f"pov{frame.id}_rgb.png"), frame.rgb[..., ::-1])
        raw = frame.depth * (frame.rgb[..., 0] > 100)
        for name, image in zip(folders, (*map(convert, (raw, raw, frame.depth)), frame.depth > 0), strict=True):
            np.savez(path / name / f"pov{frame.id}_{name}.npz", image)


@pytest.mark.parametrize("folders", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("convert", [lambda depth: np.rint(1000 * depth).astype(np.uint16), np.float64])
def test_the_published_layouts_are_read(tmp_path, folders, convert):
    frames, path = orbit(3), tmp_path / "root" / "group" / "scene"
    publish(path, folders, frames, convert)
    (scene,) = labelled_scenes([tmp_path / "root"], tmp_path / "unused")
    for found, frame in zip(scene, frames, strict=True):
        np.testing.assert_array_equal(found.rgb, frame.rgb)
        np.testing.assert_allclose(found.depth, frame.depth * (frame.rgb[..., 0] > 100), atol=1e-6)
        np.testing.assert_allclose(scene.read(Layer.DEPTH_GT, found.id), frame.depth, atol=1e-6)
    next((path / folders[2]).iterdir()).unlink()
    with pytest.raises(BidcdError, match="cannot be paired"):
        open_recording(*recordings_in([tmp_path / "root"]))


def test_a_published_scene_is_evaluated(bidcd, tmp_path):
    publish(tmp_path / "group" / "scene", LAYOUTS["BIDCD"], orbit(2), lambda depth: 1000 * depth)
    assert "2 frames" in bidcd("evaluate", tmp_path).stdout


def test_a_published_scene_is_completed(tmp_path):
    publish(tmp_path / "scene", LAYOUTS["BIDCD"], orbit(1), lambda depth: 1000 * depth)
    scene = complete_recording(tmp_path / "scene", tmp_path / "out")
    assert np.median(np.abs(scene.read(Layer.DEPTH_COMPLETED, 0) - scene.read(Layer.DEPTH_GT, 0))) < 0.001
