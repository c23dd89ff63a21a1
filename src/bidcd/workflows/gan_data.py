"""The frames that the GAN learns from, and what their cells say of the camera."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.pairs import PairedFrame
from bidcd.capture.d415 import usable_range
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.progress import Progress
from bidcd.recordings import Recording, open_recording, recordings_in
from bidcd.sampling import sample_evenly
from bidcd.workflows.training_data import ACCEPTING_ADVICE

# Real and synthetic frames each have this limit, as all are held in memory: a D415's take 1.6 MB, or 4 MB as a pair.
MAX_FRAMES = 1000
MAX_SHARE_OUT_OF_RANGE = 0.02  # of the readings. With more, the cell's disparity shift was not the camera's

FrameReader = Callable[[Recording, Sequence[int]], Iterable[Frame]]


def open_unaveraged(paths: Sequence[Path]) -> list[Recording]:
    """Open recordings with single exposures, since averaging would take away the noise that is to be learned."""
    return [open_recording(path, exposures="single") for path in recordings_in(paths)]


def read_pairs(recordings: Sequence[Recording], progress: Progress) -> list[PairedFrame]:
    """Read up to `MAX_FRAMES` usable frames, each as a pair of its truth and its raw depth."""
    usable_ids = {recording: recording.usable_ids for recording in recordings}
    frames, count = _sample_frames(usable_ids, Recording.read)
    pairs = []
    for index, (recording, frame) in enumerate(progress(frames, "Reading pairs", count)):
        scene = recording.layers
        assert scene is not None
        truth = scene.read(scene.truth_layer(prefer_exact=False), frame.id)
        pair = PairedFrame.of(frame, truth, scene.parts_mask(frame.id), variant=index)
        if pair.truth.any() and pair.reading.any():
            pairs.append(pair)
    if not pairs:
        raise BidcdError(f"None of the {count} usable frames has both depth and truth. {ACCEPTING_ADVICE}")
    return pairs


def read_views(
    recordings: Sequence[Recording], read: FrameReader, domain: str, progress: Progress
) -> list[cut.CutFrame]:
    """Read up to `MAX_FRAMES` frames for CUT. `domain` is "real" or "synthetic", and names them in messages."""
    all_ids = {recording: recording.ids for recording in recordings}
    frames, count = _sample_frames(all_ids, read)
    views = [cut.CutFrame.of(frame) for _, frame in progress(frames, f"Reading {domain}", count) if frame.depth.any()]
    if not views:
        raise BidcdError(f"None of the {count} {domain} frames has any depth.")
    return views


def _sample_frames(ids: dict[Recording, list[int]], read: FrameReader) -> tuple[Iterator[tuple[Recording, Frame]], int]:
    """Choose up to `MAX_FRAMES` of these frames, shared among the cameras. Give them lazily, and their number."""
    camera_of_frame = {}
    for recording, frame_ids in ids.items():
        for frame_id in frame_ids:
            camera_of_frame[recording, frame_id] = recording.cameras[frame_id]
    chosen = sample_evenly(camera_of_frame, MAX_FRAMES)

    def read_chosen() -> Iterator[tuple[Recording, Frame]]:
        for recording, group in groupby(chosen, key=itemgetter(0)):
            for frame in read(recording, [frame_id for _, frame_id in group]):
                yield recording, frame

    return read_chosen(), len(chosen)


def range_of_cells(recordings: Sequence[Recording], depths: Sequence[Depth]) -> tuple[float, float] | None:
    """Work out a D415's near and far limits, in metres, from the disparity shifts in the recordings' cells.

    The result is None if the cells have no cameras, or if too many of `depths` lie beyond those limits.
    """
    ranges = []
    for recording in recordings:
        cell = recording.cell
        ranges += [usable_range(cell.recording.width, camera.disparity_shift) for camera in cell.cameras.values()]
    if not ranges:
        return None
    nearest = min(near for near, _ in ranges)
    farthest = max(far for _, far in ranges)

    reading_count = out_of_range_count = 0
    for depth in depths:
        readings = depth[depth > 0]
        reading_count += readings.size
        out_of_range_count += int(np.count_nonzero((readings < nearest) | (readings > farthest)))
    is_plausible = out_of_range_count <= MAX_SHARE_OUT_OF_RANGE * reading_count
    return (nearest, farthest) if is_plausible else None
