"""Training the GAN, from a camera's recordings to a file that `bidcd adapt` uses."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch

from bidcd.adaptation import inputs
from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.cut.preservation import Preservation
from bidcd.adaptation.cut.presets import PRESETS
from bidcd.adaptation.cut.training import CutTask
from bidcd.adaptation.limits import CameraLimits
from bidcd.adaptation.networks import Network
from bidcd.adaptation.pairs import Pair
from bidcd.adaptation.training import PairedTask
from bidcd.capture.d415 import usable_range
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.learning.checkpoints import read_checkpoint
from bidcd.learning.devices import Devices, training_devices
from bidcd.learning.loop import CHECKPOINT_FILE
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recordings_in
from bidcd.sampling import sample_evenly
from bidcd.scenes.layout import Layer

MAX_FRAMES = 1000  # of each side, spread evenly. All are held in memory: for a D415, 1.6 MB each, or 4 MB as a pair
MIN_CROP = 48  # below which a discriminator has no patch to score
STEPS, BATCH_SIZE, CROP, LEARNING_RATE = 4000, 6, (96, 96), 2e-3  # with pairs
MOST_OUT_OF_RANGE = 0.02  # of the readings. With more, the cell's disparity shift was not the camera's

FramesOf = Callable[[Recording, Sequence[int]], Iterable[Frame]]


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
    recordings = _opened(real)
    labelled = [recording for recording in recordings if _has_truth(recording)]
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
            network = training.unpaired(recordings, _opened(synthetic))
        else:
            if unused := len(recordings) - len(labelled) + len(synthetic):
                training.say(f"Only real recordings that have truth are needed, so {unused} inputs are left out.")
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

    def paired(self, recordings: Sequence[Recording]) -> Network:
        pairs, schedule = _pairs(recordings, self.progress), self.options.schedule
        self.say(f"Training on {self.devices.device}: {len(pairs)} pairs of truth and raw depth")
        limits = self._limits(recordings, [(pair.reading, pair.focal) for pair in pairs])
        network = Network.new(inputs.ARCHITECTURE)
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

    def unpaired(self, real: Sequence[Recording], synthetic: Sequence[Recording]) -> Network:
        schedule = self.options.schedule
        chosen = {name: value for name in ("batch_size", "crop", "learning_rate") if (value := getattr(schedule, name))}
        preset = replace(PRESETS[self.options.preset], **chosen)
        exact = _views(synthetic, lambda recording, ids: recording.read_exact(ids), "synthetic", self.progress)
        measured = _views(real, Recording.read, "real", self.progress)
        self.say(f"Training CUT on {self.devices.device}: {len(exact)} synthetic and {len(measured)} real frames")
        self.say("It learns holes and noise. Gross errors are learned from pairs: see bidcd gt.")
        network = Network.new(cut.ARCHITECTURE, width=preset.width, blocks=preset.blocks, lean=preset.lean)
        network.notes.update(self._limits(real, [(view.depth, view.focal) for view in measured]).as_notes())
        task = CutTask(network, exact, measured, self.devices, preset, self.options.preservation)
        for side, recordings in {"synthetic": synthetic, "real": real}.items():
            task.recipe[f"{side} frames"] = [(recording.name, len(recording)) for recording in recordings]
        schedule.fit(task, self.run, self.devices, self.say, self.progress)
        return network

    def _limits(self, recordings: Sequence[Recording], readings: Sequence[tuple[Depth, float]]) -> CameraLimits:
        limits = CameraLimits().with_bands_of(readings)
        if depth_range := self.options.depth_range or _range_of_cells(recordings, readings):
            self.say("The camera measures from {:.2f} to {:.2f} m.".format(*depth_range))
            return limits.with_range(*depth_range)
        self.say("The camera's near and far limits are not known, so the model has none. Give them with --range.")
        return limits


def _range_of_cells(
    recordings: Sequence[Recording], readings: Sequence[tuple[Depth, float]]
) -> tuple[float, float] | None:
    """Work out a D415's range from the cells' disparity shifts, unless the readings show another camera."""
    cells = [recording.cell for recording in recordings]
    ranges = [
        usable_range(cell.recording.width, one.disparity_shift) for cell in cells for one in cell.cameras.values()
    ]
    if not ranges:
        return None
    near, far = min(near for near, _ in ranges), max(far for _, far in ranges)
    outside = sum(np.count_nonzero((depth > 0) & ((depth < near) | (depth > far))) for depth, _ in readings)
    is_plausible = outside <= MOST_OUT_OF_RANGE * sum(np.count_nonzero(depth) for depth, _ in readings)
    return (near, far) if is_plausible else None


def _holds_cut(run: Path) -> bool:
    return (run / CHECKPOINT_FILE).exists() and "preset" in read_checkpoint(run / CHECKPOINT_FILE)["recipe"]


def _opened(paths: Sequence[Path]) -> list[Recording]:
    """With single exposures, since averaging would take away the noise that is to be learnt."""
    return [open_recording(path, exposures="single") for path in recordings_in(paths)]


def _has_truth(recording: Recording) -> bool:
    return recording.layers is not None and any(map(recording.layers.has, (Layer.DEPTH_GT, Layer.DEPTH_TRUE)))


def _spread(ids: dict[Recording, list[int]], frames_of: FramesOf) -> tuple[Iterator[tuple[Recording, Frame]], int]:
    """Read up to `MAX_FRAMES` of these frames, shared among the cameras. Also gives their number."""
    cameras = {(recording, one): recording.cameras[one] for recording, own in ids.items() for one in own}
    chosen = sample_evenly(cameras, MAX_FRAMES)
    frames = (
        (recording, frame)
        for recording, own in groupby(chosen, key=itemgetter(0))
        for frame in frames_of(recording, [frame_id for _, frame_id in own])
    )
    return frames, len(chosen)


def _pairs(recordings: Sequence[Recording], progress: Progress) -> list[Pair]:
    frames, count = _spread({recording: recording.usable_ids for recording in recordings}, Recording.read)
    pairs = []
    for index, (recording, frame) in enumerate(progress(frames, "Reading pairs", count)):
        scene = recording.layers
        assert scene is not None
        truth = scene.read(scene.truth_layer(prefer_exact=False), frame.id)
        pair = Pair.of(frame, truth, scene.parts_mask(frame.id), variant=index)
        if pair.truth.any() and pair.reading.any():
            pairs.append(pair)
    if not pairs:
        raise BidcdError(
            f"None of the {count} usable frames has both depth and truth. "
            "A scene that failed its quality check is used only once it is accepted in bidcd review."
        )
    return pairs


def _views(recordings: Sequence[Recording], frames_of: FramesOf, side: str, progress: Progress) -> list[cut.View]:
    frames, count = _spread({recording: recording.ids for recording in recordings}, frames_of)
    views = [cut.View.of(frame) for _, frame in progress(frames, f"Reading {side}", count) if frame.depth.any()]
    if not views:
        raise BidcdError(f"None of the {count} {side} frames has any depth.")
    return views
