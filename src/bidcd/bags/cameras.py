"""Which of a bag's topics make which camera. Encodings and frames decide, and names only break ties."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os.path import commonpath
from typing import Any

from bidcd.bags.lens import Lens
from bidcd.bags.survey import Stream, Survey, likeness
from bidcd.config.streams import CameraStreams, Streams
from bidcd.errors import BidcdError
from bidcd.geometry.aligned_depth import depth_imager_frame
from bidcd.geometry.arrays import Transform
from bidcd.messages import decoding, topics

OWN_OUTPUT = "/completed/"


@dataclass(frozen=True, eq=False)
class RecordedCamera:
    colour: Stream
    depth: Stream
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


def find_cameras(survey: Survey, given: Streams) -> dict[str, RecordedCamera]:
    streams = [stream for stream in survey.streams.values() if OWN_OUTPUT not in stream.topic]
    depths = [stream for stream in streams if stream.kind == "depth"]
    colours = [stream for stream in streams if stream.kind == "colour"]
    if not depths:
        raise BidcdError(f"{survey.path} has no depth images (16UC1, 32FC1 or compressedDepth). {survey.listing}")
    if not (colours := colours or [stream for stream in streams if stream.kind == "grey"]):
        raise BidcdError(f"{survey.path} has no colour images. {survey.listing}")
    claims = defaultdict(list)
    for depth in depths:
        claims[_best(colours, lambda colour, depth=depth: _fit(colour, depth), depth, survey)].append(depth)
    cameras = [_camera(colour, rivals, survey) for colour, rivals in claims.items()]
    named = dict(zip(_names(cameras), cameras, strict=True))
    return {name: _with_settings(named[name], given.of(name), survey) for name in sorted(named)}


def _with_settings(camera: RecordedCamera, given: CameraStreams, survey: Survey) -> RecordedCamera:
    if len(survey.depth_units_mm) > 1:
        units = " and ".join(f"{unit:g}" for unit in sorted(survey.depth_units_mm))
        raise BidcdError(f"The depth unit changes within {survey.path}, between {units} mm. Record it with one unit.")
    colour_from_depth = given.depth_pose.colour_from_depth if given.depth_pose else _recorded_extrinsics(camera, survey)
    if colour_from_depth is None and not camera.is_aligned:
        raise BidcdError(
            f"In {survey.path}, {camera.depth.topic} is not aligned to colour, and nothing relates its frame "
            f"'{camera.depth.frame}' to '{camera.colour.frame}'. Record /tf_static or the driver's "
            f"{topics.EXTRINSICS}, or give streams.depth_pose in a cell file."
        )
    return replace(
        camera,
        stated_unit_mm=given.depth_unit_mm or max(survey.depth_units_mm, default=None),
        clock_offset_ns=0 if survey.cell else round(given.clock_offset * 1e9),  # our recorder gives tf their stamps
        colour_from_depth=colour_from_depth,
    )


def _recorded_extrinsics(camera: RecordedCamera, survey: Survey) -> Transform | None:
    """`colour_from_depth` by tf, or else by the driver's topic."""
    if camera.is_aligned and not camera.keeps_depth_imager_z:
        return None
    tree, colour_frame = survey.tree, camera.colour.frame
    depth_frame = depth_imager_frame(colour_frame) if camera.is_aligned else camera.depth.frame
    if tree.connects(colour_frame, depth_frame):
        # The imagers are fixed to each other, so any moment that tf covers will do.
        start_ns, end_ns = tree.span(colour_frame, depth_frame)
        return tree.lookup(colour_frame, depth_frame, int(min(max(camera.depth.stamps[0], start_ns), end_ns)))
    for namespace, message in survey.extrinsics.items():
        if camera.depth.topic.startswith(namespace):
            return decoding.decode_extrinsics(message.decoded())
    return None


def _fit(colour: Stream, depth: Stream) -> tuple[int, ...]:
    shared = likeness(colour.topic, depth.topic)
    is_original = colour.raw_topic.endswith("image_raw") + depth.raw_topic.endswith("_raw")
    return colour.frame == depth.frame, shared, is_original, -colour.is_compressed - depth.is_compressed


def _best(streams: Sequence[Stream], fit: Callable[..., tuple[int, ...]], partner: Stream, survey: Survey) -> Stream:
    best = max(map(fit, streams))
    first, *tied = (stream for stream in streams if fit(stream) == best)
    if tied:
        raise BidcdError(
            f"In {survey.path}, {partner.topic} could belong to {' or '.join(one.topic for one in (first, *tied))}. "
            "Leave one out, with ros2 bag convert."
        )
    return first


def _camera(colour: Stream, depths: Sequence[Stream], survey: Survey) -> RecordedCamera:
    depth = _best(depths, lambda depth: _fit(colour, depth), colour, survey)
    for other in depths:
        if len(_namespace(colour, other)) < len(_namespace(colour, depth)):
            survey.storage.warn(f"{other.topic} is left out: it has no colour topic of its own.")
    return RecordedCamera(colour, depth, _lens(colour, survey), _lens(depth, survey))


def _lens(stream: Stream, survey: Survey) -> Lens:
    """From the camera_info beside the topic, or else the one in its frame with the most similar name."""
    beside = f"{stream.raw_topic.rpartition('/')[0]}/camera_info"

    def fit(topic: str, info: Any) -> tuple[int, ...]:
        in_frame = decoding.frame_name(info.header.frame_id) == stream.frame
        return in_frame, topic == beside, likeness(topic, stream.topic)

    topic, info = max(survey.infos.items(), key=lambda item: fit(*item), default=("", None))
    if info is None or not any(fit(topic, info)[:2]):
        raise BidcdError(f"{survey.path} has no camera_info for {stream.topic}, such as {beside}. {survey.listing}")
    return Lens.of(info, topic, is_rectified="rect" in stream.raw_topic.rpartition("/")[2].split("_"))


def _namespace(colour: Stream, depth: Stream) -> str:
    return commonpath([f"/{stream.topic.lstrip('/')}" for stream in (colour, depth)]).strip("/")


def _names(cameras: Sequence[RecordedCamera]) -> list[str]:
    """The last part of the namespace, or something longer where that is not unique."""
    namespaces = [_namespace(camera.colour, camera.depth) for camera in cameras]
    for names in ([namespace.rpartition("/")[2] or "camera" for namespace in namespaces], namespaces):
        if len(set(names)) == len(names) and all(names):
            return [name.replace("/", "_") for name in names]
    return [camera.colour.raw_topic.strip("/").replace("/", "_") for camera in cameras]
