"""A printed sheet on the table or on the gripper, recorded as an operator would for calibration."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy, from_vector, invert
from bidcd.sim.materials import Material, Texture
from bidcd.sim.scene import Body, Scene
from bidcd.sim.shapes import box, turn_about_z
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer

VIEWS = 30
DISTANCE = (0.32, 0.52)
ELEVATION_DEG = (45.0, 80.0)
HELD_DISTANCE = (0.4, 0.7)
HELD_ASIDE = (0.25, 0.1)  # of the sheet's middle from the camera's axis, in normalised image coordinates
HELD_TILT_DEG = (10.0, 40.0)
FLANGE_FROM_SHEET = from_rpy((0.0, 0.02, 0.2), (np.pi / 2, 0, 0))  # gripped at its edge
PAPER_THICKNESS = 1e-4
INK_THICKNESS = 5e-6
PAPER_ALBEDO, INK_ALBEDO = 0.8, 0.06


@dataclass(frozen=True, eq=False)
class Sheet:
    """A printed calibration board, in metres."""

    size: Array
    ink: Array  # (N, 2, 2): the lower and upper corner of each black rectangle, from the middle; x right, y down


def board_scene(scene: Scene, sheet: Sheet, rng: Generator) -> Scene:
    """Keep a scene's table and lights, and lay the sheet in place of its parts and bin."""
    offset = np.append(rng.uniform(-0.01, 0.01, 2), PAPER_THICKNESS)
    base_from_sheet = from_rpy(scene.focus + offset, (np.pi, 0, rng.uniform(-np.pi, np.pi)))
    furniture = [body for body in scene.bodies if body.material.kind in ("table", "floor")]
    return _with_sheet(replace(scene, bodies=tuple(furniture)), sheet, base_from_sheet)


def _with_sheet(scene: Scene, sheet: Sheet, base_from_sheet: Transform) -> Scene:
    paper = box((*(-sheet.size / 2), 0), (*(sheet.size / 2), PAPER_THICKNESS))
    ink = Mesh.joined([box((*lower, -INK_THICKNESS), (*upper, 0)) for lower, upper in sheet.ink])
    printed = [
        Body(mesh.moved(base_from_sheet), Material("paper", np.full(3, albedo), texture=Texture.PRINT))
        for mesh, albedo in ((paper, PAPER_ALBEDO), (ink, INK_ALBEDO))
    ]
    textures = scene.textures.copy()
    textures[Texture.PRINT] = 1
    return replace(scene.with_bodies(*printed), textures=textures)


def board_flange_poses(cell: Cell, focus: Points, count: int, rng: Generator) -> list[Transform]:
    """Draw views from all sides, near and far, with the wrist turned up to a quarter turn each way."""
    viewpoints = cell.viewpoints.model_copy(update={"distance": DISTANCE, "elevation_deg": ELEVATION_DEG})
    return [
        base_from_rig @ turn_about_z(rng.uniform(-np.pi, np.pi) / 2) @ invert(cell.flange_from_rig)
        for base_from_rig in viewpoints.draw(focus, count, rng)
    ]


def holding_flange_poses(base_from_camera: Transform, count: int, rng: Generator) -> list[Transform]:
    """Draw poses that show the held sheet to a fixed camera: near and far, tilted to every side, and turned."""
    poses = []
    for _ in range(count):
        direction = np.append(rng.uniform(-1, 1, 2) * HELD_ASIDE, 1)
        tilt = np.radians(rng.uniform(*HELD_TILT_DEG))
        tilt_axis = rng.uniform(-np.pi, np.pi)
        rotation_vector = tilt * np.cos(tilt_axis), tilt * np.sin(tilt_axis), 0
        position = rng.uniform(*HELD_DISTANCE) * direction
        turn = turn_about_z(rng.uniform(-np.pi, np.pi) / 4)
        camera_from_sheet = from_vector(np.array([*rotation_vector, *position])) @ turn
        poses.append(base_from_camera @ camera_from_sheet @ invert(FLANGE_FROM_SHEET))
    return poses


class BoardSimulation(Simulation):
    """A sheet on the table, seen by the cameras of `Simulation(seed, options)`, with the same errors."""

    def __init__(self, seed: int, options: SimOptions, sheet: Sheet, views: int = VIEWS) -> None:
        super().__init__(seed, options)
        rng = np.random.default_rng([seed, 2])
        self.scene = board_scene(self.scene, sheet, rng)
        self.flange_poses = board_flange_poses(self.cell, self.scene.focus, views, rng)
        self.tracer = Tracer(self.scene)


class HeldBoardSimulation(Simulation):
    """The arm shows the sheet to the cell's first fixed camera. The arm itself is not drawn."""

    def __init__(self, seed: int, options: SimOptions, sheet: Sheet, views: int = VIEWS) -> None:
        super().__init__(seed, options)
        self._sheet = sheet
        fixed = next(camera for camera in self.cameras if not camera.on_wrist)
        self.flange_poses = holding_flange_poses(fixed.parent_from_camera, views, np.random.default_rng([seed, 2]))

    def _tracer_at(self, base_from_flange: Transform) -> Tracer:
        return Tracer(_with_sheet(self.scene, self._sheet, base_from_flange @ FLANGE_FROM_SHEET))
