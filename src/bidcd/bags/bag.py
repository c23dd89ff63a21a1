"""Reading a bag as posed frames."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np

from bidcd.bags.cameras import find_cameras
from bidcd.bags.rests import find_rests, is_continuous
from bidcd.bags.selection import Pair, is_sweep, keyframes, stops_at
from bidcd.bags.storage import Storage
from bidcd.bags.survey import Survey
from bidcd.bags.views import Exposure, group_into_frames
from bidcd.bags.writer import FORMAT_VERSION, VERSION_KEY
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import depth_imager_pose, to_colour_z
from bidcd.geometry.arrays import Depth, Transform
from bidcd.geometry.burst import average_depth
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transform_tree import TransformUnavailableError
from bidcd.messages import decoding
from bidcd.messages.matching import match_stamps

MAX_BURST = 16  # more images of one stop add nothing but time
MAX_PAIR_GAP_NS = 100_000_000  # over half a period at a RealSense's slowest rate

# What makes a frame: the averaged depth of a stop, a single image of it with all its noise, or every image.
Exposures: TypeAlias = Literal["averaged", "single", "every"]

log = logging.getLogger(__name__)


class Bag:
    """A bag's frames, with depth as the cameras gave it.

    Opening reads stamps, camera_info and tf. Iterating reads the images, a stop at a time.
    """

    def __init__(
        self,
        path: Path | str,
        base_frame: str | None = None,
        survey: Survey | None = None,
        exposures: Exposures = "averaged",
    ) -> None:
        self.path = Path(path)
        self._survey = survey or Survey(Storage(self.path))
        version = (self._survey.storage.metadata.get("custom_data") or {}).get(VERSION_KEY, FORMAT_VERSION)
        if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
            raise BidcdError(f"{self.path} has format version {version}. Upgrade bidcd to read it.")
        self.cell, self.tree, self.cameras = self._survey.cell, self._survey.tree, find_cameras(self._survey)
        self.optical_frames = {name: camera.colour.frame for name, camera in self.cameras.items()}
        self.base_frame = self._checked_base_frame(base_frame)
        self.motion: Literal["shots", "rests", "sweep"] = "shots"
        # By frame: the exposures of its camera at its stop, and those of them that make its depth.
        self.stops = self._every_exposure() if exposures == "every" else self._choose_bursts()
        self.bursts = [stop[-1 if exposures == "single" else -MAX_BURST :] for stop in self.stops]

    def __len__(self) -> int:
        return len(self.bursts)

    def __iter__(self) -> Iterator[Frame]:
        return self.read(range(len(self)))

    def read(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read these frames, without decoding the others."""
        needs = deque((frame_id, self._images_of(self.bursts[frame_id])) for frame_id in ids)
        wanted = {key for _, keys in needs for key in keys}
        image_topics = {topic for topic, _ in wanted}
        images: dict[tuple[str, int], Any] = {}
        for message in self._survey.storage.messages():
            if message.topic not in image_topics:
                continue
            image = message.decoded()
            if (key := (message.topic, decoding.stamp_ns(image))) in wanted:
                wanted.remove(key)
                images[key] = image
            while needs and all(key in images for key in needs[0][1]):
                frame_id, keys = needs.popleft()
                colour, *depths = (images.pop(key) for key in keys)
                yield self._frame(frame_id, colour, depths)
        if needs:
            raise BidcdError(f"{self.path} changed while it was read: {len(needs)} frames are gone.")

    def posed_frame(self, camera: str) -> str:
        """The tf frame whose pose the camera's frames are given."""
        return self.optical_frames[camera]

    def _checked_base_frame(self, given: str | None) -> str | None:
        if not (self.tree.frames or self._survey.tf_faults):
            return given
        frames = [self.posed_frame(camera) for camera in self.cameras]
        for frame in frames:
            self._survey.check_chain(frame)
        if len(set(self.optical_frames.values())) < len(self.cameras):
            found = ", ".join(f"{camera}: {frame}" for camera, frame in self.optical_frames.items())
            raise BidcdError(f"In {self.path}, cameras share a tf frame ({found}). Give each its own camera_name.")
        return given or (self.cell and self.cell.base_frame) or self._survey.default_base_frame(frames)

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
            self.motion, stops = "sweep", keyframes(pairs, leader, lambda stamp: self._pose(leader, stamp))
            log.warning("%s: the arm makes no stops, so %d keyframes were taken on the move.", self.path, len(stops))
        return [[self._exposure(name, pair) for pair in stop[name]] for stop in stops for name in sorted(stop)]

    def _tracks(self, camera: str) -> list[list[tuple[int, Transform]]]:
        return self.tree.moving_links(self.base_frame, self.posed_frame(camera)) if self.base_frame else []

    def _pairs(self, name: str) -> list[Pair]:
        """Those that have a pose, if the bag has poses at all."""
        colour, depth = self.cameras[name].colour, self.cameras[name].depth
        matches = match_stamps([colour.stamps, depth.stamps], MAX_PAIR_GAP_NS)
        pairs = [(colour_ns, depth_ns) for colour_ns, depth_ns in matches]
        if not pairs:
            raise BidcdError(f"In {self.path}, no stamp on {colour.topic} matches one on {depth.topic}.")
        if unpaired := len(colour.stamps) + len(depth.stamps) - 2 * len(pairs):
            log.warning("%s: left out %d images that have no colour or depth partner.", name, unpaired)
        if self.base_frame is None:
            return pairs
        start_ns, end_ns = self.tree.span(self.base_frame, self.posed_frame(name))
        posed = [pair for pair in pairs if start_ns <= pair[1] <= end_ns]
        try:
            self._pose(name, pairs[0][1]), self._pose(name, pairs[-1][1])
        except TransformUnavailableError as error:
            if not posed:
                raise BidcdError(f"No image of {name} has a pose. {error} Do the clocks agree?") from None
            log.warning("%s: left out %d frames that have no pose. %s", name, len(pairs) - len(posed), error)
        return posed

    def _pose(self, camera: str, stamp_ns: int) -> Transform:
        return self.tree.lookup(str(self.base_frame), self.posed_frame(camera), stamp_ns)

    def _exposure(self, camera: str, pair: Pair) -> Exposure:
        return Exposure(camera, *pair, self._pose(camera, pair[1]) if self.base_frame else None)

    def _images_of(self, burst: list[Exposure]) -> list[tuple[str, int]]:
        """Topic and stamp of one colour image, then of every depth image."""
        camera = self.cameras[burst[0].camera]
        return [(camera.colour.topic, burst[0].colour_ns), *((camera.depth.topic, one.depth_ns) for one in burst)]

    def _frame(self, frame_id: int, colour: Any, depths: list[Any]) -> Frame:
        first = self.bursts[frame_id][0]
        lens = self.cameras[first.camera].colour_lens
        rgb = lens.undistorted(decoding.decode_colour(colour), cv2.INTER_LINEAR)
        depth = self._aligned(average_depth([decoding.decode_depth(image) for image in depths]), first)
        return Frame(frame_id, rgb, depth, lens.intrinsics, first.base_from_camera, first.camera, first.depth_ns)

    def _aligned(self, depth: Depth, exposure: Exposure) -> Depth:
        camera = self.cameras[exposure.camera]
        depth = camera.depth_lens.undistorted(depth, cv2.INTER_NEAREST)
        source, target = camera.depth_lens.intrinsics, camera.colour_lens.intrinsics
        if camera.keeps_depth_imager_z:
            colour_from_depth = depth_imager_pose(self.tree, camera.colour.frame, exposure.depth_ns)
            depth = depth if colour_from_depth is None else to_colour_z(depth, source, colour_from_depth)
        if camera.is_aligned:
            return depth if source == target else align_depth(depth, source, target, np.eye(4))
        colour_from_depth = self.tree.lookup(camera.colour.frame, camera.depth.frame, exposure.depth_ns)
        return align_depth(depth, source, target, colour_from_depth)
