"""The record of the CAD models that `bidcd gt --parts` placed in a scene. Lengths are metres, in the base frame."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from bidcd.geometry.arrays import Transform
from bidcd.scenes.record import Record

Point: TypeAlias = tuple[float, float, float]
MatrixRow: TypeAlias = tuple[float, float, float, float]
ComparedDepth: TypeAlias = Literal["raw", "fused", "completed"]


class PartResidual(Record):
    """How far one kind of depth is from a placed model, over the pixels that show the model."""

    holes: float  # share of those pixels
    within_2mm: float  # share of those pixels. A hole is not within 2 mm
    mae_mm: float  # the mean absolute error, over the pixels that have a value


class PartPlace(Record):
    """Which model is meant, and where."""

    name: str  # of its CAD file
    centre: Point  # of its surface
    diameter: float

    def __str__(self) -> str:
        x, y, z = self.centre
        return f"{self.name} at ({x:.3f}, {y:.3f}, {z:.3f}) m"


class PlacedPart(PartPlace):
    """A model that fits, and that was drawn into the ground truth."""

    object_id: int  # BOP's obj_id, which is the same in all of a dataset's scenes
    base_from_part: tuple[MatrixRow, MatrixRow, MatrixRow, MatrixRow]  # the part's frame is that of its CAD file
    residuals: dict[ComparedDepth, PartResidual] = Field(default_factory=dict)

    @property
    def place(self) -> PartPlace:
        return PartPlace(name=self.name, centre=self.centre, diameter=self.diameter)

    @property
    def pose(self) -> Transform:
        return np.array(self.base_from_part)


class UnsurePart(PartPlace):
    """A model that nearly fits. The fused surface was kept there."""

    reason: str


class KnownParts(Record):
    """The `known_parts` entry of scene.json."""

    models: int  # how many CAD models were looked for
    placed: tuple[PlacedPart, ...] = ()  # in the order of each frame's entries in scene_gt.json
    unsure: tuple[UnsurePart, ...] = ()
