from dataclasses import replace

import numpy as np
import pytest
import torch
from known_scene import CAMERA, orbit, write_bag, write_folder

from bidcd.adaptation.cut.contrast import PatchNce
from bidcd.adaptation.cut.inputs import CutFrame
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import PRESETS
from bidcd.adaptation.cut.surface import surface_features
from bidcd.adaptation.cut.training import CutTask
from bidcd.adaptation.cut.variogram import variogram_loss
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.networks import AdaptationNetwork
from bidcd.errors import BidcdError
from bidcd.learning.devices import Devices
from bidcd.learning.loop import fit
from bidcd.learning.runs import Schedule
from bidcd.progress import silent
from bidcd.recordings import Recording, open_recording
from bidcd.workflows.gan_data import read_views
from bidcd.workflows.train_gan import GanOptions, train_gan

CPU = Devices(torch.device("cpu"))
EXACT = orbit(4)[:2]
# A camera that is blind on the right, which the simulated D415 is not.
REAL = [replace(frame, depth=frame.depth * (np.arange(320) < 280)) for frame in orbit(4)[2:]]


def task_for(name, batch_size=2):
    torch.manual_seed(0)
    preset = replace(PRESETS[name], crop=(48, 48), batch_size=batch_size)
    network = AdaptationNetwork.new("cut", width=preset.width, blocks=preset.blocks, lean=preset.lean)
    return CutTask(network, [*map(CutFrame.of, EXACT)], [*map(CutFrame.of, REAL)], CPU, preset, Preservation())


def test_bags_without_truth_train_cut_and_give_it_the_cameras_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.adaptation.cut.training.VALIDATION_BATCHES", 1)
    monkeypatch.setattr(
        AdaptationNetwork, "export", lambda _, path: path.touch()
    )  # which takes longer than all the rest
    bags = [write_bag([frame], tmp_path / f"bag_{frame.id}") for frame in REAL]
    options = GanOptions(schedule=Schedule(steps=1, crop=(48, 48)), depth_range=(0.25, 2.0))
    train_gan(bags, [write_folder(EXACT, tmp_path / "scene")], tmp_path / "run", options)
    network = AdaptationNetwork.load(tmp_path / "run" / "model.safetensors")
    limits = CameraLimits.in_notes(network.notes)
    assert (network.architecture, limits.inverse_near, limits.inverse_far) == ("cut", 4, 0.5)
    assert np.array_equal(limits.outside_blind_bands(EXACT[0].depth, CAMERA.fx).all(axis=0), np.arange(320) < 280)


def test_an_interrupted_run_resumes_exactly(tmp_path, monkeypatch):
    def train(run, report=lambda *_: None):
        fit(task := task_for("compact"), run, CPU, steps=4, seed=0, save_every=2, report=report)
        return [tensor for module in task.modules.values() for tensor in module.state_dict().values()]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bidcd.adaptation.cut.training.VALIDATION_BATCHES", 1)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "parts", interrupt)
    assert all(map(torch.equal, train(tmp_path / "parts"), train(tmp_path / "whole")))


def test_the_papers_preset_has_cuts_size_and_trains_every_weight():
    task = task_for("paper", batch_size=1)
    networks = task.modules["generator"].generator, task.modules["discriminator"]
    millions = [sum(weights.numel() for weights in network.parameters()) / 1e6 for network in networks]
    assert millions == pytest.approx([11.38, 2.76], abs=0.08)  # CUT's are for three channels in and out
    weights = [weight for module in task.modules.values() for weight in module.parameters() if weight.ndim > 1]
    before = [weight.clone() for weight in weights]
    task.step(CPU.tensors(task.batch(np.random.default_rng(0))))
    assert not any(map(torch.equal, weights, before))


def test_equation_2_against_a_plain_loop():
    synthetic, fake = torch.rand(2, 3, 1, 6, 7, generator=torch.Generator().manual_seed(0))
    for percentile in (20, 80):
        total = 0
        for changes in (synthetic - fake).abs().flatten(1).tolist():
            total += sum(change for change in changes if change < np.percentile(changes, percentile))
        assert Preservation(1, percentile)(synthetic, fake).item() == pytest.approx(total / fake.numel())


def test_specks_do_not_pass_for_blobs_of_the_same_area():
    def holes(size, seed):
        cells = torch.rand(8, 1, 96 // size, 96 // size, generator=torch.Generator().manual_seed(seed)) > 0.2
        return cells.repeat_interleave(size, 2).repeat_interleave(size, 3).float()

    assert variogram_loss(holes(12, 0), holes(12, 1)) < 0.05 < 1 < variogram_loss(holes(1, 0), holes(12, 1))


def test_frames_past_the_limit_are_spread_over_bags_and_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.workflows.gan_data.MAX_FRAMES", 4)
    frames = [replace(frame, depth=frame.depth + frame.id / 10) for frame in orbit(10)]
    paths = write_folder(frames[:4], tmp_path / "scene"), write_bag(frames[4:], tmp_path / "bag")
    views = read_views([*map(open_recording, paths)], Recording.read, "real", silent)
    expected = [frames[index].depth.mean() for index in (0, 2, 5, 7)]
    assert [view.depth.mean() for view in views] == pytest.approx(expected, abs=1e-3)


def test_frames_past_the_limit_come_from_every_camera(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.workflows.gan_data.MAX_FRAMES", 3)
    frames = [
        replace(frame, camera="abc"[frame.id % 3], depth=np.full_like(frame.depth, 1 + frame.id % 3))
        for frame in orbit(9)
    ]
    views = read_views([open_recording(write_folder(frames, tmp_path))], Recording.read, "real", silent)
    assert sorted(view.depth.mean() for view in views) == pytest.approx([1, 2, 3])


def test_patchnce_against_a_plain_loop():
    torch.manual_seed(0)
    before, after, places = torch.randn(2, 5, 2, 4), torch.randn(2, 5, 2, 4), [0, 3, 6]
    contrast, expected = PatchNce([5], 7), []
    for source, result in zip(before.flatten(2), after.flatten(2), strict=True):
        keys, queries = ([contrast.projections[0](image[:, place]) for place in places] for image in (source, result))
        for own, query in enumerate(queries):
            logits = torch.stack([torch.cosine_similarity(query, key, dim=0) for key in keys]) / 0.07
            expected.append(-logits.log_softmax(0)[own].item())
    assert contrast([before], [after], torch.tensor(places) / 8).item() == pytest.approx(np.mean(expected), rel=1e-4)


def test_the_discriminator_sees_nothing_under_a_hole():
    disparity, valid = 60 + torch.rand(1, 1, 20, 20), (torch.rand(1, 1, 20, 20) > 0.3).float()
    assert torch.equal(surface_features(disparity, valid, 60), surface_features(disparity * valid, valid, 60))


def test_a_bag_is_no_synthetic_side(tmp_path):
    bag = write_bag(REAL, tmp_path / "bag")
    with pytest.raises(BidcdError, match="without exact depth"):
        train_gan([bag], [bag], tmp_path / "run", GanOptions(schedule=Schedule(steps=1)))
    assert not (tmp_path / "run").exists()


def test_cut_needs_synthetic_scenes(tmp_path):
    with pytest.raises(BidcdError, match="CUT needs --synthetic"):
        train_gan([write_bag(REAL, tmp_path / "bag")], [], tmp_path / "run", GanOptions())
