"""Checking a bag's tf against its images: whether the camera moves, by which clock, and relative to what."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from bidcd.bags.bag import Bag, Exposures
from bidcd.bags.cameras import find_cameras
from bidcd.bags.clocks import describe_offsets
from bidcd.bags.index import BagIndex
from bidcd.config.cell import Cell
from bidcd.config.streams import Streams
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transform_tree import TransformError, TransformUnavailableError
from bidcd.recordings.agreement import SAMPLED_VIEWS, SampledViews
from bidcd.recordings.calibration import require_listed
from bidcd.recordings.units import check_depth_unit

MIN_AGREEMENT_GAIN = 0.1  # for another clock or base frame to be believed
MIN_TURNTABLE_AGREEMENT = 0.3  # for a tf frame to be what the scene stands on
CAMERA_MOVED_SHARE = 0.5  # if more of the view changes, it is the camera that moved
MIN_TOUR_STOPS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckedBag:
    bag: Bag
    why_not_fusable: str | None  # as a `Recording` has it


def open_bag(
    bag_index: BagIndex, cell: Cell | None = None, *, exposures: Exposures = "averaged", needs_poses: bool = True
) -> CheckedBag:
    """Choose a bag's frames and their poses, and refuse a clock or a depth unit that its images contradict.

    The arguments are those of `open_recording`.
    """
    cell = cell or Cell()
    hypothesis = _Hypothesis(bag_index, cell, cell.base_frame, cell.streams, exposures)
    cameras = find_cameras(bag_index, cell.streams)
    cell.check_stream_names(cameras, bag_index.path)
    require_listed(cell, cameras, bag_index.path)  # or else a misnamed camera would be said to lack its mount
    try:
        _check_clocks(hypothesis)
        hypothesis, fault = _with_sound_poses(hypothesis, needs_poses)
    except TransformError as error:
        if needs_poses:
            raise
        log.warning("%s Its frames are read without poses.", error)
        hypothesis, fault = hypothesis.without_poses(), str(error)

    for name, views in hypothesis.views.items():
        camera = hypothesis.bag.cameras[name]
        check_depth_unit(views, camera.depth_unit_mm, bag_index.path, is_assumed=camera.stated_unit_mm is None)

    has_no_use_for_stops = not needs_poses and exposures == "averaged" and not hypothesis.is_tour
    if fault or has_no_use_for_stops:
        hypothesis = replace(hypothesis, exposures="every")
    hypothesis.bag.warn()
    return CheckedBag(hypothesis.bag, fault)


@dataclass(frozen=True, eq=False)
class _Hypothesis:
    """One way to read a bag, which its images may bear out or not."""

    bag_index: BagIndex
    cell: Cell
    base_frame: str | None
    streams: Streams
    exposures: Exposures
    has_poses: bool = True

    def without_poses(self) -> Self:
        return replace(self, has_poses=False)

    @cached_property
    def bag(self) -> Bag:
        mounts = {name: camera.mount for name, camera in self.cell.cameras.items()}
        return Bag(
            self.bag_index.path,
            self.base_frame,
            self.bag_index,
            self.exposures,
            streams=self.streams,
            mounts=mounts,
            has_poses=self.has_poses,
            defers_warnings=True,
        )

    @cached_property
    def views(self) -> dict[str, SampledViews]:
        """A sample of the views of each camera that has any."""
        cameras = sorted({burst[0].camera for burst in self.bag.bursts})
        return {camera: SampledViews(self.bag.sample(camera, SAMPLED_VIEWS)) for camera in cameras}

    @property
    def is_tour(self) -> bool:
        """Whether the cameras go from stop to stop, as against watching or sweeping over a scene."""
        bag = self.bag
        has_stops = bag.cameras_move and bag.motion != "sweep" and len(bag) >= MIN_TOUR_STOPS * len(bag.cameras)
        return bag.cell is not None or has_stops

    def agreement(self, camera: str, base_frame: str) -> float:
        """Measure how well a camera's views fit together if the scene stands still in that tf frame."""
        if (views := self.views.get(camera)) is None:
            return 0.0
        return views.best_agreement([self._pose(frame, base_frame) for frame in views.frames])

    def best_agreement(self, camera: str) -> float:
        """Measure the agreement in whichever tf frame suits the views best."""
        candidates = [str(self.bag.base_frame), *self.bag.other_moving_frames]
        return max(self.agreement(camera, frame) for frame in candidates)

    def _pose(self, frame: Frame, base_frame: str) -> Transform | None:
        try:
            return self.bag.pose(frame.camera, frame.stamp_ns or 0, base_frame)
        except TransformError:
            return None


