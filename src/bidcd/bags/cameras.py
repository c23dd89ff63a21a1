"""Which of a bag's topics make which camera. Encodings and frames decide, and names only break ties."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from os.path import commonpath
from typing import Any

from bidcd.bags.lens import Lens
from bidcd.bags.survey import Stream, Survey
from bidcd.errors import BidcdError
from bidcd.messages import decoding, topics

OWN_OUTPUT = "/completed/"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecordedCamera:
    colour: Stream
    depth: Stream
    colour_lens: Lens
    depth_lens: Lens

    @property
    def is_aligned(self) -> bool:
        return self.depth.frame == self.colour.frame

    @property
    def keeps_depth_imager_z(self) -> bool:
        """Whether realsense2_camera aligned the depth. Other drivers give the colour frame's Z."""
        return self.is_aligned and topics.DEPTH in self.depth.topic


def find_cameras(survey: Survey) -> dict[str, RecordedCamera]:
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
    return dict(sorted(zip(_names(cameras), cameras, strict=True)))


def _fit(colour: Stream, depth: Stream) -> tuple[int, ...]:
    shared = _likeness(colour.topic, depth.topic)
    is_original = colour.raw_topic.endswith("image_raw") + depth.raw_topic.endswith("_raw")
    return colour.frame == depth.frame, shared, is_original, -colour.is_compressed - depth.is_compressed


def _likeness(first: str, second: str) -> int:
    """How many letters they start with in common: /left_rgb belongs to /left_depth."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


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
            log.warning("%s is left out: it has no colour topic of its own.", other.topic)
    return RecordedCamera(colour, depth, _lens(colour, survey), _lens(depth, survey))


def _lens(stream: Stream, survey: Survey) -> Lens:
    """From the camera_info beside the topic, or else the one in its frame with the most similar name."""
    beside = f"{stream.raw_topic.rpartition('/')[0]}/camera_info"

    def fit(topic: str, info: Any) -> tuple[int, ...]:
        in_frame = decoding.frame_name(info.header.frame_id) == stream.frame
        return in_frame, topic == beside, _likeness(topic, stream.topic)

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
