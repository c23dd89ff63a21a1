"""A table with things below its top: a pocket, a slot and a patch of perforations."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import rigid
from bidcd.sim.shapes import SQUARE, box, tube

POCKET_DEPTH = 0.009
POCKET_SIDE = (0.05, 0.08)
CUT_DEPTH = 0.015  # of the slot and the perforations
SLOT_SIZE = (0.01, 0.12)
HOLE_RADIUS = 0.004
HOLE_PITCH = 0.012
HOLES_A_SIDE = 5
SPACING = 0.09  # along x, from the pocket's middle to the slot's and to the patch's
MAX_SHIFT = 0.05  # along y


@dataclass(frozen=True, eq=False)
class Fixture:
    """The openings in a table. Each is a (2, 2) rectangle in the base frame: its lower x and y, then its upper."""

    top: float  # the table's z
    pocket: Array
    slot: Array
    perforations: Array

    @classmethod
    def draw(cls, focus: Array, rng: Generator) -> Self:
        def rectangle(x_offset: float, size: Array) -> Array:
            middle = focus[:2] + np.array([x_offset, rng.uniform(-MAX_SHIFT, MAX_SHIFT)])
            return np.array([middle - size / 2, middle + size / 2])

        pocket = rectangle(0.0, rng.uniform(*POCKET_SIDE, 2))
        slot = rectangle(-SPACING, np.array(SLOT_SIZE))
        perforations = rectangle(SPACING, np.full(2, HOLES_A_SIDE * HOLE_PITCH))
        return cls(float(focus[2]), pocket, slot, perforations)

    @property
    def pocket_floor(self) -> float:
        """Its z in the base frame."""
        return self.top - POCKET_DEPTH

    @property
    def openings(self) -> list[Array]:
        return [self.pocket, self.slot, self.perforations]

    def cut_into(self, table: Mesh) -> Mesh:
        """Cut the openings into the top of the box `table`."""
        lower, upper = table.vertices.min(axis=0), table.vertices.max(axis=0)
        bottom = self.top - CUT_DEPTH
        solids = [box(lower, (*upper[:2], bottom))]
        solids += [box((*start, bottom), (*end, self.top)) for start, end in self._uncut(lower[:2], upper[:2])]
        solids.append(box((*self.pocket[0], bottom), (*self.pocket[1], self.pocket_floor)))

        pierced_tile = tube(HOLE_RADIUS, HOLE_PITCH / 2, bottom, self.top, SQUARE)
        for column_and_row in product(range(HOLES_A_SIDE), repeat=2):
            middle = self.perforations[0] + HOLE_PITCH * (np.array(column_and_row) + 0.5)
            solids.append(pierced_tile.moved(rigid(translation=(*middle, 0))))
        return Mesh.joined(solids)

    def _uncut(self, lower: Array, upper: Array) -> list[Array]:
        """List rectangles that together cover the table's top, but for the openings."""
        xs, ys = np.sort(np.vstack([lower, upper, *self.openings]), axis=0).T
        cells = [np.transpose(sides) for sides in product(pairwise(xs), pairwise(ys))]
        return [cell for cell in cells if not self._is_open(cell.mean(axis=0))]

    def _is_open(self, point: Array) -> bool:
        return any(np.all((start < point) & (point < end)) for start, end in self.openings)
