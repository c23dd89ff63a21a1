"""Training the GAN, from a camera's recordings to a file that `bidcd adapt` uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from bidcd.adaptation import inputs
from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import PRESETS
from bidcd.adaptation.cut.training import CutTask
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.networks import AdaptationNetwork
from bidcd.adaptation.training import PairedTask
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.learning.checkpoints import read_checkpoint
from bidcd.learning.devices import Devices, training_devices
from bidcd.learning.loop import CHECKPOINT_FILE
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording
from bidcd.workflows.gan_data import has_truth, open_unaveraged, range_of_cells, read_pairs, read_views

MIN_CROP = 48  # below which a discriminator has no patch to score
STEPS, BATCH_SIZE, CROP, LEARNING_RATE = 2000, 6, (96, 96), 2e-3  # with pairs


@dataclass(frozen=True)
class GanOptions:
    preset: str = "compact"
    preservation: Preservation = Preservation()
    schedule: Schedule = Schedule()
    depth_range: tuple[float, float] | None = None  # the camera's nearest and farthest reading, in metres

    def __post_init__(self) -> None:
        if (crop := self.schedule.crop) and min(crop) < MIN_CROP:
            raise BidcdError(f"The crop's sides must be at least {MIN_CROP}, not {crop}.")
        if self.depth_range:
            CameraLimits().with_range(*self.depth_range)


def train_gan(
    real: Sequence[Path],
    synthetic: Sequence[Path],
    run: Path,
    options: GanOptions,
    say: Say = print,
    progress: Progress = silent,
) -> None:
    """Learn from pairs if any of `real` has truth, and otherwise with CUT. Repeating a call resumes its run."""
    refuse_to_overwrite(run)
    recordings = open_unaveraged(real)
    labelled = [recording for recording in recordings if has_truth(recording)]
    is_cut = options.preset == "paper" or not labelled or _holds_cut(run)
    if is_cut and not synthetic:
        raise BidcdError(
            "CUT needs --synthetic scenes. To learn from pairs instead, give --real the scenes that bidcd gt wrote, "
            "with the compact preset and a new output folder."
        )
    with training_devices() as devices:
        training = _Training(run, options, devices, say if devices.is_main else lambda _: None, progress)
        torch.manual_seed(options.schedule.seed)
        if is_cut:
            network = training.unpaired(recordings, open_unaveraged(synthetic))
        else:
            if left_out := len(recordings) - len(labelled):
                training.say(f"{left_out} of the real recordings have no truth, and are left out. See bidcd gt.")
            if synthetic:
                training.say("There are pairs to learn from, so the synthetic scenes are not needed.")
            network = training.paired(labelled)
    if devices.is_main:
        network.finish(run)


@dataclass(frozen=True)
class _Training:
    run: Path
    options: GanOptions
    devices: Devices
    say: Say
    progress: Progress

    def paired(self, recordings: Sequence[Recording]) -> AdaptationNetwork:
        pairs, schedule = read_pairs(recordings, self.progress), self.options.schedule
        self.say(f"Training on {self.devices.device}: {len(pairs)} pairs of truth and raw depth")
        limits = self._limits(recordings, [(pair.reading, pair.focal) for pair in pairs])
        network = AdaptationNetwork.new(inputs.ARCHITECTURE)
        network.notes.update(limits.as_notes())
        task = PairedTask(
            network,
            pairs,
            limits,
            self.devices,
            batch_size=schedule.batch_size or BATCH_SIZE,
            crop=schedule.crop or CROP,
            learning_rate=schedule.learning_rate or LEARNING_RATE,
        )
        task.recipe |= {"scenes": [(one.name, one.usable_ids) for one in recordings], **limits.as_notes()}
        replace(schedule, steps=schedule.steps or STEPS).fit(task, self.run, self.devices, self.say, self.progress)
        return network

    def unpaired(self, real: Sequence[Recording], synthetic: Sequence[Recording]) -> AdaptationNetwork:
        schedule = self.options.schedule
        chosen = {name: value for name in ("batch_size", "crop", "learning_rate") if (value := getattr(schedule, name))}
        preset = replace(PRESETS[self.options.preset], **chosen)
        exact = read_views(synthetic, lambda recording, ids: recording.read_exact(ids), "synthetic", self.progress)
        measured = read_views(real, Recording.read, "real", self.progress)
        self.say(f"Training CUT on {self.devices.device}: {len(exact)} synthetic and {len(measured)} real frames")
        self.say("It learns holes and noise. Gross errors are learned from pairs: see bidcd gt.")
        network = AdaptationNetwork.new(cut.ARCHITECTURE, width=preset.width, blocks=preset.blocks, lean=preset.lean)
        network.notes.update(self._limits(real, [(view.depth, view.focal) for view in measured]).as_notes())
        task = CutTask(network, exact, measured, self.devices, preset, self.options.preservation)
        for side, recordings in {"synthetic": synthetic, "real": real}.items():
            task.recipe[f"{side} frames"] = [(recording.name, len(recording)) for recording in recordings]
        schedule.fit(task, self.run, self.devices, self.say, self.progress)
        return network

    def _limits(self, recordings: Sequence[Recording], readings: Sequence[tuple[Depth, float]]) -> CameraLimits:
        limits = CameraLimits().with_bands_of(readings)
        if depth_range := self.options.depth_range or range_of_cells(recordings, [depth for depth, _ in readings]):
            self.say("The camera measures from {:.2f} to {:.2f} m.".format(*depth_range))
            return limits.with_range(*depth_range)
        self.say("The camera's near and far limits are not known, so the model has none. Give them with --range.")
        return limits


def _holds_cut(run: Path) -> bool:
    return (run / CHECKPOINT_FILE).exists() and "preset" in read_checkpoint(run / CHECKPOINT_FILE)["recipe"]
