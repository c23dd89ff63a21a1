"""Collision checks and paths for the built-in simulated arm, which has no MoveIt."""

from itertools import pairwise

import numpy as np

from bidcd.capture.arm import ACCELERATION, PlanError
from bidcd.capture.kinematics import Chain
from bidcd.capture.obstacles import Workcell
from bidcd.geometry.arrays import Array

LINK_RADIUS = 0.065
HAND_RADIUS = 0.09
HAND_OFFSET = 0.04  # along the flange's axis
SELF_CONTACT_SPAN = 0.5  # spheres that lie nearer each other along the arm may overlap
STEP = 0.03  # radians between checks
DETOURS = 200


class StraightPaths:
    """The arm as spheres along its links, moving on straight lines in joint space."""

    def __init__(self, chain: Chain, workcell: Workcell) -> None:
        self._chain, self._robot, self._obstacles = chain, workcell.robot, workcell.obstacles
        centres = self._centres(np.array(self._robot.park))
        self._radii = np.append(np.full(len(centres) - 1, LINK_RADIUS), HAND_RADIUS)
        along = np.cumsum(np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=1))
        self._pairs = np.nonzero(along[:, None] - along > SELF_CONTACT_SPAN)

    def is_free(self, joints: Array) -> bool:
        """For one configuration, or for all of a stack."""
        centres, (first, second) = self._centres(joints), self._pairs
        gaps = np.linalg.norm(centres[..., first, :] - centres[..., second, :], axis=-1)
        return bool(np.all(gaps > self._radii[first] + self._radii[second])) and all(
            np.all((solid.distance(centres) > self._radii)[..., 3:])  # the first spheres are the foot
            for solid in self._obstacles
        )

    def plan(self, start: Array, goal: Array) -> tuple[Array, Array]:
        """Waypoints, and the second at which each is due. The arm rests at each."""
        rng, park = np.random.default_rng(0), np.array(self._robot.park)
        detours = np.clip(rng.normal((start + goal + park) / 3, 0.5, (DETOURS, len(goal))), *self._chain.limits.T)
        for path in ([start, goal], [start, park, goal], *([start, via, goal] for via in detours)):
            if all(self.is_free(np.linspace(a, b, int(np.abs(b - a).max() / STEP) + 2)) for a, b in pairwise(path)):
                return np.array(path), np.cumsum([0, *(self._seconds(np.abs(b - a)) for a, b in pairwise(path))])
        raise PlanError("every path that was tried collides")

    def _seconds(self, travel: Array) -> float:
        """A smoothstep peaks at 1.5 times its mean speed, and at 6 times travel over time squared."""
        speed = self._robot.speed
        by_speed = 1.5 * np.max(travel / (speed * self._chain.top_speeds))
        return float(max(by_speed, np.sqrt(6 * travel.max() / (speed * ACCELERATION)), 0.01))

    def _centres(self, joints: Array) -> Array:
        frames = self._chain.frames(joints)
        ends = frames[..., :3, 3]
        starts = np.concatenate([np.zeros_like(ends[..., :1, :]), ends[..., :-1, :]], axis=-2)
        along = np.stack([starts + share * (ends - starts) for share in (0.25, 0.5, 0.75, 1)], axis=-2)
        hand = ends[..., -1:, :] + HAND_OFFSET * frames[..., -1:, :3, 2]
        return np.concatenate([along.reshape(*ends.shape[:-2], -1, 3), hand], axis=-2)


def position_on(waypoints: Array, due: Array, seconds: float) -> Array:
    """Where an arm that follows `StraightPaths.plan` is."""
    progress = float(np.interp(seconds, due, np.arange(len(due))))
    leg = min(int(progress), len(due) - 2)
    share = progress - leg
    return np.asarray(waypoints[leg] + share**2 * (3 - 2 * share) * (waypoints[leg + 1] - waypoints[leg]))
