"""Training the GAN, from bags and synthetic scenes to a file that `bidcd adapt` uses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import torch

from bidcd.adaptation.inputs import View
from bidcd.adaptation.networks import Network
from bidcd.adaptation.preservation import Preservation
from bidcd.adaptation.presets import PRESETS
from bidcd.adaptation.training import GanTask
from bidcd.bags.bag import Bag
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.learning.devices import training_devices
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recordings_in
from bidcd.workflows.adapt import synthetic_frames

MAX_FRAMES = 1000  # of each side, spread evenly. All are held in memory, at 1.6 MB each for a D415
MIN_CROP = 48  # below which the discriminator has no patch to score

FramesOf = Callable[[Recording, slice], Iterable[Frame]]


@dataclass(frozen=True)
class GanOptions:
    preset: str = "compact"
    preservation: Preservation = Preservation()
    schedule: Schedule = Schedule()

    def __post_init__(self) -> None:
        if (crop := self.schedule.crop) and min(crop) < MIN_CROP:
            raise BidcdError(f"The crop's sides must be at least {MIN_CROP}, not {crop}.")


def train_gan(
    real: Sequence[Path],
    synthetic: Sequence[Path],
    run: Path,
    options: GanOptions,
    say: Say = print,
    progress: Progress = silent,
) -> None:
    """Repeating a call resumes its run."""
    refuse_to_overwrite(run)
    schedule = options.schedule
    chosen = {name: value for name in ("batch_size", "crop", "learning_rate") if (value := getattr(schedule, name))}
    preset = replace(PRESETS[options.preset], **chosen)
    sides = {"synthetic": _opened(synthetic), "real": _opened(real)}
    synthetic_views = _views(sides["synthetic"], synthetic_frames, "synthetic", progress)
    real_views = _views(sides["real"], _single_exposures, "real", progress)
    with training_devices() as devices:
        torch.manual_seed(schedule.seed)
        network = Network.new(width=preset.width, blocks=preset.blocks, lean=preset.lean)
        task = GanTask(network, synthetic_views, real_views, devices, preset, options.preservation)
        for side, recordings in sides.items():
            task.recipe[f"{side} frames"] = [(recording.name, len(recording.frames)) for recording in recordings]
        if devices.is_main:
            say(f"Training on {devices.device}: {len(synthetic_views)} synthetic and {len(real_views)} real frames")
        schedule.fit(task, run, devices, say, progress)
    if devices.is_main:
        network.finish(run)


def _opened(inputs: Sequence[Path]) -> list[Recording]:
    return [open_recording(path) for path in recordings_in(inputs)]


def _single_exposures(recording: Recording, which: slice) -> Iterable[Frame]:
    if isinstance(recording.frames, Bag):
        recording.frames.stop_averaging()
    return recording.frames.some(which)


def _views(recordings: Sequence[Recording], frames_of: FramesOf, side: str, progress: Progress) -> list[View]:
    *starts, total = accumulate((len(recording.frames) for recording in recordings), initial=0)
    step = -(-total // MAX_FRAMES) | 1  # odd, so that two cameras both show
    frames = (
        frame
        for recording, start in zip(recordings, starts, strict=True)
        for frame in frames_of(recording, slice(-start % step, None, step))
    )
    views = [View.of(frame) for frame in progress(frames, f"Reading {side}", -(-total // step)) if frame.depth.any()]
    if not views:
        raise BidcdError(f"None of the {total} {side} frames has any depth.")
    return views
