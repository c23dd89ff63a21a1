"""The frames that the GAN learns from, and what their cells say of the camera."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from bidcd.adaptation.cut import inputs as cut
from bidcd.adaptation.pairs import Pair
from bidcd.capture.d415 import usable_range
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.progress import Progress
from bidcd.recordings import Recording, open_recording, recordings_in
from bidcd.sampling import sample_evenly
from bidcd.scenes.layout import Layer

MAX_FRAMES = 1000  # of each side, spread evenly. All are held in memory: for a D415, 1.6 MB each, or 4 MB as a pair
MOST_OUT_OF_RANGE = 0.02  # of the readings. With more, the cell's disparity shift was not the camera's

FramesOf = Callable[[Recording, Sequence[int]], Iterable[Frame]]


def open_unaveraged(paths: Sequence[Path]) -> list[Recording]:
    """Open recordings with single exposures, since averaging would take away the noise that is to be learnt."""
    return [open_recording(path, exposures="single") for path in recordings_in(paths)]


def has_truth(recording: Recording) -> bool:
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


def read_pairs(recordings: Sequence[Recording], progress: Progress) -> list[Pair]:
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


def read_views(recordings: Sequence[Recording], frames_of: FramesOf, side: str, progress: Progress) -> list[cut.View]:
    frames, count = _spread({recording: recording.ids for recording in recordings}, frames_of)
    views = [cut.View.of(frame) for _, frame in progress(frames, f"Reading {side}", count) if frame.depth.any()]
    if not views:
        raise BidcdError(f"None of the {count} {side} frames has any depth.")
    return views


def range_of_cells(recordings: Sequence[Recording], depths: Sequence[Depth]) -> tuple[float, float] | None:
    """Work out a D415's range from the cells' disparity shifts, unless the readings show another camera."""
    cells = [recording.cell for recording in recordings]
    ranges = [
        usable_range(cell.recording.width, one.disparity_shift) for cell in cells for one in cell.cameras.values()
    ]
    if not ranges:
        return None
    near, far = min(near for near, _ in ranges), max(far for _, far in ranges)
    outside = sum(np.count_nonzero((depth > 0) & ((depth < near) | (depth > far))) for depth in depths)
    is_plausible = outside <= MOST_OUT_OF_RANGE * sum(np.count_nonzero(depth) for depth in depths)
    return (near, far) if is_plausible else None
