"""Reading the images of chosen exposures from a bag, and making frames of them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from bidcd.bags.cameras import RecordedCamera
from bidcd.bags.exposures import Exposure
from bidcd.bags.index import BagIndex
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import to_colour_z
from bidcd.geometry.arrays import Depth
from bidcd.geometry.burst import average_depth, shows_change
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import align_depth
from bidcd.messages import decoding

ImageKey: TypeAlias = tuple[str, int]  # the topic, and the stamp as it was recorded


class _PendingFrame(NamedTuple):
    frame_id: int
    first: Exposure
    colour_keys: list[ImageKey]
    depth_keys: list[ImageKey]

    @property
    def image_keys(self) -> list[ImageKey]:
        return self.colour_keys + self.depth_keys


def read_frames(
    bag_index: BagIndex, cameras: Mapping[str, RecordedCamera], bursts: Sequence[tuple[int, list[Exposure]]]
) -> Iterator[Frame]:
    """Make a frame of each id and burst, in that order and in one pass over the bag."""
    pending = deque(_pending_frame(frame_id, burst, cameras[burst[0].camera]) for frame_id, burst in bursts)
    wanted = {key for frame in pending for key in frame.image_keys}
    image_topics = {topic for topic, _ in wanted}
    images: dict[ImageKey, Any] = {}
    for message in bag_index.storage.messages():
        if not pending:
            return
        if message.topic not in image_topics:
            continue
        image = message.decoded()
        if (key := (message.topic, decoding.stamp_ns(image))) in wanted:
            wanted.remove(key)
            images[key] = image
        while pending and all(key in images for key in pending[0].image_keys):
            frame_id, first, colour_keys, depth_keys = pending.popleft()
            yield _decode_burst(
                frame_id,
                first,
                cameras[first.camera],
                colour_images=[images.pop(key) for key in colour_keys],
                depth_images=[images.pop(key) for key in depth_keys],
                is_known_still=bag_index.cell is not None,  # our recorder takes its bursts of a still scene
            )
    if pending:
        raise BidcdError(f"{bag_index.path} changed while it was read: {len(pending)} frames are gone.")


def _pending_frame(frame_id: int, burst: list[Exposure], camera: RecordedCamera) -> _PendingFrame:
    colour_keys = [(camera.colour.topic, exposure.colour_ns - camera.clock_offset_ns) for exposure in burst]
    depth_keys = [(camera.depth.topic, exposure.depth_ns - camera.clock_offset_ns) for exposure in burst]
    return _PendingFrame(frame_id, burst[0], colour_keys, depth_keys)


def _decode_burst(
    frame_id: int,
    first: Exposure,
    camera: RecordedCamera,
    *,
    colour_images: Sequence[Any],
    depth_images: Sequence[Any],
    is_known_still: bool,
) -> Frame:
    """Make a frame of the first colour image, and the mean depth of those exposures that show the same scene."""
    rgb = decoding.decode_colour(colour_images[0])
    first_depth, *later_depths = (decoding.decode_depth(image, camera.stated_unit_mm) for image in depth_images)
    if not is_known_still:
        later_depths = [
            depth
            for colour_image, depth in zip(colour_images[1:], later_depths, strict=True)
            if not shows_change((rgb, first_depth), (decoding.decode_colour(colour_image), depth))
        ]
    lens = camera.colour_lens
    rgb = lens.undistorted(rgb, cv2.INTER_LINEAR)
    depth = _align_to_colour(average_depth([first_depth, *later_depths]), camera)
    return Frame(frame_id, rgb, depth, lens.intrinsics, first.base_from_camera, first.camera, first.depth_ns)


def _align_to_colour(depth: Depth, camera: RecordedCamera) -> Depth:
    """Bring depth onto the undistorted colour image's pixels, as Z in the colour camera's frame."""
    depth = camera.depth_lens.undistorted(depth, cv2.INTER_NEAREST)
    source, target = camera.depth_lens.intrinsics, camera.colour_lens.intrinsics
    if camera.colour_from_depth is not None:
        if not camera.is_aligned:
            return align_depth(depth, source, target, camera.colour_from_depth)
        if camera.keeps_depth_imager_z:
            depth = to_colour_z(depth, source, camera.colour_from_depth)
    return depth if source == target else align_depth(depth, source, target, np.eye(4))
