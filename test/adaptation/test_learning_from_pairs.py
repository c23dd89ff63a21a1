import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from known_scene import CAMERA, orbit, render, write_folder
from scipy.stats import logistic

from bidcd.adaptation import Adapter
from bidcd.adaptation.inputs import ERROR_KINDS, GRAIN_PX, MixtureFrame
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.mixture import Mixture
from bidcd.adaptation.networks import AdaptationNetwork
from bidcd.adaptation.pairs import PairedFrame
from bidcd.adaptation.training import PairedTask
from bidcd.adaptation.window import CropWindow
from bidcd.config.cell import default_cell
from bidcd.errors import BidcdError
from bidcd.learning.devices import Devices
from bidcd.learning.loop import fit
from bidcd.learning.model_files import SHIPPED
from bidcd.learning.serving import OnnxNetwork
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.gan_data import range_of_cells
from bidcd.workflows.train_gan import GanOptions, train_gan

CPU = Devices(torch.device("cpu"))
FRAMES = orbit(5)


def table_behind(frame):
    return render(frame.pose, balls=())[1]


def is_ball(frame):
    return frame.depth < table_behind(frame) - 0.001


def write_glass_balls(frames, path):
    """As a camera records them that sees through the balls, and is blind on the right."""
    recorded = [replace(frame, depth=table_behind(frame).round(3) * (np.arange(320) < 280)) for frame in frames]
    write_folder(recorded, path)
    for frame in frames:
        SceneWriter(path).add_image(Layer.DEPTH_GT, frame.id, render(frame.pose)[1])
        SceneWriter(path).add_image(Layer.MASK_PARTS, frame.id, is_ball(frame))
    return path


def new_task():
    torch.manual_seed(0)
    pairs = [PairedFrame.of(frame, render(frame.pose)[1], is_ball(frame)) for frame in FRAMES[:2]]
    network = AdaptationNetwork.new("mixture")
    return PairedTask(network, pairs, CameraLimits(), CPU, batch_size=2, crop=(48, 48), learning_rate=2e-3)


