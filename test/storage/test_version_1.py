"""What version 0.1.0 wrote must open for good. Never write these files again."""

import json
from pathlib import Path

import pytest
import torch
from known_scene import CAMERA, assert_same_frames, orbit
from safetensors.torch import save_file

from bidcd.completion.networks import Network
from bidcd.config.cell import Cell
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder

STORED = Path(__file__).parent / "version_1"


@pytest.mark.parametrize("name", ["bag", "scene"])
def test_a_recording_opens_with_its_cell(name):
    recording = open_recording(STORED / name)
    assert_same_frames(recording.frames, orbit(2, CAMERA.resized(16, 12)))
    assert recording.cell.cameras == Cell.load(STORED / "cell.yaml").cameras
    assert recording.cell.cameras["wrist_b"].mount.xyz == (-0.046, 0.046, 0.035)


def test_a_reviewers_decisions_hold():
    assert SceneFolder(STORED / "scene").usable_ids == [0]


def test_weights_of_the_same_names_and_shapes_load(tmp_path):
    stored = {name: torch.rand(shape) for name, shape in json.loads((STORED / "nlspn-fast.json").read_text()).items()}
    description = '{"architecture": "nlspn-fast", "options": {}, "version": 1}'
    save_file(stored, tmp_path / "model.safetensors", {"bidcd": description})
    loaded = Network.load(tmp_path / "model.safetensors").module.state_dict()
    assert all(torch.equal(loaded[name], stored[name]) for name in stored)
