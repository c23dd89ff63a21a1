"""Reading a bag as posed frames."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from bidcd.bags.cameras import RecordedCamera, find_cameras
from bidcd.bags.clocks import describe_offsets, suspected_offset
from bidcd.bags.pairing import pair_images
from bidcd.bags.rests import Track, ever_moves, find_rests, is_continuous
from bidcd.bags.rig import MOUNT_REMEDY, check_chain, default_base_frame, mount_frame, with_mounts
from bidcd.bags.selection import Pair, is_sweep, keyframes, stops_at
from bidcd.bags.storage import Storage
from bidcd.bags.survey import Survey
from bidcd.bags.views import Exposure, group_into_frames
from bidcd.config.cell import Mount
from bidcd.config.streams import Streams
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import to_colour_z
from bidcd.geometry.arrays import Depth, Transform
from bidcd.geometry.burst import average_depth, shows_change
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transform_tree import TransformError, TransformUnavailableError
from bidcd.messages import decoding
from bidcd.sampling import sample_evenly

MAX_BURST = 16  # more images of one stop add nothing but time

# What makes a frame: the averaged depth of a stop, a single image of it with all its noise, or every image.
Exposures: TypeAlias = Literal["averaged", "single", "every"]
ImageKey: TypeAlias = tuple[str, int]  # the topic, and the stamp as it was recorded


class Bag:
    """A bag's frames, with depth as the cameras gave it.

    Opening reads stamps, camera_info and tf. Iterating reads the images, a stop at a time.
    `streams` and `mounts` are a cell's. A bag that `is_trial` keeps its warnings until `warn` is called.
    """

    def __init__(
        self,
        path: Path | str,
        base_frame: str | None = None,
        survey: Survey | None = None,
        exposures: Exposures = "averaged",
        *,
        streams: Streams | None = None,
        mounts: Mapping[str, Mount] | None = None,
        has_poses: bool = True,
        is_trial: bool = False,
    ) -> None:
        self.path = Path(path)
        self._survey = survey or Survey(Storage(self.path))
        self.cell, self.cameras = self._survey.cell, find_cameras(self._survey, streams or Streams())
        self.optical_frames = {name: camera.colour.frame for name, camera in self.cameras.items()}
        self.tree = with_mounts(self._survey, self.optical_frames, mounts or {}, base_frame)
        self.base_frame = self._checked_base_frame(base_frame) if has_poses else None
        self.motion: Literal["shots", "rests", "sweep"] = "shots"
        self._warnings: list[str] = []
        # By frame: the exposures of its camera at its stop, and those of them that make its depth.
        self.stops = self._every_exposure() if exposures == "every" else self._choose_bursts()
        self.bursts = [stop[-1 if exposures == "single" else -MAX_BURST :] for stop in self.stops]
        if not is_trial:
            self.warn()

    def __len__(self) -> int:
        return len(self.bursts)

    def __iter__(self) -> Iterator[Frame]:
        return self.read(range(len(self)))

    def read(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read these frames, without decoding the others."""
        return self._read([(frame_id, self.bursts[frame_id]) for frame_id in ids])

    def warn(self) -> None:
        """Log what was left out."""
        for text in self._warnings:
            self._survey.storage.warn(text)

    def sample(self, camera: str, count: int) -> Iterator[Frame]:
        """Read up to `count` single exposures of a camera, from different stops if it moves."""
        stops = [stop for stop in self.stops if stop[0].camera == camera]
        exposures = [stop[-1] for stop in stops] if self.cameras_move else [one for stop in stops for one in stop]
        if self.cell:  # our recorder's first stops are as varied as any, and the rest need not be unpacked
            exposures = exposures[:count]
        chosen = sample_evenly(dict.fromkeys(exposures[:-1], camera), count - 1) + exposures[-1:]
        return self._read([(place, [exposure]) for place, exposure in enumerate(chosen)])

    def posed_frame(self, camera: str) -> str:
        """The tf frame whose pose the camera's frames are given."""
        return self._mounted_frames.get(camera, self.optical_frames[camera])

    def pose(self, camera: str, stamp_ns: int, base_frame: str | None = None) -> Transform:
        """Look up the pose of `posed_frame` in the base frame, or in another one."""
        return self.tree.lookup(str(base_frame or self.base_frame), self.posed_frame(camera), stamp_ns)

    @cached_property
    def cameras_move(self) -> bool:
        """Whether tf has any camera move in the base frame."""
        return any(map(self._tracks, self.cameras))

    @property
    def other_moving_frames(self) -> list[str]:
        """The tf frames that move, but carry no camera. The scene may stand on one."""
        carriers = {frame for camera in self.cameras for frame in self.tree.ancestry(self.posed_frame(camera))}
        return [frame for frame in self.tree.moving_frames if frame not in carriers]

    @property
    def suspected_clock_offsets(self) -> dict[str, float]:
        """By camera, the seconds to add to stamps that seem to be by another clock than tf's."""
        if self.cell or self.base_frame is None:  # our recorder stores each pose with its image
            return {}
        offsets = {
            name: suspected_offset(self.cameras[name], self._survey, self.posed_frame(name)) for name in self.cameras
        }
        return {name: offset for name, offset in offsets.items() if offset is not None}

    @cached_property
    def _mounted_frames(self) -> dict[str, str]:
        return {camera: mount_frame(camera) for camera in self.cameras if mount_frame(camera) in self.tree.frames}

    def _read(self, bursts: Sequence[tuple[int, list[Exposure]]]) -> Iterator[Frame]:
        needs = deque((frame_id, burst[0], self._images_of(burst)) for frame_id, burst in bursts)
        wanted = {key for _, _, keys in needs for key in keys}
        image_topics = {topic for topic, _ in wanted}
        images: dict[ImageKey, Any] = {}
        for message in self._survey.storage.messages():
            if not needs:
                return
            if message.topic not in image_topics:
                continue
            image = message.decoded()
            if (key := (message.topic, decoding.stamp_ns(image))) in wanted:
                wanted.remove(key)
                images[key] = image
            while needs and all(key in images for key in needs[0][2]):
                frame_id, first, keys = needs.popleft()
                yield self._frame(frame_id, first, [images.pop(key) for key in keys])
        if needs:
            raise BidcdError(f"{self.path} changed while it was read: {len(needs)} frames are gone.")

    def _checked_base_frame(self, given: str | None) -> str | None:
        if not (self.tree.frames or self._survey.tf_faults):
            return given
        frames = [self.posed_frame(camera) for camera in self.cameras]
        for frame in frames:
            check_chain(self._survey, self.tree, frame)
        if len(set((self.optical_frames | self._mounted_frames).values())) < len(self.cameras):
            found = ", ".join(f"{camera}: {frame}" for camera, frame in self.optical_frames.items())
            raise TransformError(f"In {self.path}, cameras share a tf frame ({found}). Give each its own camera_name.")
        return given or (self.cell and self.cell.base_frame) or default_base_frame(self._survey, self.tree, frames)

    def _every_exposure(self) -> list[list[Exposure]]:
        exposures = [self._exposure(camera, pair) for camera in self.cameras for pair in self._pairs(camera)]
        return [[exposure] for exposure in sorted(exposures, key=lambda one: (one.depth_ns, one.camera))]

    def _choose_bursts(self) -> list[list[Exposure]]:
        pairs = {camera: self._pairs(camera) for camera in self.cameras}
        tracks_of = {camera: self._tracks(camera) for camera in self.cameras}
        tracks = [track for own in tracks_of.values() for track in own]
        timelines = [[stamp for stamp, _ in track] for track in tracks]
        timelines += [[stamp for stamp, _ in own] for own in pairs.values()]
        # A bag with a cell is our recorder's, which stores only what it took at rest.
        if self.cell or not tracks or not any(map(is_continuous, timelines)):
            return group_into_frames(self._exposure(name, pair) for name, own in pairs.items() for pair in own)
        rests = find_rests(tracks)
        self.motion, stops = "rests", stops_at(rests, pairs)
        if not stops or is_sweep(rests, tracks):
            leader = next(camera for camera, own in tracks_of.items() if own)
            self.motion, stops = "sweep", keyframes(pairs, leader, lambda stamp: self.pose(leader, stamp))
            self._warnings.append(
                f"{self.path}: the arm makes no stops, so {len(stops)} keyframes were taken on the move."
            )
        return [[self._exposure(name, pair) for pair in stop[name]] for stop in stops for name in sorted(stop)]

    def _tracks(self, camera: str) -> list[Track]:
        links = self.tree.moving_links(self.base_frame, self.posed_frame(camera)) if self.base_frame else []
        return [link for link in links if ever_moves(link)]

    def _pairs(self, name: str) -> list[Pair]:
        """Those that have a pose, if the bag has poses at all."""
        pairs = pair_images(name, self.cameras[name], self._survey.storage)
        if self.base_frame is None:
            return pairs
        try:
            start_ns, end_ns = self.tree.span(self.base_frame, self.posed_frame(name))
        except TransformError as error:
            raise TransformError(f"{error} Check base_frame, or for {name}, {MOUNT_REMEDY}.") from None
        posed = [pair for pair in pairs if start_ns <= pair[1] <= end_ns]
        try:
            self.pose(name, pairs[0][1]), self.pose(name, pairs[-1][1])
        except TransformUnavailableError as error:
            if not posed:
                offsets = self.suspected_clock_offsets
                cause = describe_offsets(offsets) if offsets else f"{error} Do the clocks agree?"
                raise TransformUnavailableError(f"No image of {name} has a pose. {cause}") from None
            self._warnings.append(f"{name}: left out {len(pairs) - len(posed)} frames that have no pose. {error}")
        return posed

    def _exposure(self, camera: str, pair: Pair) -> Exposure:
        return Exposure(camera, *pair, self.pose(camera, pair[1]) if self.base_frame else None)

    def _images_of(self, burst: list[Exposure]) -> list[ImageKey]:
        """The colour and the depth image of each exposure, in turn."""
        camera = self.cameras[burst[0].camera]
        return [
            (stream.topic, stamp_ns - camera.clock_offset_ns)
            for one in burst
            for stream, stamp_ns in ((camera.colour, one.colour_ns), (camera.depth, one.depth_ns))
        ]

    def _frame(self, frame_id: int, first: Exposure, images: list[Any]) -> Frame:
        """Make a frame of the first colour image, and the depth of those exposures that show the same scene."""
        camera, (colour, *later_colours) = self.cameras[first.camera], images[::2]
        rgb = decoding.decode_colour(colour)
        depth, *later = (decoding.decode_depth(image, camera.stated_unit_mm) for image in images[1::2])
        if not self.cell:  # our recorder takes its bursts of a still scene
            exposures = zip(map(decoding.decode_colour, later_colours), later, strict=True)
            later = [exposure[1] for exposure in exposures if not shows_change((rgb, depth), exposure)]
        lens = camera.colour_lens
        rgb, depth = lens.undistorted(rgb, cv2.INTER_LINEAR), _aligned(average_depth([depth, *later]), camera)
        return Frame(frame_id, rgb, depth, lens.intrinsics, first.base_from_camera, first.camera, first.depth_ns)


def _aligned(depth: Depth, camera: RecordedCamera) -> Depth:
    depth = camera.depth_lens.undistorted(depth, cv2.INTER_NEAREST)
    source, target = camera.depth_lens.intrinsics, camera.colour_lens.intrinsics
    if camera.colour_from_depth is not None:
        if not camera.is_aligned:
            return align_depth(depth, source, target, camera.colour_from_depth)
        if camera.keeps_depth_imager_z:
            depth = to_colour_z(depth, source, camera.colour_from_depth)
    return depth if source == target else align_depth(depth, source, target, np.eye(4))
