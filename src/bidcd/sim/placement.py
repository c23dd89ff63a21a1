"""Laying parts down: at rest on the table, or dropped onto a pile."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import from_rpy, invert, look_along, rigid

CELL_SIZE = 0.0015  # of the height maps
MANY_PLACES, FEW_PLACES = 40, 3  # for each part to choose from: with few, parts land on each other
MAX_PILE_HEIGHT = 0.05  # height at which a part may still be laid on others
BLOCKED_HEIGHT = 1.0  # a height at which none is laid


def centre_of_mass(mesh: Mesh) -> Array:
    """Find the centre of mass of the mesh as a thin shell, which also suits meshes that are not watertight."""
    areas = np.linalg.norm(mesh.area_vectors, axis=1)
    return np.asarray(np.average(mesh.vertices[mesh.triangles].mean(axis=1), axis=0, weights=areas))


def at_rest(mesh: Mesh, rng: Generator) -> Mesh:
    """Topple the part from a random side until its centre of mass is over the face that it lies on."""
    mesh = mesh.moved(rigid(translation=-centre_of_mass(mesh)))
    faces = ConvexHull(mesh.vertices).equations
    normals, heights = faces[:, :3], np.maximum(-faces[:, 3], 1e-6)
    down = rng.normal(size=3)
    for _ in range(len(faces)):
        previous, down = down, normals[np.argmax(normals @ down / heights)]
        if np.array_equal(previous, down):
            break
    return mesh.moved(invert(look_along((0, 0, 0), -down, roll=rng.uniform(0, 2 * np.pi))))


def lay_down(
    parts: Iterable[Mesh],
    lower: Array,
    upper: Array,
    floor: float,
    pile: bool,
    rng: Generator,
    places: int = MANY_PLACES,
    *,
    taken: Iterable[Array] = (),
    upright: bool = False,
) -> list[Mesh]:
    """Put each part in the lowest of some random places in the rectangle. One that finds no room is left out.

    `taken` are rectangles to keep clear, each as its lower and upper corner. `upright` parts are not toppled first.
    """
    heights = np.zeros(np.ceil((upper - lower) / CELL_SIZE).astype(int))
    for rectangle in taken:
        start, end = np.maximum((rectangle - lower) / CELL_SIZE, 0).astype(int)
        heights[start[0] : end[0] + 1, start[1] : end[1] + 1] = BLOCKED_HEIGHT
    placed = []
    for part in parts:
        if not upright:
            part = at_rest(part, rng)
        if pile and heights.any():
            part = part.moved(from_rpy((0, 0, 0), rng.normal(0, 0.2, 3)))
        part = part.moved(rigid(translation=-part.vertices.min(axis=0)))
        bottom, top = _height_maps(part)
        room = np.subtract(heights.shape, bottom.shape)
        if room.min() <= 0:
            continue
        corners = rng.integers(0, room, (places, 2))
        windows = [heights[x : x + bottom.shape[0], y : y + bottom.shape[1]] for x, y in corners]
        lifts = [max(float(np.max(window - bottom)), 0.0) for window in windows]
        best = int(np.argmin(lifts))
        if lifts[best] <= (MAX_PILE_HEIGHT if pile else 0):
            np.maximum(windows[best], top + lifts[best], out=windows[best])
            x, y = lower + CELL_SIZE * corners[best]
            placed.append(part.moved(rigid(translation=(x, y, floor + lifts[best]))))
    return placed


def _height_maps(part: Mesh) -> tuple[Array, Array]:
    """Give the part's lowest and highest z over a grid; +inf and -inf beside it."""
    width, length, height = part.vertices.max(axis=0)
    xs, ys = (np.arange(CELL_SIZE / 2, side + CELL_SIZE, CELL_SIZE) for side in (width, length))
    x, y = np.meshgrid(xs, ys, indexing="ij")
    caster = Raycaster(part)

    def distance(z: float, direction: float) -> Array:
        vertical_rays = np.stack(np.broadcast_arrays(x, y, z, 0, 0, direction), axis=-1)
        hits = caster.cast(vertical_rays.astype(np.float32))
        return np.where(hits.triangle >= 0, np.maximum(hits.distance - CELL_SIZE, 0), np.inf)

    return distance(-CELL_SIZE, 1), height - distance(height + CELL_SIZE, -1)
