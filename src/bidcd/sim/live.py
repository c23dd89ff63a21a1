"""The simulated cell for cameras that follow an arm."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import from_vector
from bidcd.parallel import parallel_map
from bidcd.sim.d415 import Shot
from bidcd.sim.driver import as_published
from bidcd.sim.rig import KINEMATIC_ERROR, MountedCamera
from bidcd.sim.simulation import SimulatedFrame
from bidcd.sim.tracer import Tracer

# For each of the six axes of the arm's error: a sine's frequency in each of a pose's twelve numbers, and its phase.
ERROR_WAVES = np.random.default_rng(7).normal(0, 3, (6, 13))


def true_flange(reported: Transform) -> Transform:
    """Give the `base_from_flange` that the arm really has when it reports this one.

    An arm is repeatable but not exact, so its error is a smooth function of the pose. That also lets the truth be
    worked out from a bag alone.
    """
    phases = ERROR_WAVES @ [*reported[:3].ravel(), 1]
    amplitude = np.sqrt(2) * KINEMATIC_ERROR
    return reported @ from_vector(amplitude * np.sin(phases))


@dataclass(frozen=True)
class LiveCell:
    tracer: Tracer
    cameras: list[MountedCamera]

    def shoot(self, base_from_flange: Transform, burst: int, rng: np.random.Generator) -> Iterator[list[Frame]]:
        """Take `burst` frames with each camera, as the driver publishes them. They differ in their depth's noise."""

        def shoot_one(job: tuple[MountedCamera, np.random.Generator]) -> list[Frame]:
            camera, rng = job
            sensor, pose = camera.sensor, camera.true_pose(true_flange(base_from_flange))
            shots = sensor.shoot_burst(self.tracer, pose, burst, rng)
            return [as_published(Frame(0, shot.rgb, shot.depth, sensor.colour, camera=camera.name)) for shot in shots]

        return parallel_map(shoot_one, zip(self.cameras, rng.spawn(len(self.cameras)), strict=True))

    def truth(self, frame: Frame, base_from_flange: Transform) -> SimulatedFrame:
        """Render the truth for a frame that was taken at this reported pose."""
        camera = next(camera for camera in self.cameras if camera.name == frame.camera)
        pose = camera.true_pose(true_flange(base_from_flange))
        depth, body = self.tracer.unlit(frame.intrinsics, pose)
        return SimulatedFrame(frame, Shot(frame.rgb, frame.depth, depth, body, self.tracer.is_part(body)), pose)
