"""Which colour image belongs to which depth image."""

from typing import NamedTuple

from bidcd.bags.cameras import RecordedCamera
from bidcd.bags.index import ImageStream
from bidcd.bags.storage import Storage
from bidcd.errors import BidcdError
from bidcd.messages.matching import MAX_RECORDED_GAP_NS, match_stamps


class StampPair(NamedTuple):
    """The stamps of a colour image and of the depth image that belongs to it."""

    colour_ns: int
    depth_ns: int


def pair_images(name: str, camera: RecordedCamera, storage: Storage) -> list[StampPair]:
    """Pair a camera's images by stamp, or by arrival if no stamps match. The stamps get the camera's clock offset."""
    colour, depth = camera.colour, camera.depth
    matches = match_stamps([colour.stamps, depth.stamps], MAX_RECORDED_GAP_NS)
    if not matches:
        mismatch = f"In {storage.path}, no stamp on {colour.topic} matches one on {depth.topic}"
        matches = _match_by_arrival(colour, depth)
        if not matches:
            raise BidcdError(f"{mismatch}.")
        storage.warn(f"{mismatch}, so they are paired by when they were recorded.")
    if unpaired := len(colour.stamps) + len(depth.stamps) - 2 * len(matches):
        storage.warn(f"{name}: left out {unpaired} images that have no colour or depth partner.")
    offset_ns = camera.clock_offset_ns
    return [StampPair(colour_ns + offset_ns, depth_ns + offset_ns) for colour_ns, depth_ns in matches]


def _match_by_arrival(colour: ImageStream, depth: ImageStream) -> list[tuple[int, ...]]:
    """Match images by when they were recorded, and return their stamps."""
    colour_stamps, depth_stamps = _stamps_by_arrival(colour), _stamps_by_arrival(depth)
    arrivals = match_stamps([colour_stamps.keys(), depth_stamps.keys()], MAX_RECORDED_GAP_NS)
    return [(colour_stamps[colour_arrival], depth_stamps[depth_arrival]) for colour_arrival, depth_arrival in arrivals]


def _stamps_by_arrival(stream: ImageStream) -> dict[int, int]:
    """Map arrivals to stamps. An image is known by its stamp, so of several with one stamp only the first counts."""
    first_arrivals = dict(zip(reversed(stream.stamps), reversed(stream.arrivals), strict=True))
    return {arrival: stamp for stamp, arrival in first_arrivals.items()}
