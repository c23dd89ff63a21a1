"""The arm, and the boxes that it must keep out of."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from bidcd.config.settings import Metres, Range, Section
from bidcd.geometry.arrays import Array

Angle = Annotated[float, Field(ge=-7, le=7)]  # radians: the limits catch most angles that were typed in degrees
Text = Annotated[str, StringConstraints(min_length=1)]  # a key left blank reads as ""
RosName = Annotated[str, StringConstraints(pattern=r"^/?[A-Za-z]\w*(/[A-Za-z]\w*)*$")]


class Box(Section):
    """A box along the axes of a frame, as lower and upper limits in metres."""

    x: Range[Metres]
    y: Range[Metres]
    z: Range[Metres]

    @property
    def limits(self) -> Array:
        return np.array([self.x, self.y, self.z])


class Robot(Section):
    """The arm that carries the wrist cameras."""

    group: Text  # in the SRDF
    flange: Text  # the link that carries the cameras
    controller: RosName  # a joint_trajectory_controller
    srdf: Text
    urdf: Text | None = None  # for simulation, and for the collision shapes that a real arm's model must have
    xacro_args: dict[str, str] = Field(default_factory=dict)
    # Each joint's range, in order from the base to the flange. Published models often allow more than the arm does.
    joints: dict[str, Range[Angle]] = Field(min_length=1)
    park: tuple[Angle, ...]  # where the arm waits between scenes
    speed: float = Field(0.15, gt=0, le=1)  # share of each joint's top speed
    clearance: float = Field(0.02, ge=0, le=0.2)  # metres added around the table, the workspace and each obstacle
    bracket: Box | None = None  # what carries the cameras, in the flange's frame

    @model_validator(mode="after")
    def _park_is_possible(self) -> Self:
        if len(self.park) != len(self.joints):
            raise ValueError(f"park has {len(self.park)} angles for {len(self.joints)} joints")
        for angle, (joint, (lower, upper)) in zip(self.park, self.joints.items(), strict=True):
            if not lower <= angle <= upper:
                raise ValueError(f"park puts {joint} at {angle}, outside its limits")
        return self
