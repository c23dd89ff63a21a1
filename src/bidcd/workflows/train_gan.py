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
from bidcd.learning.runs import PrintLine, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording
from bidcd.workflows.gan_data import open_unaveraged, range_of_cells, read_pairs, read_views
from bidcd.workflows.training_data import has_truth

MIN_CROP = 48  # pixels. A smaller crop gives the discriminator no patch to score

# The defaults for learning from pairs. Those of CUT are in its presets.
PAIRED_STEPS = 2000
PAIRED_BATCH_SIZE = 6
PAIRED_CROP = 96, 96
PAIRED_LEARNING_RATE = 2e-3


@dataclass(frozen=True)
class GanOptions:
    """The options of `bidcd train gan`."""

    preset: str = "compact"
    preservation: Preservation = Preservation()
    schedule: Schedule = Schedule()
    depth_range: tuple[float, float] | None = None  # the camera's nearest and farthest reading, in metres

    def __post_init__(self) -> None:
        crop = self.schedule.crop
        if crop and min(crop) < MIN_CROP:
            raise BidcdError(f"The crop's sides must be at least {MIN_CROP}, not {crop}.")
        if self.depth_range:
            CameraLimits().with_range(*self.depth_range)  # refuses a bad range before any frame is read


def train_gan(
    real: Sequence[Path],
    synthetic: Sequence[Path],
    run: Path,
    options: GanOptions,
    print_line: PrintLine = print,
    progress: Progress = silent,
) -> None:
    """Train a GAN into the folder `run`. Repeating a call resumes its run.

    It learns from pairs of truth and raw depth if any of `real` has truth, and otherwise with CUT.
    """
    refuse_to_overwrite(run)
    recordings = open_unaveraged(real)
    labelled = [recording for recording in recordings if has_truth(recording.layers)]
    is_cut = options.preset == "paper" or not labelled or _is_cut_run(run)
    if is_cut and not synthetic:
        raise BidcdError(
            "CUT needs --synthetic scenes. To learn from pairs instead, give --real the scenes that bidcd gt wrote, "
            "with the compact preset and a new output folder."
        )
    with training_devices() as devices:
        if not devices.is_main:
            print_line = _print_nothing
        trainer = _GanTrainer(run, options, devices, print_line, progress)
        torch.manual_seed(options.schedule.seed)
        if is_cut:
            network = trainer.train_cut(recordings, open_unaveraged(synthetic))
        else:
            unlabelled_count = len(recordings) - len(labelled)
            if unlabelled_count:
                print_line(f"{unlabelled_count} of the real recordings have no truth, and are left out. See bidcd gt.")
            if synthetic:
                print_line("There are pairs to learn from, so the synthetic scenes are not needed.")
            network = trainer.train_on_pairs(labelled)
    if devices.is_main:
        network.finish(run)


@dataclass(frozen=True)
class _GanTrainer:
    """The two ways to train a GAN, and what they share."""

    run: Path
    options: GanOptions
    devices: Devices
    print_line: PrintLine
    progress: Progress

    def train_on_pairs(self, recordings: Sequence[Recording]) -> AdaptationNetwork:
        pairs = read_pairs(recordings, self.progress)
        self.print_line(f"Training on {self.devices.device}: {len(pairs)} pairs of truth and raw depth")
        limits = self._camera_limits(recordings, [(pair.reading, pair.focal) for pair in pairs])
        network = AdaptationNetwork.new(inputs.ARCHITECTURE)
        network.notes.update(limits.as_notes())

        schedule = self.options.schedule
        task = PairedTask(
            network,
            pairs,
            limits,
            self.devices,
            batch_size=schedule.batch_size or PAIRED_BATCH_SIZE,
            crop=schedule.crop or PAIRED_CROP,
            learning_rate=schedule.learning_rate or PAIRED_LEARNING_RATE,
        )
        task.recipe["scenes"] = [(recording.name, recording.usable_ids) for recording in recordings]
        task.recipe |= limits.as_notes()
        schedule = replace(schedule, steps=schedule.steps or PAIRED_STEPS)
        schedule.fit(task, self.run, self.devices, self.print_line, self.progress)
        return network

    def train_cut(self, real: Sequence[Recording], synthetic: Sequence[Recording]) -> AdaptationNetwork:
        exact = read_views(synthetic, lambda recording, ids: recording.read_exact(ids), "synthetic", self.progress)
        measured = read_views(real, Recording.read, "real", self.progress)
        self.print_line(
            f"Training CUT on {self.devices.device}: {len(exact)} synthetic and {len(measured)} real frames"
        )
        self.print_line("It learns holes and noise. Gross errors are learned from pairs: see bidcd gt.")
        limits = self._camera_limits(real, [(view.depth, view.focal) for view in measured])

        schedule = self.options.schedule
        preset = PRESETS[self.options.preset]
        preset = replace(
            preset,
            batch_size=schedule.batch_size or preset.batch_size,
            crop=schedule.crop or preset.crop,
            learning_rate=schedule.learning_rate or preset.learning_rate,
        )
        network = AdaptationNetwork.new(cut.ARCHITECTURE, width=preset.width, blocks=preset.blocks, lean=preset.lean)
        network.notes.update(limits.as_notes())

        task = CutTask(network, exact, measured, self.devices, preset, self.options.preservation)
        task.recipe["synthetic frames"] = [(recording.name, len(recording)) for recording in synthetic]
        task.recipe["real frames"] = [(recording.name, len(recording)) for recording in real]
        schedule.fit(task, self.run, self.devices, self.print_line, self.progress)
        return network

    def _camera_limits(self, recordings: Sequence[Recording], readings: Sequence[tuple[Depth, float]]) -> CameraLimits:
        """Find the camera's blind bands and its range. Each reading is a depth image and its focal length in pixels."""
        limits = CameraLimits().with_bands_of(readings)
        depth_range = self.options.depth_range or range_of_cells(recordings, [depth for depth, _ in readings])
        if depth_range:
            near, far = depth_range
            self.print_line(f"The camera measures from {near:.2f} to {far:.2f} m.")
            return limits.with_range(near, far)
        self.print_line(
            "The camera's near and far limits are not known, so the model has none. Give them with --range."
        )
        return limits


def _is_cut_run(run: Path) -> bool:
    """Tell whether a folder holds a run of CUT, which must resume as one even if its recordings have truth."""
    checkpoint = run / CHECKPOINT_FILE
    return checkpoint.exists() and "preset" in read_checkpoint(checkpoint)["recipe"]


def _print_nothing(line: str) -> None:
    """Stand in for `print` in all processes but the main one."""
