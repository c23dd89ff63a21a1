"""The cameras on the simulated arm, and how far they really are from where the robot believes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_vector
from bidcd.sim.d415 import D415
from bidcd.sim.materials import Material
from bidcd.sim.scene import Body
from bidcd.sim.shapes import box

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
    def all_of(cls, cell: Cell, rng: Generator, width: int = 1280, depth_scale_error: float = 0.0) -> list[Self]:
        """The cell's cameras by name, each with a hand-eye error. Each has the depth error that the cell corrects,
        and on top of that reads long or short by the share given."""
        return [
            cls(
                name,
                D415(
                    disparity_shift=camera.disparity_shift,
                    depth_scale=(1 + depth_scale_error * rng.choice([-1, 1])) / cell.depth_correction(name).scale,
                ).at_width(width),
                camera.mount.parent,
                name in cell.wrist_cameras,
                camera.mount.parent_from_camera,
                camera.mount.parent_from_camera @ from_vector(rng.normal(0, HAND_EYE_ERROR)),
            )
            for name, camera in sorted(cell.cameras.items())
        ]

    def reported_pose(self, base_from_flange: Transform) -> Transform:
        return base_from_flange @ self.parent_from_camera if self.on_wrist else self.parent_from_camera

    def true_pose(self, base_from_flange: Transform) -> Transform:
        return base_from_flange @ self.true_parent_from_camera if self.on_wrist else self.true_parent_from_camera


def with_kinematic_error(base_from_flange: Transform, rng: Generator) -> Transform:
    return base_from_flange @ from_vector(rng.normal(0, KINEMATIC_ERROR))


def fingers(base_from_camera: Transform) -> Body:
    """Two gripper fingers that reach into the bottom of the image, nearer than the camera can measure."""
    pair = [box((side * 0.025, 0.035, 0.06), (side * 0.042, 0.05, 0.17)) for side in (-1, 1)]
    return Body(Mesh.joined(pair).moved(base_from_camera), Material("finger", np.full(3, 0.04)))
