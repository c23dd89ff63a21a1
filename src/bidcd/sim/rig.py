"""The cameras on the simulated arm, and how far they really are from where the robot believes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Transform
from bidcd.geometry.transforms import from_vector
from bidcd.sim.d415 import D415
from bidcd.sim.depth_errors import draw_depth_error, reading_long_by

# Standard deviations per axis: radians, then metres.
HAND_EYE_ERROR = np.repeat([np.radians(0.2), 0.001], 3)
KINEMATIC_ERROR = np.repeat([np.radians(0.06), 0.0004], 3)


@dataclass(frozen=True)
class MountedCamera:
    name: str
    sensor: D415
    parent: str
    on_wrist: bool
    parent_from_camera: Transform  # as the cell file has it
    true_parent_from_camera: Transform

    @classmethod
    def all_of(
        cls, cell: Cell, rng: Generator, width: int = 1280, depth_error: float = 1.0, depth_scale_error: float = 0.0
    ) -> list[Self]:
        """Make a cell's cameras, sorted by name, each with a hand-eye error and the depth error the cell corrects.

        One that is not calibrated also has a depth error of its own, `depth_error` times a real camera's.
        A `depth_scale_error` takes the place of that error's scale: each camera reads long or short by this share.
        """
        cameras = []
        # Stored bags get their truth from the seed, so the draws from `rng` itself must never change.
        for name, own_rng in zip(sorted(cell.cameras), rng.spawn(len(cell.cameras)), strict=True):
            long_or_short = int(rng.choice([-1, 1]))
            hand_eye_error = from_vector(rng.normal(0, HAND_EYE_ERROR))

            camera = cell.cameras[name]
            own_error = draw_depth_error(own_rng, 0.0 if camera.calibrated else depth_error)
            if depth_scale_error:
                own_error = reading_long_by(own_error, long_or_short * depth_scale_error)
            sensor = D415(
                disparity_shift=camera.disparity_shift,
                depth_correction=cell.depth_correction(name).then(own_error),
                ripple_seed=int(own_rng.integers(2**32)),
            )
            mounted = cls(
                name=name,
                sensor=sensor.at_width(width),
                parent=camera.mount.parent,
                on_wrist=name in cell.wrist_cameras,
                parent_from_camera=camera.mount.parent_from_camera,
                true_parent_from_camera=camera.mount.parent_from_camera @ hand_eye_error,
            )
            cameras.append(mounted)
        return cameras

    def reported_pose(self, base_from_flange: Transform) -> Transform:
        return base_from_flange @ self.parent_from_camera if self.on_wrist else self.parent_from_camera

    def true_pose(self, base_from_flange: Transform) -> Transform:
        return base_from_flange @ self.true_parent_from_camera if self.on_wrist else self.true_parent_from_camera


def with_kinematic_error(base_from_flange: Transform, rng: Generator) -> Transform:
    return base_from_flange @ from_vector(rng.normal(0, KINEMATIC_ERROR))
