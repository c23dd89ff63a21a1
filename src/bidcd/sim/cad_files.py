"""A simulated scene's parts as CAD files, whose frames say nothing of where the parts lie."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bidcd.atomic import move_durably, scratch_beside
from bidcd.geometry.arrays import Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert, rigid
from bidcd.scenes.meshes import write_mesh
from bidcd.sim.simulation import Simulation

ORIGIN_SPREAD = 0.05  # metres from a part to its file's origin


@dataclass(frozen=True, eq=False)
class CadPart:
    name: str
    mesh: Mesh  # in metres, in the file's frame
    base_from_part: Transform


def cad_parts(simulation: Simulation) -> list[CadPart]:
    """Give each of a scene's parts a name and a random frame of its own."""
    rng = np.random.default_rng([simulation.seed, 4])
    parts = []
    for number, body in enumerate(body for body in simulation.scene.bodies if body.is_part):
        turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        base_from_part = rigid(turn, rng.normal(body.mesh.vertices.mean(axis=0), ORIGIN_SPREAD))
        name = f"part_{simulation.seed:04d}_{number:02d}.ply"
        parts.append(CadPart(name, body.mesh.moved(invert(base_from_part)), base_from_part))
    return parts


def write_cad_files(simulation: Simulation, folder: Path) -> None:
    """Add a PLY file in millimetres for each of a scene's parts to a folder."""
    for part in cad_parts(simulation):
        with scratch_beside(folder / part.name) as scratch:
            write_mesh(scratch / part.name, Mesh(1000 * part.mesh.vertices, part.mesh.triangles))
            move_durably(scratch / part.name, folder / part.name)
