"""A printed sheet on the table, recorded as an operator would for calibration."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from bidcd.config.cell import Cell
from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.sim.materials import Material, Texture
from bidcd.sim.scene import Body, Scene
from bidcd.sim.shapes import box
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer

VIEWS = 30
DISTANCE = (0.32, 0.52)
ELEVATION_DEG = (45.0, 80.0)
PAPER_THICKNESS = 1e-4
INK_THICKNESS = 5e-6


@dataclass(frozen=True, eq=False)
class Sheet:
    size: Array
    ink: Array  # (N, 2, 2): the lower and upper corner of each black rectangle, from the middle; x right, y down


def board_scene(scene: Scene, sheet: Sheet, rng: Generator) -> Scene:
    """The scene's table and lights, with the sheet in place of its parts and bin."""
    offset = np.append(rng.uniform(-0.01, 0.01, 2), PAPER_THICKNESS)
    base_from_sheet = from_rpy(scene.focus + offset, (np.pi, 0, rng.uniform(-np.pi, np.pi)))
    paper = box((*(-sheet.size / 2), 0), (*(sheet.size / 2), PAPER_THICKNESS))
    ink = Mesh.joined([box((*lower, -INK_THICKNESS), (*upper, 0)) for lower, upper in sheet.ink])
    furniture = [body for body in scene.bodies if body.material.kind in ("table", "floor")]
    printed = [
        Body(mesh.moved(base_from_sheet), Material("paper", np.full(3, albedo), texture=Texture.PRINT))
        for mesh, albedo in ((paper, 0.8), (ink, 0.06))
    ]
    textures = scene.textures.copy()
    textures[Texture.PRINT] = 1
    return replace(scene, bodies=(*furniture, *printed), textures=textures)


def board_flange_poses(cell: Cell, focus: Points, count: int, rng: Generator) -> list[Transform]:
    """Views from all sides, near and far, with the wrist turned up to a quarter turn each way."""
    viewpoints = cell.viewpoints.model_copy(update={"distance": DISTANCE, "elevation_deg": ELEVATION_DEG})
    return [
        base_from_rig @ from_rpy((0, 0, 0), (0, 0, rng.uniform(-np.pi, np.pi) / 2)) @ invert(cell.flange_from_rig)
        for base_from_rig in viewpoints.draw(focus, count, rng)
    ]


class BoardSimulation(Simulation):
    """Has the cameras of `Simulation(seed, options)`, with the same hand-eye and depth errors."""

    def __init__(self, seed: int, options: SimOptions, sheet: Sheet, views: int = VIEWS) -> None:
        super().__init__(seed, options)
        rng = np.random.default_rng([seed, 2])
        self.scene = board_scene(self.scene, sheet, rng)
        self.flange_poses = board_flange_poses(self.cell, self.scene.focus, views, rng)
        self.tracer = Tracer(self.scene)
