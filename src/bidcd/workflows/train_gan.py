"""Training the GAN, from bags and synthetic scenes to a file that `bidcd adapt` uses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import torch

from bidcd.adaptation.inputs import View
from bidcd.adaptation.networks import Network
from bidcd.adaptation.preservation import Preservation
from bidcd.adaptation.presets import PRESETS
from bidcd.adaptation.training import GanTask
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.learning.devices import training_devices
from bidcd.learning.runs import Say, Schedule, refuse_to_overwrite
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recordings_in
from bidcd.sampling import sample_evenly

MAX_FRAMES = 1000  # of each side, spread evenly. All are held in memory, at 1.6 MB each for a D415
MIN_CROP = 48  # below which the discriminator has no patch to score

FramesOf = Callable[[Recording, Sequence[int]], Iterable[Frame]]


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
    synthetic_views = _views(
        sides["synthetic"], lambda recording, ids: recording.read_exact(ids), "synthetic", progress
    )
    real_views = _views(sides["real"], Recording.read, "real", progress)
    with training_devices() as devices:
        torch.manual_seed(schedule.seed)
        network = Network.new(width=preset.width, blocks=preset.blocks, lean=preset.lean)
        task = GanTask(network, synthetic_views, real_views, devices, preset, options.preservation)
        for side, recordings in sides.items():
            task.recipe[f"{side} frames"] = [(recording.name, len(recording)) for recording in recordings]
        if devices.is_main:
            say(f"Training on {devices.device}: {len(synthetic_views)} synthetic and {len(real_views)} real frames")
        schedule.fit(task, run, devices, say, progress)
    if devices.is_main:
        network.finish(run)


def _opened(inputs: Sequence[Path]) -> list[Recording]:
    """With single exposures, since averaging would take away the noise that is to be learnt."""
    return [open_recording(path, exposures="single") for path in recordings_in(inputs)]


def _views(recordings: Sequence[Recording], frames_of: FramesOf, side: str, progress: Progress) -> list[View]:
    cameras = {
        (recording, frame_id): camera for recording in recordings for frame_id, camera in recording.cameras.items()
    }
    chosen = sample_evenly(cameras, MAX_FRAMES)
    frames = (
        frame
        for recording, own in groupby(chosen, key=itemgetter(0))
        for frame in frames_of(recording, [frame_id for _, frame_id in own])
    )
    views = [View.of(frame) for frame in progress(frames, f"Reading {side}", len(chosen)) if frame.depth.any()]
    if not views:
        raise BidcdError(f"None of the {len(cameras)} {side} frames has any depth.")
    return views
