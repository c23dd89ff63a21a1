"""Which of a bag's images make which frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import separation

MAX_BURST_GAP_NS = 500_000_000
# A camera that moves by no more than this is at rest.
REST_DISTANCE = 0.0003  # metres
REST_ANGLE = np.radians(0.05)


@dataclass(frozen=True, eq=False)
class Exposure:
    """A colour image and the depth image that belongs to it."""

    camera: str
    colour_ns: int
    depth_ns: int
    base_from_camera: Transform | None


def group_into_frames(exposures: Iterable[Exposure]) -> list[list[Exposure]]:
    """Group exposures into one burst for each frame, ordered by stop and then by camera."""
    stops: list[dict[str, list[Exposure]]] = []
    latest_ns = 0
    for exposure in sorted(exposures, key=lambda exposure: (exposure.depth_ns, exposure.camera)):
        if not stops or not _belongs_to(stops[-1], exposure, latest_ns):
            stops.append({})
        stops[-1].setdefault(exposure.camera, []).append(exposure)
        latest_ns = exposure.depth_ns
    return [stop[camera] for stop in stops for camera in sorted(stop)]


def _belongs_to(stop: dict[str, list[Exposure]], exposure: Exposure, latest_ns: int) -> bool:
    if exposure.camera not in stop:
        return True
    first_pose, pose = stop[exposure.camera][0].base_from_camera, exposure.base_from_camera
    if first_pose is None or pose is None or exposure.depth_ns - latest_ns > MAX_BURST_GAP_NS:
        return False
    distance, angle = separation(first_pose, pose)
    return bool(distance <= REST_DISTANCE and angle <= REST_ANGLE)
