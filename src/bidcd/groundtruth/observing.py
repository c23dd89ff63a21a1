"""Reading the frames, and making each ready for fusion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import Observation, View, spread
from bidcd.groundtruth.workspace import project_workspace
from bidcd.parallel import parallel_map
from bidcd.progress import Progress

MAX_FRAMES = 2000
KEY_FRAMES = 32  # so many are kept at full size, for the stages that compare views pixel by pixel


class Frames(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Frame]: ...


def read_frames(frames: Frames, progress: Progress) -> tuple[list[View], list[Frame]]:
    """A view of every frame, and the key frames."""
    if not len(frames):
        raise BidcdError("It has no frames.")
    if len(frames) > MAX_FRAMES:
        raise BidcdError(f"It has {len(frames)} frames, and the limit for one scene is {MAX_FRAMES}.")
    key_places = set(spread(range(len(frames)), KEY_FRAMES))
    views, key_frames = [], []
    both = parallel_map(lambda frame: (View.of(frame), frame), frames)
    for place, (view, frame) in enumerate(progress(both, "Reading", len(frames))):
        views.append(view)
        if place in key_places:
            key_frames.append(frame)
    if len({view.id for view in views}) < len(views):
        raise BidcdError("Some frames share an id. Give each frame of a scene its own.")
    return views, key_frames


@dataclass(frozen=True, eq=False)
class Observer:
    views: Sequence[View]
    site: Site
    settings: GroundTruthSettings

    @cached_property
    def view_of(self) -> dict[int, View]:
        return {view.id: view for view in self.views}

    def observe(self, frame: Frame) -> Observation:
        view = self.view_of[frame.id]
        obstacles = view.enlarged(view.obstacles)
        depth = filtered_depth(view.corrected_depth(frame), view, self.site, self.settings)
        return Observation(view.intrinsics, view.pose, frame.rgb, depth, obstacles)

    def observe_thumbnail(self, view: View) -> Observation:
        small = view.small
        in_image = project_workspace(self.site.bounds, small.intrinsics, view.pose)
        allowed = in_image & ~view.obstacles & (small.depth < self.site.farthest_depth(view))
        return Observation(small.intrinsics, view.pose, small.rgb, small.depth * allowed, view.obstacles)


def filtered_depth(depth: Depth, view: View, site: Site, settings: GroundTruthSettings) -> Depth:
    """Algorithm 1, on what a view shows of the workspace."""
    allowed = site.in_image(view) & ~view.enlarged(view.obstacles) & (depth < np.float32(site.farthest_depth(view)))
    return clean_depth(depth, allowed, settings)
