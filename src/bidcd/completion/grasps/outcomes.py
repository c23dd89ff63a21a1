"""What becomes of a grasp in the true scene, and the count of that over frames."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Mask
from bidcd.scoring import Sums

MIN_KNOWN = 0.9  # of the points that a check reads in the truth, for it to pass
MAX_PENETRATION = 0.002  # of a rigid part of the gripper into a true surface


class GraspOutcome(IntEnum):
    SUCCESS = 0
    COLLISION = 1
    NO_CONTACT = 2
    BAD_NORMAL = 3
    UNKNOWN = 4


def first_outcome(checks: list[tuple[Mask, GraspOutcome]]) -> Array:
    """Give each grasp the outcome of the first condition that holds for it, or else success."""
    conditions, outcomes = zip(*checks, strict=True)
    return np.asarray(np.select(conditions, outcomes, GraspOutcome.SUCCESS))


@dataclass(frozen=True)
class GraspScore(Sums):
    """Counts of grasps, in the order of `GraspOutcome`."""

    succeeded: int = 0
    collision: int = 0
    contact: int = 0
    normal: int = 0
    unknown: int = 0

    @classmethod
    def of(cls, outcomes: Array) -> Self:
        return cls(*np.bincount(outcomes, minlength=len(GraspOutcome)).tolist())

    @property
    def found(self) -> int:
        return self.succeeded + self.failed + self.unknown

    @property
    def failed(self) -> int:
        return self.collision + self.contact + self.normal

    @property
    def failure_share(self) -> tuple[float, float]:
        """The share of the grasps found that fail: if no unknown one does, and if all do. NaN without grasps."""
        found = self.found or float("nan")
        return self.failed / found, (self.failed + self.unknown) / found
