import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from known_scene import CAMERA, orbit, render, write_bag, write_folder
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bidcd.adaptation import Adapter
from bidcd.completion import Completer
from bidcd.completion.evaluation import COMPLETED, CompletionEvaluation
from bidcd.completion.losses import INFERRED_WEIGHT, Targets
from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.training import TARGET, CompletionTask
from bidcd.errors import BidcdError
from bidcd.learning.batches import batches_from_processes, batches_from_threads
from bidcd.learning.devices import Devices
from bidcd.learning.loop import fit
from bidcd.learning.muon import Muon
from bidcd.learning.runs import Schedule
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of
from bidcd.scenes.writer import SceneWriter
from bidcd.scoring import Score
from bidcd.workflows.train_completion import TrainOptions, train_completion
from bidcd.workflows.training_data import labelled_scenes, simulate_varied, train_and_validation
from bidcd.workflows.training_report import verdict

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
    train, validation = train_and_validation(labelled_scenes([dataset], dataset))
    network = network or CompletionNetwork.new("nlspn-fast")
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


def stop_at_a_checkpoint(line):
    if line.startswith("Step"):
        raise KeyboardInterrupt(line)


def train_briefly(dataset, run, model="nlspn-fast", steps=1):
    """Give the line that reports the first checkpoint, and save the time that exporting takes."""
    options = TrainOptions(str(model), schedule=Schedule(steps=steps, batch_size=1, crop=(32, 48)))
    with pytest.raises(KeyboardInterrupt) as stop:
        train_completion([dataset], run, options, stop_at_a_checkpoint)
    return str(stop.value)


def test_a_run_begun_from_another_model_does_not_resume_as_the_shipped_one(dataset, tmp_path):
    CompletionNetwork.new("nlspn-fast").save(tmp_path / "other.safetensors")
    train_briefly(dataset, tmp_path / "run", tmp_path / "other.safetensors")
    with pytest.raises(BidcdError, match="different starting model"):
        train_briefly(dataset, tmp_path / "run")


@pytest.mark.parametrize(
    ("model", "architecture", "start", "rate"),
    [("nlspn-fast", "nlspn-fast-1", "nlspn-fast", 3e-3 * 0.15), ("nlspn", "nlspn-paper", None, 1e-3)],
)
def test_a_run_of_checkpoint_format_2_resumes_with_its_own_command(dataset, tmp_path, model, architecture, start, rate):
    task = task_for(dataset, CompletionNetwork.new(architecture))
    recipe = {
        "model": {"architecture": model, "options": {}},
        "scenes": [(NAMES["train"], SceneFolder(dataset / NAMES["train"]).ids)],
        "batch size": 1,
        "crop": (32, 48),
        "learning rate": rate,
        "starting model": start,
        "GAN": None,
        "seed": 0,
        "processes": 1,
    }
    states = {name: part.state_dict() for name, part in (task.modules | task.optimisers).items()}
    torch.save({"version": 2, "step": 7, "recipe": json.dumps(recipe), "states": states}, tmp_path / "checkpoint.pt")
    assert train_briefly(dataset, tmp_path, model, steps=8).startswith("Step 8:")
    assert train_briefly(dataset, tmp_path, model, steps=9).startswith("Step 9:")


@pytest.mark.parametrize("architecture", ["nlspn", "nlspn-fast", "nlspn-paper"])
def test_every_layer_of_ours_trains_and_none_of_the_encoder_is_stored(dataset, architecture):
    task = task_for(dataset, CompletionNetwork.new(architecture))
    before = {name: parameter.clone() for name, parameter in task.network.module.named_parameters()}
    for step in range(3):  # zero-initialised layers block some gradients at first
        task.step(CPU.tensors(task.batch(np.random.default_rng(step))))
    assert not [name for name, value in task.network.module.named_parameters() if torch.equal(value, before[name])]
    assert not [name for name in task.network.module.state_dict() if "attention" in name]


def test_processes_make_the_same_batches_as_threads(dataset):
    task = task_for(dataset)
    assert task.prepare_to_fork()
    ours, theirs = (
        list(batches(lambda step: task.batch(np.random.default_rng(step)), range(2, 5), CPU))
        for batches in (batches_from_threads, batches_from_processes)
    )
    assert len(ours) == 3
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_few_frames_are_also_seen_rolled_and_zoomed_with_their_truth(dataset):
    samples = task_for(dataset).train
    assert len(samples) > 10 * samples.frame_count
    variants = [samples[index] for index in range(0, len(samples), samples.frame_count)]
    assert len({sample.focal for sample in variants}) == len(variants)
    for sample in variants:
        np.testing.assert_allclose((sample.depth - sample.truth)[sample.truth > 0], 0.008, atol=6e-4)


def targets_of(task):
    batch = CPU.tensors(task.batch(np.random.default_rng(0)))
    return Targets(*(batch[TARGET + name] for name in Targets._fields))


def test_a_gan_redraws_raw_depth_from_exact_truth_only(dataset, tmp_path):
    def offset_mm(folder):
        task = task_for(folder, batch_size=16)
        task.camera = Adapter().redraw
        truth, raw, *_ = targets_of(task)
        return 1000 * np.median((raw - truth)[raw > 0])

    for scene in shutil.copytree(dataset, tmp_path / "exact").iterdir():
        (scene / Layer.DEPTH_GT).rename(scene / Layer.DEPTH_TRUE)
    assert abs(offset_mm(tmp_path / "exact")) < 1 < 5 < offset_mm(dataset)
    with pytest.raises(BidcdError, match="would do nothing"):
        train_completion([dataset], tmp_path / "run", TrainOptions(adapt="sim-d415"))


