"""The cell as boxes: those that stand in it, and those that the wrist carries."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bidcd.config.cell import Cell
from bidcd.config.robot import Robot
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import invert, rigid, transform_points
from bidcd.geometry.workspace import Workspace

# A D415 and its plug, in its colour optical frame.
CAMERA_BODY = ((-0.025, 0.095), (-0.015, 0.015), (-0.025, 0.005))
TABLE_REACH = 1.5
FOOT = 0.2  # half the side of the square that the arm's base stands in


@dataclass(frozen=True, eq=False)
class Solid:
    name: str
    parent_from_centre: Transform
    size: Array

    @classmethod
    def between(cls, name: str, limits: ArrayLike, margin: float = 0.0, parent_from_axes: ArrayLike = rigid()) -> Self:  # noqa: B008
        lower, upper = np.transpose(limits)
        return cls(name, parent_from_axes @ rigid(translation=(lower + upper) / 2), upper - lower + 2 * margin)

    def distance(self, points: Points) -> Array:
        """From points in the parent frame; 0 inside."""
        local = transform_points(invert(self.parent_from_centre), points)
        return np.asarray(np.linalg.norm(np.maximum(np.abs(local) - self.size / 2, 0), axis=-1))


@dataclass(frozen=True)
class Workcell:
    """A cell that has all that moving the arm needs."""

    cell: Cell
    base_frame: str
    robot: Robot
    workspace: Workspace

    @classmethod
    def of(cls, cell: Cell) -> Self:
        if not (cell.base_frame and cell.robot and cell.workspace and cell.wrist_cameras):
            raise BidcdError(
                "To move the arm, the cell file must give base_frame, robot, workspace and a wrist camera."
            )
        for name, camera in cell.wrist_cameras.items():
            if camera.mount.parent != cell.robot.flange:
                raise BidcdError(
                    f"cameras.{name}.mount.parent is {camera.mount.parent}. It must be robot.flange "
                    f"({cell.robot.flange}) or base_frame ({cell.base_frame})."
                )
        return cls(cell, cell.base_frame, cell.robot, cell.workspace)

    @property
    def obstacles(self) -> list[Solid]:
        """In the base frame, grown by the clearance. A cell's own `table` takes the place of ours."""
        margin = self.robot.clearance
        return [
            *([] if "table" in self.cell.obstacles else self._table()),
            Solid.between("parts", self.workspace.limits, margin),
            *(Solid.between(f"obstacles.{name}", box.limits, margin) for name, box in self.cell.obstacles.items()),
            *self._cameras(self.base_frame, margin),
        ]

    @property
    def payload(self) -> list[Solid]:
        """In the flange's frame."""
        bracket = [Solid.between("bracket", self.robot.bracket.limits)] if self.robot.bracket else []
        return [*bracket, *self._cameras(self.robot.flange, 0.0)]

    def _cameras(self, parent: str, margin: float) -> list[Solid]:
        return [
            Solid.between(f"cameras.{name}", CAMERA_BODY, margin, camera.mount.parent_from_camera)
            for name, camera in self.cell.cameras.items()
            if camera.mount.parent == parent
        ]

    def _table(self) -> list[Solid]:
        """All round the arm's foot, and just under it, so that standing on the table is no collision."""
        top = self.workspace.focus[2] + self.robot.clearance
        whole, foot, bottom = (-TABLE_REACH, TABLE_REACH), (-FOOT, FOOT), min(top, 0) - 0.1
        before, behind = (FOOT, TABLE_REACH), (-TABLE_REACH, -FOOT)
        sides = {"front": (before, whole), "back": (behind, whole), "left": (foot, before), "right": (foot, behind)}
        return [
            Solid.between("table.under", (foot, foot, (bottom, min(top, -0.005)))),
            *(Solid.between(f"table.{side}", (x, y, (bottom, top))) for side, (x, y) in sides.items()),
        ]
