"""Training or fine-tuning a completion model, from scenes or bags to a file that the node serves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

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
from bidcd.learning.runs import PrintLine, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.training_data import (
    MIN_SCENES_TO_SPLIT_BY_NAME,
    are_few,
    labelled_scenes,
    split_by_name,
    train_and_validation,
)
from bidcd.workflows.training_report import final_report


class TrainingDefaults(NamedTuple):
    """The settings that suit one architecture."""

    steps: int
    batch_size: int
    crop: tuple[int, int]  # rows and columns of the network's grid
    learning_rate: float  # from random weights
    fine_tuning_rate: float
    is_served_in_8_bits: bool = False


VERSION_1_MODEL = "nlspn-fast-1"  # what nlspn-fast meant in model format 1

# By architecture. The two shipped networks train for about ten minutes on two cores.
DEFAULTS = {
    COMPLETION_MODEL: TrainingDefaults(
        steps=4000, batch_size=8, crop=(96, 96), learning_rate=1.5e-3, fine_tuning_rate=7e-4, is_served_in_8_bits=True
    ),
    ACCURATE_MODEL: TrainingDefaults(
        steps=1300, batch_size=4, crop=(128, 128), learning_rate=1.5e-3, fine_tuning_rate=7e-4
    ),
    PAPER_MODEL: TrainingDefaults(
        steps=2000, batch_size=12, crop=(432, 768), learning_rate=1e-3, fine_tuning_rate=1e-3 * 0.15
    ),
    VERSION_1_MODEL: TrainingDefaults(
        steps=2000,
        batch_size=8,
        crop=(128, 160),
        learning_rate=3e-3,
        fine_tuning_rate=3e-3 * 0.15,
        is_served_in_8_bits=True,
    ),
}
TRAINABLE_FROM_SCRATCH = COMPLETION_MODEL, ACCURATE_MODEL, PAPER_MODEL
SPLIT_KEY = "fewest scenes for a split by name"  # a run whose recipe lacks this key splits by name

Recipe = dict[str, Any]  # all that must stay the same for a run to resume


@dataclass(frozen=True)
class TrainOptions:
    """The options of `bidcd train completion`."""

    model: str = COMPLETION_MODEL
    from_scratch: bool = False
    adapt: str | None = None  # a GAN, which makes each crop's raw depth anew from its truth
    schedule: Schedule = Schedule()

    def __post_init__(self) -> None:
        if self.from_scratch and self.model not in TRAINABLE_FROM_SCRATCH:
            raise BidcdError(f"To train from scratch, the model must be one of: {', '.join(TRAINABLE_FROM_SCRATCH)}.")

    @property
    def starting_weights(self) -> Path | None:
        """The file to fine-tune, or None if the network starts untrained."""
        if self.from_scratch or self.model == PAPER_MODEL:
            return None
        return model_file(self.model, WEIGHTS_FILE)

    @property
    def starting_weights_id(self) -> str | None:
        """What identifies the starting weights in a recipe: a file's hash, or the name of a shipped model."""
        if self.starting_weights is None:
            return None
        if self.model in SHIPPED:
            return self.model  # its weights change between releases, and a run must still resume
        return hashlib.sha256(self.starting_weights.read_bytes()).hexdigest()


