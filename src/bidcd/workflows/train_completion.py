"""Training or fine-tuning a completion model, from scenes or bags to a file that the node serves."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

from bidcd.adaptation import Adapter
from bidcd.completion.known_cameras import KnownCameras
from bidcd.completion.networks import CompletionNetwork
from bidcd.completion.training import CompletionTask, typical_inputs
from bidcd.errors import BidcdError
from bidcd.learning.checkpoints import read_checkpoint
from bidcd.learning.devices import training_devices
from bidcd.learning.loop import CHECKPOINT_FILE
from bidcd.learning.model_files import (
    ACCURATE_MODEL,
    COMPLETION_MODEL,
    ONNX_FILE,
    PAPER_MODEL,
    SHIPPED,
    WEIGHTS_FILE,
    model_file,
)
from bidcd.learning.quantise import quantise
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.training_data import FEW_SCENES, labelled_scenes, split_by_name, train_and_validation
from bidcd.workflows.training_report import final_report


class Defaults(NamedTuple):
    steps: int
    batch_size: int
    crop: tuple[int, int]
    learning_rate: float
    fine_tuning_rate: float
    is_served_in_8_bits: bool = False


DEFAULTS = {  # the shipped networks' take about ten minutes on two cores
    COMPLETION_MODEL: Defaults(4000, 8, (96, 96), 1.5e-3, 7e-4, is_served_in_8_bits=True),
    ACCURATE_MODEL: Defaults(1300, 4, (128, 128), 1.5e-3, 7e-4),
    PAPER_MODEL: Defaults(2000, 12, (432, 768), 1e-3, 1e-3 * 0.15),
    "nlspn-fast-1": Defaults(2000, 8, (128, 160), 3e-3, 3e-3 * 0.15, is_served_in_8_bits=True),
}
FROM_SCRATCH = COMPLETION_MODEL, ACCURATE_MODEL, PAPER_MODEL
SPLIT_KEY = "fewest scenes for a split by name"  # in a recipe; runs without it always split by name

Split = Callable[[Sequence[SceneFolder]], tuple[list[SceneFolder], list[SceneFolder]]]


@dataclass(frozen=True)
class TrainOptions:
    model: str = COMPLETION_MODEL
    from_scratch: bool = False
    adapt: str | None = None  # a GAN, which makes each crop's raw depth anew from its truth
    schedule: Schedule = Schedule()

    def __post_init__(self) -> None:
        if self.from_scratch and self.model not in FROM_SCRATCH:
            raise BidcdError(f"To train from scratch, the model must be one of: {', '.join(FROM_SCRATCH)}.")

    @property
    def start(self) -> Path | None:
        """The weights to fine-tune."""
        return None if self.from_scratch or self.model == PAPER_MODEL else model_file(self.model, WEIGHTS_FILE)

    @property
    def start_identity(self) -> str | None:
        """Shipped weights go by their name: they change between releases, and a run must still resume."""
        if self.start is None:
            return None
        return self.model if self.model in SHIPPED else hashlib.sha256(self.start.read_bytes()).hexdigest()


def train_completion(
    inputs: Sequence[Path], run: Path, options: TrainOptions, say: Say = print, progress: Progress = silent
) -> None:
    """Repeating a call resumes its run."""
    refuse_to_overwrite(run)
    camera = Adapter(options.adapt).redraw if options.adapt else None
    with training_devices() as devices:
        with devices.main_first():
            torch.manual_seed(options.schedule.seed)
            network, options, split = _starting_point(run, options)
            train, validation = split(list(labelled_scenes(inputs, run / "scenes", progress)))
        if camera and all(scene.truth_layer(prefer_exact=False) is Layer.DEPTH_GT for scene in train):
            raise BidcdError("--adapt would do nothing: it needs scenes that have depth_true/ and no depth_gt/.")
        defaults, schedule = DEFAULTS[network.architecture], options.schedule
        usual_rate = defaults.fine_tuning_rate if options.start else defaults.learning_rate
        task = CompletionTask(
            network,
            train,
            validation,
            devices,
            batch_size=schedule.batch_size or defaults.batch_size,
            crop=schedule.crop or defaults.crop,
            learning_rate=schedule.learning_rate or usual_rate,
            camera=camera,
        )
        task.recipe |= {"starting model": options.start_identity, "GAN": options.adapt}
        if split is train_and_validation:
            task.recipe[SPLIT_KEY] = FEW_SCENES
        if devices.is_main:
            frames = task.train.frame_count
            say(f"Training {network.architecture} on {devices.device}: {frames} frames of {len(train)} scenes")
            say(f"Validating on {len(task.validation)} frames of: {', '.join(scene.path.name for scene in validation)}")
        replace(schedule, steps=schedule.steps or defaults.steps).fit(task, run, devices, say, progress)
    if devices.is_main:
        _note_cameras(network, train, say)
        network.finish(run)
        if defaults.is_served_in_8_bits:
            examples, truths = typical_inputs(task.train, network.feed, task.crop)
            if not quantise(run / ONNX_FILE, examples, truths):
                say("These weights would lose accuracy in 8 bits, so the model stays in float32, and is slower.")
        say(final_report(run, options.model if options.start else None, train, validation, progress))


def _starting_point(run: Path, options: TrainOptions) -> tuple[CompletionNetwork, TrainOptions, Split]:
    """Choose the network and the split. A run of checkpoint format 1 or 2 keeps those that its command then meant."""
    recipe = read_checkpoint(run / CHECKPOINT_FILE)["recipe"] if (run / CHECKPOINT_FILE).exists() else {}
    split = split_by_name if recipe and SPLIT_KEY not in recipe else train_and_validation
    model = recipe.get("model", {})
    if model.get("architecture") == PAPER_MODEL and options.model == ACCURATE_MODEL:
        options = replace(options, model=PAPER_MODEL)
    if model.get("architecture") == "nlspn-fast-1" and options.model == COMPLETION_MODEL:
        return CompletionNetwork.new("nlspn-fast-1", **model["options"]), options, split
    if options.start:
        return CompletionNetwork.load(options.start), options, split
    return CompletionNetwork.new(options.model, imagenet=not options.from_scratch), options, split


def _note_cameras(network: CompletionNetwork, scenes: Sequence[SceneFolder], say: Say) -> None:
    """Store the depth error that these scenes' cameras have, beside those that the model already knows."""
    findings = []
    for scene in scenes:
        for frame_id in {camera: frame_id for frame_id, camera in scene.cameras.items()}.values():
            frame = scene.frame(frame_id)
            findings.append((frame.intrinsics, frame.depth_correction))
    found = KnownCameras.agreed_on(findings).corrections
    network.notes.update(KnownCameras(KnownCameras.in_notes(network.notes).corrections | found).as_notes())
    if found:
        say(f"The model also removes the depth error of {len(found)} of your cameras, wherever no cell file does.")
