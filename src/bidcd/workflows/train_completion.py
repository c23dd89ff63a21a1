"""Training or fine-tuning a completion model, from scenes or bags to a file that the node serves."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from bidcd.completion import Completer
from bidcd.completion.inputs import FEEDS, SIDE_MULTIPLE
from bidcd.completion.model_files import DEFAULT_MODEL, ONNX_FILE, WEIGHTS_FILE, model_file
from bidcd.completion.networks import Network
from bidcd.completion.training import CompletionTask
from bidcd.errors import BidcdError
from bidcd.learning.devices import training_devices
from bidcd.learning.loop import CHECKPOINT_FILE, fit
from bidcd.learning.quantise import quantise
from bidcd.progress import Progress, silent
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.workflows.evaluate import evaluate_model
from bidcd.workflows.training_data import labelled_scenes, train_and_validation

# Batch size, crop and learning rate. Those of nlspn are its paper's.
DEFAULTS = {"nlspn-fast": (8, (128, 160), 3e-3), "nlspn": (12, (432, 768), 1e-3)}
FINE_TUNING_SHARE = 0.15  # of that learning rate
SCORED_FRAMES = 200


@dataclass(frozen=True)
class TrainOptions:
    model: str = DEFAULT_MODEL
    from_scratch: bool = False
    steps: int = 2000
    batch_size: int | None = None
    crop: tuple[int, int] | None = None
    learning_rate: float | None = None
    seed: int = 0
    save_every: int = 250

    def __post_init__(self) -> None:
        if self.crop and any(side <= SIDE_MULTIPLE or side % SIDE_MULTIPLE or side > 2048 for side in self.crop):
            raise BidcdError(f"The crop's sides must be multiples of {SIDE_MULTIPLE} from 32 to 2048, not {self.crop}.")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise BidcdError(f"The learning rate must be above 0 and at most 1, not {self.learning_rate}.")
        if self.from_scratch and self.model not in FEEDS:
            raise BidcdError(f"To train from scratch, the model must be one of: {', '.join(FEEDS)}.")

    @property
    def start(self) -> Path | None:
        """The weights to fine-tune."""
        return None if self.from_scratch or self.model == "nlspn" else model_file(self.model, WEIGHTS_FILE)


def train_completion(
    inputs: Sequence[Path],
    run: Path,
    options: TrainOptions,
    say: Callable[[str], None] = print,
    progress: Progress = silent,
) -> None:
    """Repeating a call resumes its run."""
    if any((run / name).exists() for name in (WEIGHTS_FILE, ONNX_FILE)) and not (run / CHECKPOINT_FILE).exists():
        raise BidcdError(f"{run} already holds a model, and no run to resume. Choose another output folder.")
    start = options.start
    with training_devices() as devices:
        with devices.main_first():
            torch.manual_seed(options.seed)
            network = Network.load(start) if start else Network.new(options.model, imagenet=not options.from_scratch)
            train, validation = train_and_validation(list(labelled_scenes(inputs, run / "scenes", progress)))
        batch_size, crop, rate = DEFAULTS[network.architecture]
        task = CompletionTask(
            network,
            train,
            validation,
            devices,
            batch_size=options.batch_size or batch_size,
            crop=options.crop or crop,
            learning_rate=options.learning_rate or rate * (FINE_TUNING_SHARE if start else 1),
        )
        task.recipe["starting weights"] = start and hashlib.sha256(start.read_bytes()).hexdigest()

        def report(step: int, figures: Mapping[str, float]) -> None:
            say(f"Step {step}: " + ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))

        if devices.is_main:
            say(f"Training {network.architecture} on {devices.device}: {len(task.train)} frames of {len(train)} scenes")
            say(f"Validating on: {', '.join(scene.path.name for scene in validation)}")
        steps, seed, save_every = options.steps, options.seed, options.save_every
        fit(task, run, devices, steps=steps, seed=seed, save_every=save_every, report=report, progress=progress)
    if devices.is_main:
        network.module.cpu()
        network.save(run / WEIGHTS_FILE)
        network.export(run / ONNX_FILE)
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
