"""What collection needs of an arm."""

from collections.abc import Callable
from typing import Protocol

from bidcd.capture.kinematics import Chain
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array

ACCELERATION = 4.0  # rad/s² at full speed; a cell's speed scales it
ARRIVED = 0.02  # radians; a torque-controlled arm stops a little short


class PlanError(BidcdError):
    """No path was found. The arm has not moved."""


class MotionError(BidcdError):
    """The arm did not do as it was told, so it must not be told anything more until someone has looked."""


class StoppedError(Exception):
    """The work was called off."""


class Arm(Protocol):
    chain: Chain

    def is_free(self, joints: Array) -> bool:
        """Whether the arm and its payload touch nothing there."""

    def is_at(self, joints: Array) -> bool:
        """Whether fresh joint states show it there."""

    def move_to(self, joints: Array, called_off: Callable[[], bool]) -> None:
        """Return once joint states show the arm there. Stop it, and raise, if the move fails or is called off."""
