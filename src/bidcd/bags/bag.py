"""Reading a bag as posed frames."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bidcd.bags import decoding, topics
from bidcd.bags.storage import Storage
from bidcd.bags.topics import CameraTopics
from bidcd.bags.views import Exposure, group_into_frames, pair_by_stamp
from bidcd.bags.writer import FORMAT_VERSION, VERSION_KEY
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.burst import average_depth
from bidcd.geometry.frame import Frame
from bidcd.geometry.transform_tree import TransformTree, TransformUnavailableError

MAX_BURST = 16  # more images of one stop add nothing but time

log = logging.getLogger(__name__)


class Bag:
    """Opening reads stamps, camera_info and tf. Iterating reads the images, a stop at a time."""

    def __init__(self, path: Path | str, base_frame: str | None = None) -> None:
        self.path = Path(path)
        self.cell: Cell | None = None
        self.tree = TransformTree()
        self._storage = Storage(self.path)
        version = (self._storage.metadata.get("custom_data") or {}).get(VERSION_KEY, FORMAT_VERSION)
        if int(version) > FORMAT_VERSION:
            raise BidcdError(f"{self.path} has format version {version}. Upgrade bidcd to read it.")
        self.cameras = _find_cameras(self._storage.topics(), self.path)
        self._stamps: dict[str, list[int]] = defaultdict(list)
        self._infos: dict[str, Any] = {}
        self.optical_frames: dict[str, str] = {}
        self._survey()
        self.base_frame = base_frame or self._default_base_frame()
        exposures = [exposure for camera in self.cameras for exposure in self._exposures(camera)]
        self.bursts = [burst[-MAX_BURST:] for burst in group_into_frames(exposures)]

    def __len__(self) -> int:
        return len(self.bursts)

    def __iter__(self) -> Iterator[Frame]:
        needs = [self._images_of(burst) for burst in self.bursts]
        wanted = {key for keys in needs for key in keys}
        images: dict[tuple[str, int], Any] = {}
        frame_id = 0
        for message in self._storage.messages({topic for topic, _ in wanted}):
            image = message.decoded()
            if (key := (message.topic, decoding.stamp_ns(image))) in wanted:
                wanted.remove(key)
                images[key] = image
            while frame_id < len(needs) and all(key in images for key in needs[frame_id]):
                colour, *depths = (images.pop(key) for key in needs[frame_id])
                yield self._frame(frame_id, colour, depths)
                frame_id += 1

    def posed_frame(self, camera: str) -> str:
        """The tf frame whose pose the camera's frames are given."""
        return self.optical_frames[camera]

    def _survey(self) -> None:
        camera_of = {
            topic: camera
            for camera, names in self.cameras.items()
            for topic in (names.colour, names.depth, names.colour_info, names.depth_info)
        }
        for message in self._storage.messages({topics.TF, topics.TF_STATIC, topics.CELL, *camera_of}):
            content = message.decoded()
            if message.topic == topics.CELL:
                self.cell = Cell.from_yaml(content.data, f"The cell in {self.path}")
            elif message.topic not in camera_of:
                decoding.add_transforms(self.tree, content, static=message.topic == topics.TF_STATIC)
            elif message.type == topics.INFO_TYPE:
                self._infos[camera_of[message.topic]] = content
            else:
                self._stamps[message.topic].append(decoding.stamp_ns(content))
                self.optical_frames[camera_of[message.topic]] = decoding.frame_name(content.header.frame_id)

    def _default_base_frame(self) -> str | None:
        if not self.tree.frames:
            return None
        if self.cell and self.cell.base_frame:
            return self.cell.base_frame
        frames = [self.posed_frame(camera) for camera in self.cameras]
        if missing := sorted(set(frames) - set(self.tree.frames)):
            raise BidcdError(
                f"tf in {self.path} lacks {', '.join(missing)}. Was /tf_static recorded? "
                f"Its frames are: {', '.join(self.tree.frames)}."
            )
        return self.tree.fixed_base(frames)

    def _exposures(self, camera: str) -> list[Exposure]:
        names = self.cameras[camera]
        colours, depths = self._stamps[names.colour], self._stamps[names.depth]
        pairs = pair_by_stamp(colours, depths)
        if not pairs:
            raise BidcdError(f"In {self.path}, no stamp on {names.colour} matches one on {names.depth}.")
        if unpaired := len(colours) + len(depths) - 2 * len(pairs):
            log.warning("%s: left out %d images that have no colour or depth partner.", camera, unpaired)
        if self.base_frame is None:
            return [Exposure(camera, *pair, None) for pair in pairs]
        exposures, failures = [], []
        for colour_ns, depth_ns in pairs:
            try:
                pose = self.tree.lookup(self.base_frame, self.posed_frame(camera), depth_ns)
                exposures.append(Exposure(camera, colour_ns, depth_ns, pose))
            except TransformUnavailableError as error:
                failures.append(error)
        if not exposures:
            raise BidcdError(f"No image of {camera} has a pose. {failures[0]} Do the clocks agree?")
        if failures:
            log.warning("%s: left out %d frames that have no pose. %s", camera, len(failures), failures[0])
        return exposures

    def _images_of(self, burst: list[Exposure]) -> list[tuple[str, int]]:
        """Topic and stamp of one colour image, then of every depth image."""
        names = self.cameras[burst[0].camera]
        return [(names.colour, burst[0].colour_ns), *((names.depth, exposure.depth_ns) for exposure in burst)]

    def _frame(self, frame_id: int, colour: Any, depths: list[Any]) -> Frame:
        first = self.bursts[frame_id][0]
        info = self._infos[first.camera]
        intrinsics = decoding.decode_intrinsics(info)
        rgb = decoding.decode_colour(colour)
        depth = average_depth([decoding.decode_depth(image) for image in depths])
        if np.any(info.d) and depth.shape == rgb.shape[:2] == intrinsics.shape:
            if info.distortion_model not in ("plumb_bob", "rational_polynomial"):
                raise BidcdError(f"{first.camera} has the unsupported distortion model {info.distortion_model}.")
            matrix = intrinsics.matrix
            maps = cv2.initUndistortRectifyMap(matrix, info.d, None, matrix, (info.width, info.height), cv2.CV_32FC1)
            rgb, depth = cv2.remap(rgb, *maps, cv2.INTER_LINEAR), cv2.remap(depth, *maps, cv2.INTER_NEAREST)
        return Frame(frame_id, rgb, depth, intrinsics, first.base_from_camera, first.camera, first.depth_ns)


def _find_cameras(found: dict[str, str], path: Path) -> dict[str, CameraTopics]:
    """By name: the last part of the namespace, or all of it where that is not unique."""
    listing = f"Its topics are: {', '.join(sorted(found)) or 'none'}."
    suffix = f"/{topics.DEPTH}"
    namespaces = sorted(topic.removesuffix(suffix) for topic in found if topic.endswith(suffix))
    if not namespaces:
        raise BidcdError(f"{path} has no {topics.DEPTH} topic. Record with align_depth.enable:=true. {listing}")
    names = [namespace.rpartition("/")[2] or "camera" for namespace in namespaces]
    if len(set(names)) < len(names):
        names = [namespace.strip("/").replace("/", "_") for namespace in namespaces]
    cameras = {name: CameraTopics(namespace) for name, namespace in zip(names, namespaces, strict=True)}
    for camera in cameras.values():
        if camera.colour not in found:
            raise BidcdError(f"{path} has no {camera.colour}. {listing}")
        if camera.colour_info not in found and camera.depth_info not in found:
            raise BidcdError(f"{path} has neither {camera.colour_info} nor {camera.depth_info}. {listing}")
    return cameras