def test_inferred_truth_counts_for_less_except_on_parts(dataset):
    targets = targets_of(task_for(dataset, batch_size=16))
    assert np.unique(targets.weight[targets.truth > 0]).tolist() == pytest.approx([INFERRED_WEIGHT, 1])
    assert np.unique(targets._replace(is_part=targets.is_inferred).weight[targets.truth > 0]).tolist() == [1]


def test_the_parts_that_gt_found_count_for_more(dataset, tmp_path):
    def part_share(folder):
        targets = targets_of(task_for(folder, batch_size=16))
        return targets.is_part[targets.truth > 0].float().mean()

    for scene in map(SceneFolder, shutil.copytree(dataset, tmp_path / "masked").iterdir()):
        SceneWriter(scene.path).add_image(
            Layer.MASK_PARTS, scene.ids[0], np.ones(scene.frame(scene.ids[0]).depth.shape)
        )
    assert part_share(dataset) == 0
    assert part_share(tmp_path / "masked") > 0.9


def test_many_scenes_are_split_by_name_and_leave_the_test_scenes_alone(dataset, tmp_path):
    names = [f"scene_{number}" for number in range(60)]
    for name in names:
        (tmp_path / name).symlink_to(dataset / NAMES["train"])
    train, validation = train_and_validation([SceneFolder(tmp_path / name) for name in names])
    assert {scene.path.name for scene in train} == {name for name in names if split_of(name) == "train"}
    assert {scene.path.name for scene in validation} == {name for name in names if split_of(name) == "validation"}


def test_a_few_scenes_are_all_trained_on_whatever_their_names(tmp_path):
    frames = orbit(12, CAMERA.resized(16, 12))
    scenes = [SceneFolder(write_folder(frames, tmp_path / NAMES[split])) for split in ("test", "validation")]
    train, validation = train_and_validation(scenes)
    for learned, held_out in zip(train, validation, strict=True):
        assert len(held_out.usable_ids) == 1
        assert sorted(learned.usable_ids + held_out.usable_ids) == list(range(12))
    assert {scene.path for scene in train} == {scene.path for scene in scenes}
    with pytest.raises(BidcdError, match="two usable frames"):
        train_and_validation([scenes[0].renumbered({0: 0})])


def test_ten_scenes_are_split_by_name_even_if_the_test_scene_is_not_fused_yet(dataset, tmp_path, monkeypatch):
    others = [f"scene_{number}" for number in range(60) if split_of(f"scene_{number}") != "test"][:9]
    for name in others:
        shutil.copytree(dataset / NAMES["train"], tmp_path / name)
    write_folder(orbit(1), tmp_path / NAMES["test"])
    fused = SceneFolder(dataset / NAMES["test"])
    monkeypatch.setattr("bidcd.workflows.groundtruth.make_ground_truth", lambda *_, **__: fused)

    train, validation = train_and_validation(labelled_scenes([tmp_path], dataset))
    assert sorted(scene.path.name for scene in train + validation) == sorted(others)
    assert fused not in labelled_scenes([tmp_path], dataset, trained_on=others)
    assert fused in labelled_scenes([tmp_path], dataset, trained_on=[*others, NAMES["test"]])


@pytest.mark.parametrize(("after_mm", "words"), [(3, "helped"), (4.01, "did not help"), (5, "made the model WORSE")])
def test_the_verdict_goes_by_the_parts(after_mm, words):
    def evaluation(parts_mm, all_mm):
        errors = {"parts": parts_mm, "all": all_mm}
        return CompletionEvaluation(
            scores={(COMPLETED, name): Score(1, 1, 0, mm / 1000) for name, mm in errors.items()}
        )

    said = verdict(evaluation(4, 2), evaluation(after_mm, 1), "nlspn")
    assert said.startswith(f"Fine-tuning {words}: the mean error on parts went from 4.00 to {after_mm:.2f} mm.")


def test_fine_tuning_on_two_processes_improves_the_shipped_model(dataset, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["--steps", "150", "--batch-size", "2", "--crop", "32", "48", "--learning-rate", "0.003"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "bidcd", "train", "completion", dataset, "-o", tmp_path, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    mae = {line[:30].strip(): line[30:].split()[1] for line in result.stdout.splitlines() if len(line[30:].split()) > 1}
    assert float(mae["completed"]) < 0.8 * float(mae["before fine-tuning"])
    assert "Fine-tuning helped" in result.stdout
    assert result.stdout.count("Step 150:") == 1
    assert Completer(tmp_path).architecture == "nlspn-fast"


def test_a_bag_is_fused_once_and_a_resumed_run_keeps_that_result(tmp_path):
    write_bag(orbit(6), tmp_path / NAMES["train"])
    (first,), (again,) = (labelled_scenes([tmp_path / NAMES["train"]], tmp_path / "fused") for _ in range(2))
    assert first.has(Layer.DEPTH_GT)
    assert again.path == first.path

    first.update_info(request=first.info.request.model_dump() | {"method_version": 0})
    (resumed,) = labelled_scenes([tmp_path / NAMES["train"]], tmp_path / "fused", trained_on=[NAMES["train"]])
    assert resumed.info.request.method_version == 0


def test_a_model_is_never_overwritten_by_another_run(dataset, tmp_path):
    (tmp_path / "model.onnx").touch()
    with pytest.raises(BidcdError, match="already holds a model"):
        train_completion([dataset], tmp_path, TrainOptions())


def test_varied_scenes_have_depth_that_mostly_agrees_with_their_truth(tmp_path, monkeypatch):
    monkeypatch.setattr("bidcd.sim.varied.frames.VIEWS", 4)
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
