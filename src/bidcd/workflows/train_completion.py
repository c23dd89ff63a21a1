"""Training or fine-tuning a completion model, from scenes or bags to a file that the node serves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from bidcd.adaptation import Adapter
from bidcd.completion import Completer
from bidcd.completion.inputs import FEEDS
from bidcd.completion.networks import Network
from bidcd.completion.training import CompletionTask
from bidcd.errors import BidcdError
from bidcd.learning.devices import training_devices
from bidcd.learning.model_files import COMPLETION_MODEL, ONNX_FILE, WEIGHTS_FILE, model_file
from bidcd.learning.quantise import quantise
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.workflows.evaluate import evaluate_model
from bidcd.workflows.training_data import labelled_scenes, train_and_validation

# Batch size, crop and learning rate. Those of nlspn are its paper's.
DEFAULTS = {"nlspn-fast": (8, (128, 160), 3e-3), "nlspn": (12, (432, 768), 1e-3)}
FINE_TUNING_SHARE = 0.15  # of that learning rate
SCORED_FRAMES = 200


@dataclass(frozen=True)
class TrainOptions:
    model: str = COMPLETION_MODEL
    from_scratch: bool = False
    adapt: str | None = None  # a GAN, which makes each crop's raw depth anew from its truth
    schedule: Schedule = Schedule()

    def __post_init__(self) -> None:
        if self.from_scratch and self.model not in FEEDS:
            raise BidcdError(f"To train from scratch, the model must be one of: {', '.join(FEEDS)}.")

    @property
    def start(self) -> Path | None:
        """The weights to fine-tune."""
        return None if self.from_scratch or self.model == "nlspn" else model_file(self.model, WEIGHTS_FILE)

    @property
    def start_identity(self) -> str | None:
        """Shipped weights go by their name: they change between releases, and a run must still resume."""
        if self.start is None:
            return None
        return self.model if self.model == COMPLETION_MODEL else hashlib.sha256(self.start.read_bytes()).hexdigest()


def train_completion(
    inputs: Sequence[Path], run: Path, options: TrainOptions, say: Say = print, progress: Progress = silent
) -> None:
    """Repeating a call resumes its run."""
    refuse_to_overwrite(run)
    start, schedule = options.start, options.schedule
    camera = Adapter(options.adapt).redraw if options.adapt else None
    with training_devices() as devices:
        with devices.main_first():
            torch.manual_seed(schedule.seed)
            network = Network.load(start) if start else Network.new(options.model, imagenet=not options.from_scratch)
            train, validation = train_and_validation(list(labelled_scenes(inputs, run / "scenes", progress)))
        if camera and all(scene.truth_layer(prefer_exact=False) is Layer.DEPTH_GT for scene in train):
            raise BidcdError("--adapt would do nothing: it needs scenes that have depth_true/ and no depth_gt/.")
        batch_size, crop, rate = DEFAULTS[network.architecture]
        task = CompletionTask(
            network,
            train,
            validation,
            devices,
            batch_size=schedule.batch_size or batch_size,
            crop=schedule.crop or crop,
            learning_rate=schedule.learning_rate or rate * (FINE_TUNING_SHARE if start else 1),
            camera=camera,
        )
        task.recipe |= {"starting model": options.start_identity, "GAN": options.adapt}
        if devices.is_main:
            say(f"Training {network.architecture} on {devices.device}: {len(task.train)} frames of {len(train)} scenes")
            say(f"Validating on: {', '.join(scene.path.name for scene in validation)}")
        schedule.fit(task, run, devices, say, progress)
    if devices.is_main:
        network.finish(run)
        if network.architecture == "nlspn-fast" and not quantise(run / ONNX_FILE, task.examples()):
            say("These weights would lose accuracy in 8 bits, so the model stays in float32, and is slower.")
        say(_scores(run, options.model if start else None, validation, progress))


def _scores(run: Path, before: str | None, validation: Sequence[SceneFolder], progress: Progress) -> str:
    recordings = [open_recording(scene.path) for scene in validation]
    every = -(-sum(map(len, validation)) // SCORED_FRAMES)
    after = evaluate_model(Completer(run), recordings, every=every, progress=progress)
    if before is None:
        return after.table()
    return after.table({"before fine-tuning": evaluate_model(Completer(before), recordings, every=every)})
