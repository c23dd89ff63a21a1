"""Which of a bag's topics make which camera. Encodings and frames decide, and names only break ties."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from typing import NamedTuple

from bidcd.bags.index import BagIndex, ImageStream, shared_prefix_length
from bidcd.bags.lens import Lens
from bidcd.config.streams import CameraStreams, Streams
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import depth_imager_frame
from bidcd.geometry.arrays import Transform
from bidcd.messages import decoding, topics

COMPLETION_OUTPUT = "/completed/"  # in the topics of our own completion node


@dataclass(frozen=True, eq=False)
class RecordedCamera:
    """The colour and depth topics of one camera, and what it takes to make frames of them."""

    colour: ImageStream
    depth: ImageStream
    colour_lens: Lens
    depth_lens: Lens
    stated_unit_mm: float | None = None  # of depth, by the user or by the bag
    clock_offset_ns: int = 0  # added to the images' stamps
    colour_from_depth: Transform | None = None  # between the two imagers, where that is known

    @property
    def depth_unit_mm(self) -> float:
        return self.stated_unit_mm or decoding.standard_unit_mm(self.depth.encoding)

    @property
    def is_aligned(self) -> bool:
        return self.depth.frame == self.colour.frame

    @property
    def keeps_depth_imager_z(self) -> bool:
        """Whether realsense2_camera aligned the depth. Other drivers give the colour frame's Z."""
        return self.is_aligned and topics.DEPTH in self.depth.topic


class _Affinity(NamedTuple):
    """How well a colour and a depth topic belong together. More is better, and earlier fields count first."""

    share_frame: bool
    shared_prefix: int
    unprocessed_count: int
    uncompressed_count: int


def find_cameras(bag_index: BagIndex, given: Streams) -> dict[str, RecordedCamera]:
    """Pair a bag's depth topics with its colour topics, and return the cameras by name."""
    streams = [stream for stream in bag_index.streams.values() if COMPLETION_OUTPUT not in stream.topic]
    depths = [stream for stream in streams if stream.kind == "depth"]
    colours = [stream for stream in streams if stream.kind == "colour"]
    greys = [stream for stream in streams if stream.kind == "grey"]
    if not depths:
        raise BidcdError(
            f"{bag_index.path} has no depth images (16UC1, 32FC1 or compressedDepth). {bag_index.topic_listing}"
        )
    if not (colours or greys):
        raise BidcdError(f"{bag_index.path} has no colour images. {bag_index.topic_listing}")
    depths_by_colour = defaultdict(list)
    for depth in depths:
        best_colour = _best_partner(depth, {colour: _affinity(colour, depth) for colour in colours or greys}, bag_index)
        depths_by_colour[best_colour].append(depth)
    cameras = [_camera(colour, candidates, bag_index) for colour, candidates in depths_by_colour.items()]
    named = dict(zip(_names(cameras), cameras, strict=True))
    return {name: _with_settings(named[name], given.of(name), bag_index) for name in sorted(named)}


def _with_settings(camera: RecordedCamera, given: CameraStreams, bag_index: BagIndex) -> RecordedCamera:
    """Add the depth unit, clock offset and extrinsics: the given ones, or else those that the bag states."""
    if len(bag_index.depth_units_mm) > 1:
        units = " and ".join(f"{unit:g}" for unit in sorted(bag_index.depth_units_mm))
        raise BidcdError(
            f"The depth unit changes within {bag_index.path}, between {units} mm. Record it with one unit."
        )
    colour_from_depth = (
        given.depth_pose.colour_from_depth if given.depth_pose else _recorded_extrinsics(camera, bag_index)
    )
    if colour_from_depth is None and not camera.is_aligned:
        raise BidcdError(
            f"In {bag_index.path}, {camera.depth.topic} is not aligned to colour, and nothing relates its frame "
            f"'{camera.depth.frame}' to '{camera.colour.frame}'. Record /tf_static or the driver's "
            f"{topics.EXTRINSICS}, or give streams.depth_pose in a cell file."
        )
    return replace(
        camera,
        stated_unit_mm=given.depth_unit_mm or max(bag_index.depth_units_mm, default=None),
        clock_offset_ns=0 if bag_index.cell else round(given.clock_offset * 1e9),  # our recorder gives tf their stamps
        colour_from_depth=colour_from_depth,
    )


