"""The simulated cell for cameras that follow an arm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_rpy, from_vector, invert, rigid
from bidcd.messages import topics
from bidcd.parallel import parallel_map
from bidcd.sim.d415 import LEFT_IMAGER, Shot
from bidcd.sim.rig import KINEMATIC_ERROR, MountedCamera
from bidcd.sim.simulation import SimulatedFrame
from bidcd.sim.tracer import Tracer

OPTICAL = from_rpy((0, 0, 0), (-np.pi / 2, 0, -np.pi / 2))  # an optical frame, in a frame with x forward
WAVES = np.random.default_rng(7).normal(0, 3, (6, 13))


def true_flange(reported: Transform) -> Transform:
    """An arm is repeatable but not exact, so its error is a smooth function of the pose. That also lets the truth be
    worked out from a bag alone."""
    return reported @ from_vector(np.sqrt(2) * KINEMATIC_ERROR * np.sin(WAVES @ [*reported[:3].ravel(), 1]))


def driver_links(camera: str) -> list[tuple[str, str, Transform]]:
    """The static frames of realsense2_camera. Its link lies at the left infrared imager."""
    link_from_colour = OPTICAL @ rigid(translation=(-LEFT_IMAGER, 0, 0)) @ invert(OPTICAL)
    return [
        link
        for stream, pose in (("depth", rigid()), ("color", link_from_colour))
        for link in (
            (topics.link_frame(camera), f"{camera}_{stream}_frame", pose),
            (f"{camera}_{stream}_frame", f"{camera}_{stream}_optical_frame", OPTICAL),
        )
    ]


@dataclass(frozen=True)
class LiveCell:
    tracer: Tracer
    cameras: list[MountedCamera]

    def shoot(self, base_from_flange: Transform, burst: int, rng: np.random.Generator) -> Iterator[list[Frame]]:
        """For each camera, `burst` frames that differ in the noise of their depth."""

        def shoot_one(job: tuple[MountedCamera, np.random.Generator]) -> list[Frame]:
            camera, rng = job
            sensor, pose = camera.sensor, camera.true_pose(true_flange(base_from_flange))
            shot = sensor.shoot(self.tracer, pose, rng)
            first = Frame(0, shot.rgb, shot.depth, sensor.colour, camera=camera.name)
            pairs = [sensor.infrared_pair(self.tracer, pose)] * (burst - 1) if burst > 1 else []
            return [first, *(replace(first, depth=sensor.measure(pair, rng)) for pair in pairs)]

        return parallel_map(shoot_one, zip(self.cameras, rng.spawn(len(self.cameras)), strict=True))

    def truth(self, frame: Frame, base_from_flange: Transform) -> SimulatedFrame:
        camera = next(camera for camera in self.cameras if camera.name == frame.camera)
        pose = camera.true_pose(true_flange(base_from_flange))
        depth, body = self.tracer.unlit(frame.intrinsics, pose)
        return SimulatedFrame(frame, Shot(frame.rgb, frame.depth, depth, body, self.tracer.is_part(body)), pose)
