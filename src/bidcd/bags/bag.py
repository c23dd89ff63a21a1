"""Reading a bag as posed frames."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

from bidcd.bags.cameras import find_cameras
from bidcd.bags.clocks import describe_offsets, suspected_offset
from bidcd.bags.exposures import Exposure, group_into_frames
from bidcd.bags.index import BagIndex
from bidcd.bags.pairing import StampPair, pair_images
from bidcd.bags.reading import read_frames
from bidcd.bags.rests import Track, ever_moves, find_rests, is_continuous
from bidcd.bags.rig import MOUNT_REMEDY, check_chain, default_base_frame, mount_frame, with_mounts
from bidcd.bags.selection import is_sweep, keyframes, stops_at
from bidcd.bags.storage import Storage
from bidcd.config.cell import Mount
from bidcd.config.streams import Streams
from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transform_tree import TransformError, TransformUnavailableError
from bidcd.sampling import sample_evenly

MAX_BURST = 16  # more images of one stop add nothing but time

# What makes a frame: the averaged depth of a stop, a single image of it with all its noise, or every image.
Exposures: TypeAlias = Literal["averaged", "single", "every"]


class Bag:
    """A bag's frames, with depth as the cameras gave it.

    Opening reads stamps, camera_info and tf. Iterating reads the images, a stop at a time.
    `streams` and `mounts` are a cell's. A bag that `defers_warnings` keeps its warnings until `warn` is called.
    """

    def __init__(
        self,
        path: Path | str,
        base_frame: str | None = None,
        bag_index: BagIndex | None = None,
        exposures: Exposures = "averaged",
        *,
        streams: Streams | None = None,
        mounts: Mapping[str, Mount] | None = None,
        has_poses: bool = True,
        defers_warnings: bool = False,
    ) -> None:
        self.path = Path(path)
        self._bag_index = bag_index or BagIndex(Storage(self.path))
        self.cell = self._bag_index.cell
        self.cameras = find_cameras(self._bag_index, streams or Streams())
        self.optical_frames = {name: camera.colour.frame for name, camera in self.cameras.items()}
        self.tree = with_mounts(self._bag_index, self.optical_frames, mounts or {}, base_frame)
        self.base_frame = self._checked_base_frame(base_frame) if has_poses else None
        self.motion: Literal["shots", "rests", "sweep"] = "shots"
        self._warnings: list[str] = []
        # Both are by frame: all exposures of its camera at its stop, and the last of them, which make its depth.
        self.frame_exposures = self._each_exposure_alone() if exposures == "every" else self._exposures_by_stop()
        burst_length = 1 if exposures == "single" else MAX_BURST
        self.bursts = [at_stop[-burst_length:] for at_stop in self.frame_exposures]
        if not defers_warnings:
            self.warn()

    def __len__(self) -> int:
        return len(self.bursts)

    def __iter__(self) -> Iterator[Frame]:
        return self.read(range(len(self)))

    def read(self, ids: Sequence[int]) -> Iterator[Frame]:
        """Read these frames, without decoding the others."""
        return read_frames(self._bag_index, self.cameras, [(frame_id, self.bursts[frame_id]) for frame_id in ids])

    def warn(self) -> None:
        """Log what was left out."""
        for text in self._warnings:
            self._bag_index.storage.warn(text)

    def sample(self, camera: str, count: int) -> Iterator[Frame]:
        """Read up to `count` single exposures of a camera, from different stops if it moves."""
        stops = [at_stop for at_stop in self.frame_exposures if at_stop[0].camera == camera]
        if self.cameras_move:
            exposures = [at_stop[-1] for at_stop in stops]
        else:
            exposures = [exposure for at_stop in stops for exposure in at_stop]
        if self.cell:  # our recorder's first stops are as varied as any, and the rest need not be unpacked
            exposures = exposures[:count]
        earlier, last = exposures[:-1], exposures[-1:]
        chosen = sample_evenly(dict.fromkeys(earlier, camera), count - 1) + last
        return read_frames(
            self._bag_index, self.cameras, [(index, [exposure]) for index, exposure in enumerate(chosen)]
        )

    def posed_frame(self, camera: str) -> str:
        """Name the tf frame whose pose the camera's images get."""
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
            name: suspected_offset(self.cameras[name], self._bag_index, self.posed_frame(name)) for name in self.cameras
        }
        return {name: offset for name, offset in offsets.items() if offset is not None}

    @cached_property
    def _mounted_frames(self) -> dict[str, str]:
        return {camera: mount_frame(camera) for camera in self.cameras if mount_frame(camera) in self.tree.frames}

    def _checked_base_frame(self, given: str | None) -> str | None:
        """Choose the base frame, and raise unless tf gives each camera a sound frame of its own."""
        if not (self.tree.frames or self._bag_index.tf_faults):
            return given
        frames = [self.posed_frame(camera) for camera in self.cameras]
        for frame in frames:
            check_chain(self._bag_index, self.tree, frame)
        camera_frames = self.optical_frames | self._mounted_frames
        if len(set(camera_frames.values())) < len(self.cameras):
            found = ", ".join(f"{camera}: {frame}" for camera, frame in self.optical_frames.items())
            raise TransformError(f"In {self.path}, cameras share a tf frame ({found}). Give each its own camera_name.")
        stored = self.cell.base_frame if self.cell else None
        return given or stored or default_base_frame(self._bag_index, self.tree, frames)

    def _each_exposure_alone(self) -> list[list[Exposure]]:
        exposures = [self._exposure(camera, pair) for camera in self.cameras for pair in self._posed_pairs(camera)]
        exposures.sort(key=lambda exposure: (exposure.depth_ns, exposure.camera))
        return [[exposure] for exposure in exposures]

    def _exposures_by_stop(self) -> list[list[Exposure]]:
        """Group the exposures by stop and camera, and set `motion` to how the stops were found."""
        pairs = {camera: self._posed_pairs(camera) for camera in self.cameras}
        tracks_by_camera = {camera: self._tracks(camera) for camera in self.cameras}
        tracks = [track for camera in self.cameras for track in tracks_by_camera[camera]]
        tf_stamps = [[stamp_ns for stamp_ns, _ in track] for track in tracks]
        image_stamps = [[pair.colour_ns for pair in pairs[camera]] for camera in self.cameras]
        # A bag with a cell is our recorder's, which stores only what it took at rest.
        if self.cell or not tracks or not any(map(is_continuous, tf_stamps + image_stamps)):
            return group_into_frames(self._exposure(camera, pair) for camera in pairs for pair in pairs[camera])

        rests = find_rests(tracks)
        stops = stops_at(rests, pairs)
        if stops and not is_sweep(rests, tracks):
            self.motion = "rests"
        else:
            self.motion = "sweep"
            leader = next(camera for camera in self.cameras if tracks_by_camera[camera])
            stops = keyframes(pairs, leader, lambda stamp_ns: self.pose(leader, stamp_ns))
            self._warnings.append(
                f"{self.path}: the arm makes no stops, so {len(stops)} keyframes were taken on the move."
            )
        return [[self._exposure(camera, pair) for pair in stop[camera]] for stop in stops for camera in sorted(stop)]

    def _tracks(self, camera: str) -> list[Track]:
        """List the links that move a camera in the base frame."""
        links = self.tree.moving_links(self.base_frame, self.posed_frame(camera)) if self.base_frame else []
        return [link for link in links if ever_moves(link)]

    def _posed_pairs(self, camera: str) -> list[StampPair]:
        """Pair a camera's images, and keep those that have a pose, if the bag has poses at all."""
        pairs = pair_images(camera, self.cameras[camera], self._bag_index.storage)
        if self.base_frame is None:
            return pairs
        try:
            start_ns, end_ns = self.tree.span(self.base_frame, self.posed_frame(camera))
        except TransformError as error:
            raise TransformError(f"{error} Check base_frame, or for {camera}, {MOUNT_REMEDY}.") from None
        posed = [pair for pair in pairs if start_ns <= pair.depth_ns <= end_ns]
        try:  # for tf's own account of why the first or the last pair has no pose
            self.pose(camera, pairs[0].depth_ns)
            self.pose(camera, pairs[-1].depth_ns)
        except TransformUnavailableError as error:
            if not posed:
                offsets = self.suspected_clock_offsets
                cause = describe_offsets(offsets) if offsets else f"{error} Do the clocks agree?"
                raise TransformUnavailableError(f"No image of {camera} has a pose. {cause}") from None
            self._warnings.append(f"{camera}: left out {len(pairs) - len(posed)} frames that have no pose. {error}")
        return posed

    def _exposure(self, camera: str, pair: StampPair) -> Exposure:
        base_from_camera = self.pose(camera, pair.depth_ns) if self.base_frame else None
        return Exposure(camera, pair.colour_ns, pair.depth_ns, base_from_camera)
