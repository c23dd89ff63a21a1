"""What was written in version 1 of each format must open for good. Never write these files again."""

import json
from pathlib import Path

import pytest
import torch
from known_scene import CAMERA, assert_same_frames, orbit
from safetensors.torch import save_file

from bidcd.adaptation import networks as gan
from bidcd.adaptation.cut.inputs import CutFrame
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import PRESETS
from bidcd.adaptation.cut.training import CutTask
from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.training import CompletionTask
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.learning.checkpoints import restore_checkpoint
from bidcd.learning.devices import Devices
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder

STORED = Path(__file__).parent / "version_1"
CPU = Devices(torch.device("cpu"))


@pytest.mark.parametrize("name", ["bag", "scene"])
def test_a_recording_opens_with_its_cell(name):
    recording = open_recording(STORED / name)
    assert_same_frames(recording, orbit(2, CAMERA.resized(16, 12)))
    assert recording.cell.cameras == Cell.load(STORED / "cell.yaml").cameras
    assert recording.cell.cameras["wrist_b"].mount.xyz == (-0.046, 0.046, 0.035)


def test_a_reviewers_decisions_hold():
    assert SceneFolder(STORED / "scene").usable_ids == [0]


def test_weights_of_the_same_names_and_shapes_load(tmp_path):
    stored = {name: torch.rand(shape) for name, shape in json.loads((STORED / "nlspn-fast.json").read_text()).items()}
    description = '{"architecture": "nlspn-fast", "options": {}, "version": 1}'
    save_file(stored, tmp_path / "model.safetensors", {"bidcd": description})
    loaded = CompletionNetwork.load(tmp_path / "model.safetensors").module.state_dict()
    assert all(torch.equal(loaded[name], stored[name]) for name in stored)


def stored_checkpoint(name, path):
    """The sample has each tensor's shape in place of its values."""

    def filled(entry):
        if "shape" in entry:
            return 0.01 * torch.rand(entry["shape"])
        return {int(key) if key.isdecimal() else key: value for key, value in entry.items()}

    torch.save(stored := json.loads((STORED / f"{name}-checkpoint.json").read_text(), object_hook=filled), path)
    return stored


def gan_task():
    preset, views = PRESETS["compact"], [CutFrame.of(frame) for frame in orbit(1)]
    network = gan.AdaptationNetwork.new("cut", width=preset.width, blocks=preset.blocks, lean=preset.lean)
    return CutTask(network, views, views, CPU, preset, Preservation())


def completion_task():
    network = CompletionNetwork.new("nlspn-fast-1")
    return CompletionTask(network, [], [], CPU, batch_size=8, crop=(128, 160), learning_rate=3e-3)


@pytest.mark.parametrize(("name", "new_task"), [("gan", gan_task), ("completion", completion_task)])
def test_a_checkpoint_resumes(name, new_task, tmp_path):
    stored, task = stored_checkpoint(name, tmp_path / "checkpoint.pt"), new_task()
    recipe, parts = task.recipe | {"starting model": "nlspn-fast"}, task.modules | task.optimisers
    recipe.pop("scenes", None)  # the sample leaves out the list of its scenes
    assert restore_checkpoint(tmp_path / "checkpoint.pt", recipe, parts) == stored["step"]
    for part, module in task.modules.items():
        assert all(torch.equal(tensor, stored["states"][part][key]) for key, tensor in module.state_dict().items())
    for optimiser in task.optimisers.values():
        for weights in optimiser.param_groups[0]["params"]:
            assert {moment.shape for moment in optimiser.state[weights].values()} | {()} == {weights.shape, ()}


def test_a_checkpoint_of_the_other_network_is_refused(tmp_path):
    stored_checkpoint("completion", tmp_path / "checkpoint.pt")
    task = gan_task()
    with pytest.raises(BidcdError, match="different preset"):
        restore_checkpoint(tmp_path / "checkpoint.pt", task.recipe, task.modules | task.optimisers)