def _recorded_extrinsics(camera: RecordedCamera, bag_index: BagIndex) -> Transform | None:
    """Find `colour_from_depth` in tf, or else on the driver's topic."""
    if camera.is_aligned and not camera.keeps_depth_imager_z:
        return None
    tree, colour_frame = bag_index.tree, camera.colour.frame
    depth_frame = depth_imager_frame(colour_frame) if camera.is_aligned else camera.depth.frame
    if tree.connects(colour_frame, depth_frame):
        # The imagers are fixed to each other, so any moment that tf covers will do.
        start_ns, end_ns = tree.span(colour_frame, depth_frame)
        stamp_ns = int(min(max(camera.depth.stamps[0], start_ns), end_ns))
        return tree.lookup(colour_frame, depth_frame, stamp_ns)
    for namespace, message in bag_index.extrinsics.items():
        if camera.depth.topic.startswith(namespace):
            return decoding.decode_extrinsics(message.decoded())
    return None


def _affinity(colour: ImageStream, depth: ImageStream) -> _Affinity:
    return _Affinity(
        share_frame=colour.frame == depth.frame,
        shared_prefix=shared_prefix_length(colour.topic, depth.topic),
        unprocessed_count=colour.raw_topic.endswith("image_raw") + depth.raw_topic.endswith("_raw"),
        uncompressed_count=(not colour.is_compressed) + (not depth.is_compressed),
    )


def _best_partner(stream: ImageStream, affinities: Mapping[ImageStream, _Affinity], bag_index: BagIndex) -> ImageStream:
    """Choose the candidate with the most affinity to `stream`, and refuse a tie."""
    best = max(affinities.values())
    first, *tied = (candidate for candidate, affinity in affinities.items() if affinity == best)
    if tied:
        rivals = " or ".join(rival.topic for rival in (first, *tied))
        raise BidcdError(
            f"In {bag_index.path}, {stream.topic} could belong to {rivals}. Leave one out, with ros2 bag convert."
        )
    return first


def _camera(colour: ImageStream, depths: Sequence[ImageStream], bag_index: BagIndex) -> RecordedCamera:
    """Make a camera of a colour topic and the best of the depth topics that chose it."""
    depth = _best_partner(colour, {depth: _affinity(colour, depth) for depth in depths}, bag_index)
    for other in depths:
        if len(_namespace(colour, other)) < len(_namespace(colour, depth)):
            bag_index.storage.warn(f"{other.topic} is left out: it has no colour topic of its own.")
    return RecordedCamera(colour, depth, _lens(colour, bag_index), _lens(depth, bag_index))


def _lens(stream: ImageStream, bag_index: BagIndex) -> Lens:
    """Read a topic's lens from the camera_info beside it, or else the one in its frame with the most similar name."""
    namespace, _, image_name = stream.raw_topic.rpartition("/")
    beside = f"{namespace}/camera_info"

    def is_in_frame(topic: str) -> bool:
        return decoding.frame_name(bag_index.camera_infos[topic].header.frame_id) == stream.frame

    def rank(topic: str) -> tuple[bool, bool, int]:
        return is_in_frame(topic), topic == beside, shared_prefix_length(topic, stream.topic)

    candidates = [topic for topic in bag_index.camera_infos if topic == beside or is_in_frame(topic)]
    if not candidates:
        raise BidcdError(
            f"{bag_index.path} has no camera_info for {stream.topic}, such as {beside}. {bag_index.topic_listing}"
        )
    topic = max(candidates, key=rank)
    return Lens.of(bag_index.camera_infos[topic], topic, is_rectified="rect" in image_name.split("_"))


def _namespace(colour: ImageStream, depth: ImageStream) -> str:
    """Find the namespace that two topics share, without slashes at its ends."""
    absolute_topics = [f"/{stream.topic.lstrip('/')}" for stream in (colour, depth)]
    return commonpath(absolute_topics).strip("/")


def _names(cameras: Sequence[RecordedCamera]) -> list[str]:
    """Name each camera by the last part of its namespace, or by something longer where that is not unique."""
    namespaces = [_namespace(camera.colour, camera.depth) for camera in cameras]
    last_parts = [namespace.rpartition("/")[2] or "camera" for namespace in namespaces]
    for names in (last_parts, namespaces):
        if len(set(names)) == len(names) and all(names):
            return [name.replace("/", "_") for name in names]
    return [camera.colour.raw_topic.strip("/").replace("/", "_") for camera in cameras]
