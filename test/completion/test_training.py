import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from known_scene import orbit, render, write_bag
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bidcd.adaptation import Adapter
from bidcd.completion import Completer
from bidcd.completion.merge import MIN_CONFIDENCE
from bidcd.completion.networks import Network
from bidcd.completion.training import INFERRED_WEIGHT, CompletionTask
from bidcd.errors import BidcdError
from bidcd.learning.devices import Devices
from bidcd.learning.loop import fit
from bidcd.learning.model_files import SHIPPED
from bidcd.learning.muon import Muon
from bidcd.learning.quantise import quantise
from bidcd.learning.runs import Schedule
from bidcd.learning.serving import Served
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.train_completion import TrainOptions, train_completion
from bidcd.workflows.training_data import labelled_scenes, simulate_varied, train_and_validation

CPU = Devices(torch.device("cpu"))
NAMES = {split_of(f"scene_{number}"): f"scene_{number}" for number in range(60)}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """One scene in each split, from a camera that reads 8 mm too far. The upper half of the truth is inferred."""
    folder = tmp_path_factory.mktemp("dataset")
    for name, frame in zip(NAMES.values(), orbit(3), strict=True):
        writer = SceneWriter(folder / name)
        writer.add_frame(replace(frame, depth=frame.depth + np.float32(0.008)))
        writer.add_image(Layer.DEPTH_GT, frame.id, render(frame.pose)[1])
        writer.add_image(Layer.GT_SUPPORT, frame.id, (np.indices(frame.depth.shape)[0] >= 120).astype(np.uint8))
        writer.finish({})
    return folder


def task_for(dataset, network=None, batch_size=2):
    torch.manual_seed(0)
    train, validation = train_and_validation(list(labelled_scenes([dataset], dataset)))
    network = network or Network.new("nlspn-fast")
    return CompletionTask(network, train, validation, CPU, batch_size=batch_size, crop=(32, 48), learning_rate=2e-3)


def train(task, run, steps, report=lambda *_: None):
    fit(task, run, CPU, steps=steps, seed=0, save_every=2, report=report)
    return task.network.module.state_dict()


