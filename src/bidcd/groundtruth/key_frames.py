"""Reading a recording once, and keeping little enough of it that a long one fits in memory."""

from collections.abc import Iterator
from typing import Protocol

from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.views import View, random_subset
from bidcd.parallel import parallel_map
from bidcd.progress import Progress

MAX_FRAMES = 2000
KEY_FRAMES = 32  # so many are kept at full size, for the stages that compare views pixel by pixel


class Frames(Protocol):
    """Frames that can be counted, and gone through more than once."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Frame]: ...


def read_frames(frames: Frames, progress: Progress) -> tuple[list[View], list[Frame]]:
    """Return a view of every frame, and the key frames."""
    if not len(frames):
        raise BidcdError("It has no frames.")
    if len(frames) > MAX_FRAMES:
        raise BidcdError(f"It has {len(frames)} frames, and the limit for one scene is {MAX_FRAMES}.")
    key_indices = set(random_subset(range(len(frames)), KEY_FRAMES))
    views, key_frames = [], []
    views_with_frames = parallel_map(lambda frame: (View.of(frame), frame), frames)
    for index, (view, frame) in enumerate(progress(views_with_frames, "Reading", len(frames))):
        views.append(view)
        if index in key_indices:
            key_frames.append(frame)
    if len({view.id for view in views}) < len(views):
        raise BidcdError("Some frames share an id. Give each frame of a scene its own.")
    return views, key_frames
