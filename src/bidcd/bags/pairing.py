"""Which colour image belongs to which depth image."""

from bidcd.bags.cameras import RecordedCamera
from bidcd.bags.selection import Pair
from bidcd.bags.storage import Storage
from bidcd.errors import BidcdError
from bidcd.messages.matching import MAX_RECORDED_GAP_NS, match_stamps


def pair_images(name: str, camera: RecordedCamera, storage: Storage) -> list[Pair]:
    """Pair a camera's images by stamp, or by arrival if no stamps match. The stamps get the camera's clock offset."""
    colour, depth = camera.colour, camera.depth
    matches = match_stamps([colour.stamps, depth.stamps], MAX_RECORDED_GAP_NS)
    if not matches:
        mismatch = f"In {storage.path}, no stamp on {colour.topic} matches one on {depth.topic}"
        colours, depths = (_stamps_by_arrival(stream.arrivals, stream.stamps) for stream in (colour, depth))
        matches = [(colours[one], depths[other]) for one, other in match_stamps([colours, depths], MAX_RECORDED_GAP_NS)]
        if not matches:
            raise BidcdError(f"{mismatch}.")
        storage.warn(f"{mismatch}, so they are paired by when they were recorded.")
    if unpaired := len(colour.stamps) + len(depth.stamps) - 2 * len(matches):
        storage.warn(f"{name}: left out {unpaired} images that have no colour or depth partner.")
    return [(colour_ns + camera.clock_offset_ns, depth_ns + camera.clock_offset_ns) for colour_ns, depth_ns in matches]


def _stamps_by_arrival(arrivals: list[int], stamps: list[int]) -> dict[int, int]:
    """An image is known by its stamp, so of several with the same one, only the first counts."""
    first_arrivals = dict(zip(reversed(stamps), reversed(arrivals), strict=True))
    return {arrival: stamp for stamp, arrival in first_arrivals.items()}