def test_an_interrupted_run_resumes_exactly(dataset, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    expected = train(task_for(dataset), tmp_path / "whole", 5)
    with pytest.raises(KeyboardInterrupt):
        train(task_for(dataset), tmp_path / "parts", 5, interrupt)
    steps = []
    resumed = train(task_for(dataset), tmp_path / "parts", 5, lambda step, _: steps.append(step))
    assert steps == [4, 5]
    assert all(torch.equal(resumed[name], expected[name]) for name in expected)
    with pytest.raises(BidcdError, match="different batch size"):
        train(task_for(dataset, batch_size=3), tmp_path / "parts", 6)
    events = EventAccumulator(str(tmp_path / "parts")).Reload()
    assert [event.step for event in events.Scalars("train/depth loss")] == [1, 2, 3, 4, 5]
    assert events.Images("validation")


def test_a_run_begun_from_another_model_does_not_resume_as_the_shipped_one(dataset, tmp_path):
    schedule, other = Schedule(steps=1, batch_size=1, crop=(32, 48)), tmp_path / "other.safetensors"
    Network.new("nlspn-fast").save(other)
    train_completion([dataset], tmp_path / "run", TrainOptions(str(other), schedule=schedule))
    with pytest.raises(BidcdError, match="different starting model"):
        train_completion([dataset], tmp_path / "run", TrainOptions(schedule=schedule))


def test_nlspn_trains_every_layer(dataset, tmp_path):
    task = task_for(dataset, Network.new("nlspn"))
    before = {name: parameter.clone() for name, parameter in task.network.module.named_parameters()}
    for step in range(3):  # its zero-initialised layers block some gradients at first
        task.step({name: torch.from_numpy(array) for name, array in task.batch(np.random.default_rng(step)).items()})
    assert not [name for name, value in task.network.module.named_parameters() if torch.equal(value, before[name])]


def test_a_gan_redraws_raw_depth_from_exact_truth_only(dataset, tmp_path):
    def offset_mm(folder):
        task = task_for(folder, batch_size=16)
        task.camera = Adapter().redraw
        truth, raw = task.batch(np.random.default_rng(0))["targets"].swapaxes(0, 1)[:2]
        return 1000 * np.median((raw - truth)[raw > 0])

    for scene in shutil.copytree(dataset, tmp_path / "exact").iterdir():
        (scene / Layer.DEPTH_GT).rename(scene / Layer.DEPTH_TRUE)
    assert abs(offset_mm(tmp_path / "exact")) < 1 < 5 < offset_mm(dataset)
    with pytest.raises(BidcdError, match="would do nothing"):
        train_completion([dataset], tmp_path / "run", TrainOptions(adapt="sim-d415"))


def test_inferred_truth_counts_for_less(dataset):
    weights = task_for(dataset, batch_size=16).batch(np.random.default_rng(0))["targets"][:, 2]
    assert np.unique(weights).tolist() == pytest.approx([INFERRED_WEIGHT, 1])


def test_the_parts_that_gt_found_count_for_more(dataset, tmp_path):
    def part_share(folder):
        return task_for(folder, batch_size=16).batch(np.random.default_rng(0))["targets"][:, 3].mean()

    for scene in map(SceneFolder, shutil.copytree(dataset, tmp_path / "masked").iterdir()):
        SceneWriter(scene.path).add_image(
            Layer.MASK_PARTS, scene.ids[0], np.ones(scene.frame(scene.ids[0]).depth.shape)
        )
    assert part_share(dataset) == 0
    assert part_share(tmp_path / "masked") > 0.9


def test_splits_are_by_scene_and_leave_the_test_scenes_alone(dataset):
    scenes = {split: SceneFolder(dataset / name) for split, name in NAMES.items()}
    assert train_and_validation(list(scenes.values())) == ([scenes["train"]], [scenes["validation"]])
    scenes["train"].info = scenes["train"].info.updated(curation={"frames": dict.fromkeys(scenes["train"].ids, False)})
    with pytest.raises(BidcdError, match="two usable scenes"):
        train_and_validation(list(scenes.values()))


def test_fine_tuning_on_two_processes_improves_the_shipped_model(dataset, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["--steps", "150", "--batch-size", "2", "--crop", "32", "48", "--learning-rate", "0.003"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "bidcd", "train", "completion", dataset, "-o", tmp_path, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    mae = {line[:20].strip(): line[20:].split()[1] for line in result.stdout.splitlines() if len(line.split()) > 4}
    assert float(mae["completed"]) < 0.8 * float(mae["before fine-tuning"])
    assert result.stdout.count("Step 150:") == 1
    assert Completer(tmp_path).architecture == "nlspn-fast"


def test_a_bag_is_fused_once(tmp_path):
    write_bag(orbit(6), tmp_path / NAMES["train"])
    (first,), (again,) = (labelled_scenes([tmp_path / NAMES["train"]], tmp_path / "fused") for _ in range(2))
    assert first.has(Layer.DEPTH_GT)
    assert again.path == first.path


def test_a_model_is_never_overwritten_by_another_run(dataset, tmp_path):
    (tmp_path / "model.onnx").touch()
    with pytest.raises(BidcdError, match="already holds a model"):
        train_completion([dataset], tmp_path, TrainOptions())


def test_the_shipped_files_are_one_network_and_small(tmp_path):
    (frame,) = orbit(1)
    network = Network.load(SHIPPED["nlspn-fast"] / "model.safetensors")
    inputs = network.feed.encode(frame.rgb, frame.depth * (frame.rgb[..., 0] > 110), frame.intrinsics.fx)
    with torch.no_grad():
        expected, logits = (output[0] for output in network.module(**network.tensors(inputs)))
    # In 8 bits a guess may come out otherwise, but no worse, and what is trusted must stay.
    (served,), (exact,) = Served(SHIPPED["nlspn-fast"] / "model.onnx")(inputs)[0], expected.numpy()
    assert np.quantile(np.abs(served - exact)[logits[0].sigmoid().numpy() >= MIN_CONFIDENCE], 0.99) < 1e-4
    assert np.abs(served - frame.depth).mean() < 1.05 * np.abs(exact - frame.depth).mean()
    network.export(tmp_path / "float.onnx")
    np.testing.assert_allclose(Served(tmp_path / "float.onnx")(inputs)[0], expected, atol=1e-4)
    assert sum(path.stat().st_size for path in SHIPPED["nlspn-fast"].iterdir()) < 10e6


def test_varied_scenes_have_depth_that_mostly_agrees_with_their_truth(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.sim.varied_scene.VIEWS", 4)
    simulate_varied(tmp_path, [3])
    scene = SceneFolder(tmp_path / "varied_0003")
    errors = [(frame.depth / scene.read(Layer.DEPTH_TRUE, frame.id))[frame.depth > 0] - 1 for frame in scene]
    assert len({frame.intrinsics.fx for frame in scene}) == 4
    assert np.median(np.abs(np.concatenate(errors))) < 0.003


def test_muon_steps_the_way_that_pytorchs_own_does_and_keeps_the_norm():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 40), torch.randn(3, 24, 40)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    for matrix, optimiser in ((ours, Muon([ours], 0.001)), (theirs, torch.optim.Muon([theirs], 0.001, weight_decay=0))):
        for matrix.grad in gradients:
            optimiser.step()
    assert torch.cosine_similarity((ours - start).ravel(), (theirs - start).ravel(), dim=0) > 0.99
    assert ours.norm().item() == pytest.approx(start.norm().item(), rel=1e-6)


def test_every_level_of_the_shipped_network_is_in_use():
    (frame,), network, levels = orbit(1), Network.load(SHIPPED["nlspn-fast"] / "model.safetensors"), []
    for layer in (*network.module.stages, *network.module.merges):
        layer.register_forward_hook(lambda *arguments: levels.append(arguments[-1].max().item()))
    network.module(**network.tensors(network.feed.encode(frame.rgb, frame.depth, frame.intrinsics.fx)))
    assert 0.1 < min(levels) <= max(levels) < 1000


def test_weights_that_do_not_fit_8_bits_stay_in_float(dataset, tmp_path):
    task = task_for(dataset, Network.load(SHIPPED["nlspn-fast"] / "model.safetensors"))
    first = task.network.module.stages[0].down
    with torch.no_grad():  # one channel, which no layer reads, takes up the whole range
        first.bias[0] = 1e5
        for reader in task.network.module.stages[0].layers[0], task.network.module.stages[1].down:
            reader.matrix.view(reader.shape)[..., 0] = 0
    task.network.export(tmp_path / "model.onnx")
    before = (tmp_path / "model.onnx").read_bytes()
    assert not quantise(tmp_path / "model.onnx", task.examples())
    assert (tmp_path / "model.onnx").read_bytes() == before