def test_two_processes_learn_that_the_camera_sees_through_glass(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["-o", tmp_path / "run", "--steps", "80", "--crop", "48", "48", "--batch-size", "2"]
    scene = write_glass_balls(FRAMES[:4], tmp_path / "scene")
    command = [*torchrun, "--nproc-per-node=2", "-m", "bidcd", "train", "gan", "--real", scene, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("4 pairs") == 1

    unseen = FRAMES[4]
    fake = Adapter(tmp_path / "run")(*render(unseen.pose), CAMERA)
    shows_table = np.abs(fake - table_behind(unseen)) < 0.005
    assert shows_table[is_ball(unseen)].mean() > 0.7
    assert shows_table[:, :280].mean() > 0.9
    assert not fake[:, 281:].any()  # a band is measured to a pixel


def test_an_interrupted_run_resumes_exactly(tmp_path, monkeypatch):
    def train(run, steps):
        fit(task := new_task(), run, CPU, steps=steps, seed=0, save_every=2, report=lambda *_: None)
        return [tensor for module in task.modules.values() for tensor in module.state_dict().values()]

    monkeypatch.setattr("bidcd.adaptation.training.VALIDATION_BATCHES", 1)
    train(tmp_path / "parts", 2)  # within the warm-up, the rate does not depend on the run's length
    assert all(map(torch.equal, train(tmp_path / "parts", 4), train(tmp_path / "whole", 4)))


def test_the_discriminator_teaches_the_grain_and_nothing_else(monkeypatch):
    monkeypatch.setattr("bidcd.adaptation.training._likelihood_loss", lambda *_: torch.zeros(()))
    task, taught = new_task(), set()
    for name, weights in task.modules["generator"].generator.named_parameters():
        weights.register_hook(lambda gradient, name=name: taught.add(name) if gradient.any() else None)
    task.optimisers["muon"].step = lambda: None  # which has no gradients to take
    task.step(CPU.tensors(task.batch(np.random.default_rng(0))))
    assert taught == {"grain.weight", "grain.bias"}


def mixture_of(outcomes, kinds, means, scales):
    outcomes, kinds, means, scales = (
        torch.tensor(values)[None, :, None, None] for values in (outcomes, kinds, means, scales)
    )
    return Mixture(outcomes.log(), kinds.log(), means, scales)


def test_the_likelihood_against_scipy():
    chances, means, scales = [0.6, 0.025, 0.075], [0.0, 2.0, -5.0], [0.1, 0.5, 3.0]
    mixture = mixture_of([0.6, 0.3, 0.1], [0.25, 0.75], means, scales)
    changes, is_hole = torch.tensor([0.4, 2.2, -40.0, 0.0]), torch.tensor([False, False, False, True])
    masses = [
        np.diff(logistic.cdf([[change - 0.1], [change + 0.1]], means, scales), axis=0) @ chances
        for change in changes[:3].numpy()
    ]
    found = mixture.negative_log_likelihood(changes, is_hole, torch.tensor(0.2))
    np.testing.assert_allclose(found.ravel(), -np.log([*np.ravel(masses), 0.3]), rtol=1e-4)


@pytest.mark.parametrize("grain", [[1.0, 0.01, 0.01, 0.01], [0.7, 1.0, 0.2, 0.01]])
def test_draws_have_the_mixtures_chances_whatever_the_grain(grain):
    on_grid = MixtureFrame.of(FRAMES[0].rgb, FRAMES[0].depth, 460.0, CameraLimits())
    noise = torch.from_numpy(on_grid.inputs(CropWindow(0, 0, 240, 1600), np.random.default_rng(0))["noise"])[None]
    mixture = mixture_of([0.6, 0.3, 0.1], [0.25, 0.75], [0.0, 2.0, -5.0], [0.1, 0.01, 0.01])
    draw = mixture.draw(torch.tensor(2 * grain).view(1, 2 * len(GRAIN_PX), 1, 1), noise)
    shares = [(flags > 0).float().mean().item() for flags in (draw.is_lost, draw.is_wrong, draw.error)]
    assert shares == pytest.approx([0.4, 0.1, 0.25], abs=0.025)
    assert draw.ripple.std().item() == pytest.approx(logistic.std(scale=0.1), rel=0.1)


def test_the_see_through_candidate_is_the_table_behind_a_part():
    frame = FRAMES[0]
    on_grid = MixtureFrame.of(*render(frame.pose), CAMERA.fx, CameraLimits())
    candidates = on_grid.inputs(CropWindow(0, 0, 240, 320), np.random.default_rng(0))["candidates"]
    seen = CAMERA.fx * 0.055 / (on_grid.disparity + candidates[ERROR_KINDS.index("see-through")])
    assert np.abs(seen - table_behind(frame)).max() < 0.002


def test_blind_bands_are_measured_on_readings_with_other_holes_in_them():
    rng = np.random.default_rng(0)
    columns, rows = np.arange(320) + 0.5, np.arange(240)[:, None]
    is_seen = [(columns > CAMERA.fx * (0.02 + 0.06 / frame.depth)) & (rows < 234) for frame in FRAMES]
    readings = [
        (frame.depth * seen * (rng.random(seen.shape) > 0.3), CAMERA.fx)
        for frame, seen in zip(FRAMES, is_seen, strict=True)
    ]
    limits = CameraLimits.in_notes(CameraLimits().with_bands_of(readings).as_notes())
    assert limits.bands[0].parallax == pytest.approx(0.06, abs=0.003)
    assert np.mean(limits.outside_blind_bands(FRAMES[0].depth, CAMERA.fx) != is_seen[0]) < 0.005


def test_the_range_comes_from_the_cell_unless_the_readings_belie_it(tmp_path):
    scene = write_folder(FRAMES[:1], tmp_path / "scene")
    assert range_of_cells([open_recording(scene)], [FRAMES[0].depth]) is None
    SceneFolder(scene).update_info(cell=default_cell())
    assert range_of_cells([open_recording(scene)], [FRAMES[0].depth]) == pytest.approx((0.272, 0.809), abs=1e-3)
    assert range_of_cells([open_recording(scene)], [3 * FRAMES[0].depth]) is None


def test_a_rejected_scene_gives_no_pairs(tmp_path):
    scene = write_glass_balls(FRAMES[:1], tmp_path / "scene")
    SceneFolder(scene).curate(decision="rejected")
    with pytest.raises(BidcdError, match="accepted in bidcd review"):
        train_gan([scene], [], tmp_path / "run", GanOptions())


def test_the_shipped_files_are_one_network_and_small():
    network = AdaptationNetwork.load(SHIPPED["sim-d415"] / "model.safetensors")
    inputs = network.example(80, 64)
    with torch.no_grad():
        expected = network.module(**network.tensors(inputs))
    for served, exact in zip(OnnxNetwork(SHIPPED["sim-d415"] / "model.onnx")(inputs), expected, strict=True):
        np.testing.assert_allclose(served, exact[0], atol=0.01)
    assert sum(path.stat().st_size for path in SHIPPED["sim-d415"].iterdir()) < 3.6e6