def train_completion(
    inputs: Sequence[Path], run: Path, options: TrainOptions, print_line: PrintLine = print, progress: Progress = silent
) -> None:
    """Train a completion model on scenes or bags, into the folder `run`. Repeating a call resumes its run."""
    refuse_to_overwrite(run)
    redraw_depth = Adapter(options.adapt).redraw if options.adapt else None
    with training_devices() as devices:
        with devices.main_first():
            torch.manual_seed(options.schedule.seed)
            resumed = _stored_recipe(run)
            options = _as_first_meant(options, resumed)
            network = _starting_network(options, resumed)
            trained_on = [name for name, _ in resumed.get("scenes", ())] if resumed else None
            scenes = labelled_scenes(inputs, run / "scenes", progress, trained_on)
            must_split_by_name = bool(resumed) and SPLIT_KEY not in resumed
            train, validation = split_by_name(scenes) if must_split_by_name else train_and_validation(scenes)
        if redraw_depth and all(scene.truth_layer(prefer_exact=False) is Layer.DEPTH_GT for scene in train):
            raise BidcdError("--adapt would do nothing: it needs scenes that have depth_true/ and no depth_gt/.")

        defaults = DEFAULTS[network.architecture]
        default_rate = defaults.fine_tuning_rate if options.starting_weights else defaults.learning_rate
        schedule = replace(options.schedule, steps=options.schedule.steps or defaults.steps)
        task = CompletionTask(
            network,
            train,
            validation,
            devices,
            batch_size=schedule.batch_size or defaults.batch_size,
            crop=schedule.crop or defaults.crop,
            learning_rate=schedule.learning_rate or default_rate,
            camera=redraw_depth,
        )
        task.recipe |= {"starting model": options.starting_weights_id, "GAN": options.adapt}
        if are_few(scenes) and not must_split_by_name:
            task.recipe[SPLIT_KEY] = MIN_SCENES_TO_SPLIT_BY_NAME
        if devices.is_main:
            training_set = f"{task.train.frame_count} frames of {len(train)} scenes"
            validation_names = ", ".join(scene.path.name for scene in validation)
            print_line(f"Training {network.architecture} on {devices.device}: {training_set}")
            print_line(f"Validating on {len(task.validation)} frames of: {validation_names}")
        schedule.fit(task, run, devices, print_line, progress)

    if devices.is_main:
        _store_depth_corrections(network, train, print_line)
        network.finish(run)
        if defaults.is_served_in_8_bits:
            examples, truths = typical_inputs(task.train, network.feed, task.crop)
            is_quantised = quantise(run / ONNX_FILE, examples, truths)
            if not is_quantised:
                print_line("These weights would lose accuracy in 8 bits, so the model stays in float32, and is slower.")
        starting_model = options.model if options.starting_weights else None
        print_line(final_report(run, starting_model, train, validation, progress))


def _stored_recipe(run: Path) -> Recipe:
    """Read the recipe of the run that is being resumed. A new run has an empty one."""
    checkpoint = run / CHECKPOINT_FILE
    return read_checkpoint(checkpoint)["recipe"] if checkpoint.exists() else {}


def _resumed_architecture(resumed: Recipe) -> str | None:
    return resumed["model"]["architecture"] if "model" in resumed else None


def _as_first_meant(options: TrainOptions, resumed: Recipe) -> TrainOptions:
    """Let `--model nlspn` resume a run of checkpoint format 1 or 2, in which it meant the paper's network."""
    if options.model == ACCURATE_MODEL and _resumed_architecture(resumed) == PAPER_MODEL:
        return replace(options, model=PAPER_MODEL)
    return options


def _starting_network(options: TrainOptions, resumed: Recipe) -> CompletionNetwork:
    """Build the network to train. If the run is resumed, its checkpoint replaces the weights later."""
    if options.model == COMPLETION_MODEL and _resumed_architecture(resumed) == VERSION_1_MODEL:
        return CompletionNetwork.new(VERSION_1_MODEL, **resumed["model"]["options"])
    if options.starting_weights:
        return CompletionNetwork.load(options.starting_weights)
    return CompletionNetwork.new(options.model, imagenet=not options.from_scratch)


def _store_depth_corrections(network: CompletionNetwork, scenes: Sequence[SceneFolder], print_line: PrintLine) -> None:
    """Add the depth corrections of these scenes' cameras to those that the model already holds."""
    observed = []
    for scene in scenes:
        last_frame_of_camera = {camera: frame_id for frame_id, camera in scene.cameras.items()}
        for frame_id in last_frame_of_camera.values():
            frame = scene.frame(frame_id)
            observed.append((frame.intrinsics, frame.depth_correction))
    agreed = KnownCameras.agreed_on(observed).corrections
    already_known = KnownCameras.in_notes(network.notes).corrections
    network.notes.update(KnownCameras(already_known | agreed).as_notes())
    if agreed:
        print_line(
            f"The model also removes the depth error of {len(agreed)} of your cameras, wherever no cell file does."
        )