def _check_clocks(hypothesis: _Hypothesis) -> None:
    """Raise if a camera's images fit tf better with other stamps. Late arrival alone proves nothing."""
    offsets = hypothesis.bag.suspected_clock_offsets
    if not offsets:
        return
    shifted = replace(hypothesis, streams=hypothesis.streams.with_clock_offsets(offsets))
    try:
        gains = {camera: shifted.best_agreement(camera) - hypothesis.best_agreement(camera) for camera in offsets}
    except TransformUnavailableError:
        return
    if wrong := {camera: offset for camera, offset in offsets.items() if gains[camera] > MIN_AGREEMENT_GAIN}:
        raise TransformError(
            f"In {hypothesis.bag_index.path}, the images do not fit their poses. {describe_offsets(wrong)}"
        )


def _with_sound_poses(hypothesis: _Hypothesis, needs_poses: bool) -> tuple[_Hypothesis, str | None]:
    """Return the hypothesis whose poses the images bear out, and why it cannot be fused, if that is so."""
    bag, path = hypothesis.bag, hypothesis.bag_index.path
    if bag.base_frame is None:
        return hypothesis, f"The camera poses are missing: {path} has no tf. Record /tf and /tf_static too."
    if bag.cell:  # our recorder has checked tf
        return hypothesis, None

    if not any(views.scene_changes for views in hypothesis.views.values()):
        return hypothesis, None
    whole_view_changes = any(views.changed_share > CAMERA_MOVED_SHARE for views in hypothesis.views.values())

    if (needs_poses or whole_view_changes) and (turntable := _find_turntable(hypothesis)):
        if hypothesis.base_frame is None:
            log.warning("In %s, the scene moves with the tf frame '%s', so that is the base frame.", path, turntable)
            return replace(hypothesis, base_frame=turntable), None
        return hypothesis, (
            f"In {path}, the scene moves with the tf frame '{turntable}', but the cell's base_frame is "
            f"'{hypothesis.base_frame}'. Set `base_frame: {turntable}`, and give any workspace in that frame."
        )
    if bag.cameras_move:
        return hypothesis, None
    if whole_view_changes:
        return hypothesis.without_poses(), (
            f"The camera poses are missing: in {path} the whole view changes, but by tf no camera moves in "
            f"'{bag.base_frame}'. Record /tf of whatever moves the camera or the scene."
        )
    return hypothesis, (
        f"In {path} the scene changes, and by tf no camera moves in '{bag.base_frame}'. Ground truth needs views of "
        "one still scene. If the camera or a turntable moves, its poses are missing: record its /tf."
    )


def _find_turntable(hypothesis: _Hypothesis) -> str | None:
    """Find a moving tf frame in which the views fit together better than in the base frame."""
    bag = hypothesis.bag
    if not bag.other_moving_frames:
        return None

    def agreement(frame: str) -> float:
        return max(hypothesis.agreement(camera, frame) for camera in bag.cameras)

    agreements = {frame: agreement(frame) for frame in bag.other_moving_frames}
    best = max(agreements, key=agreements.__getitem__)
    # Against poor poses, even a finger that rides along with the camera could win.
    with_camera = max(hypothesis.agreement(camera, bag.posed_frame(camera)) for camera in bag.cameras)
    rival = max(agreement(str(bag.base_frame)), with_camera)
    needed = max(rival + MIN_AGREEMENT_GAIN, MIN_TURNTABLE_AGREEMENT)
    return best if agreements[best] > needed else None
