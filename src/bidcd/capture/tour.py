"""Choosing viewpoints that the arm can reach, and the order to visit them in."""

import numpy as np
from numpy.random import Generator

from bidcd.capture.arm import Arm
from bidcd.capture.obstacles import Workcell
from bidcd.capture.ordering import short_order
from bidcd.config.viewpoints import aim_at
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import spherical

# Guesses for inverse kinematics, as a spread in radians around the park pose and a count for each viewpoint.
GUESSES = ((0.2, 2), (1.0, 14))
TRADING_ROUNDS = 12
PARTNERS_PER_ROUND = 4
REDRAWING_ROUNDS = 8
DRAWS_PER_ROUND = 6
REPLACEMENT_DRAWS = 16
SMOOTHING_ROUNDS = 3
MAX_BLIND_ARC = np.radians(90)


class TourPlanner:
    """A viewpoint is a distance, an elevation and an azimuth. A stop is the joint angles that reach one."""

    def __init__(self, arm: Arm, workcell: Workcell, rng: Generator) -> None:
        self._arm, self._rng, self._settings = arm, rng, workcell.cell.viewpoints
        self._focus, self._flange_from_rig = workcell.workspace.focus, workcell.cell.flange_from_rig
        self._park = np.array(workcell.robot.park)

    def plan(self, count: int) -> Array:
        """Draw viewpoints, and return their (count, J) stops in the order of a short tour."""
        views = self._draw(count)
        stops = self._reach(views)
        self._trade(views, stops)
        self._redraw(views, stops)
        for _ in range(SMOOTHING_ROUNDS):
            stops = self._smoothed(stops[short_order(self._park, stops)])
        return stops[short_order(self._park, stops)]

    def replacement(self, stop: Array) -> Array:
        """Another stop on the same side, or the same one if there is none."""
        views = self._draw(REPLACEMENT_DRAWS)
        views[:, 2] = viewpoints_of(self.rig_poses(stop[None]), self._focus)[0, 2]
        found = [other for other in self._reach(views) if not np.isnan(other[0])]
        return min(found, key=lambda other: np.abs(other - self._park).sum(), default=stop)

    def rig_poses(self, stops: Array) -> Transform:
        return self._arm.chain.base_from_flange(stops) @ self._flange_from_rig

    def _draw(self, count: int) -> Array:
        return viewpoints_of(np.array(self._settings.draw(self._focus, count, self._rng)), self._focus)

    def _trade(self, views: Array, stops: Array) -> None:
        """Let each unreachable viewpoint swap its distance and elevation with a reachable one's, in place.

        That changes the spread of no coordinate, where dropping the viewpoint would leave only the easy side.
        """
        for _ in range(TRADING_ROUNDS):
            failed = _failed(stops)
            reached = self._rng.permutation(np.flatnonzero(~np.isnan(stops[:, 0])))
            if not (failed.size and reached.size):
                return
            pair_count = PARTNERS_PER_ROUND * failed.size
            pairs = np.column_stack([np.resize(failed, pair_count), np.resize(reached, pair_count)])
            offers = views[pairs]
            offers[..., :2] = offers[:, ::-1, :2].copy()
            answers = self._reach(offers.reshape(-1, 3)).reshape(len(pairs), 2, -1)
            traded: set[int] = set()
            for pair, offer, answer in zip(pairs, offers, answers, strict=True):
                if not np.isnan(answer).any() and traded.isdisjoint(pair):
                    views[pair], stops[pair] = offer, answer
                    traded.update(pair)

    def _redraw(self, views: Array, stops: Array) -> None:
        """Draw each viewpoint that is still out of reach again: at its own azimuth, and then ever farther from it."""
        lower, upper = np.radians(self._settings.azimuth_deg)
        for drift in np.repeat(np.linspace(0, MAX_BLIND_ARC / 2, REDRAWING_ROUNDS // 2), 2):
            if not (failed := np.repeat(_failed(stops), DRAWS_PER_ROUND)).size:
                return
            offers = self._draw(failed.size)
            offers[:, 2] = views[failed, 2] + self._rng.uniform(-drift, drift, failed.size)
            answers = self._reach(offers)
            good = ~np.isnan(answers[:, 0]) & ((offers[:, 2] - lower) % (2 * np.pi) <= upper - lower + 1e-9)
            stops[failed[good]] = answers[good]
        if (failed := _failed(stops)).size:
            sides = ", ".join(f"{azimuth:.0f}°" for azimuth in np.sort(np.degrees(views[failed, 2]))[:12])
            raise BidcdError(
                f"The arm cannot reach {failed.size} of {len(views)} viewpoints, or any near them (azimuth {sides}). "
                "Move the workspace or the obstacles, or narrow viewpoints.azimuth_deg."
            )

    def _reach(self, views: Array) -> Array:
        """Find for each viewpoint the collision-free stop nearest the park pose, or else NaN."""
        targets = np.array([aim_at(self._focus, *view) for view in views])
        stops = np.full((len(views), len(self._park)), np.nan)
        for spread, count in GUESSES:
            failed = np.repeat(_failed(stops), count)
            guesses = self._rng.normal(self._park, spread, (failed.size, len(self._park)))
            found = self._arm.chain.aim(self._flange_from_rig, targets[failed], guesses)
            for index in np.argsort(np.abs(found - self._park).sum(axis=1)):
                if np.isnan(stops[failed[index], 0]) and self._is_usable(found[index]):
                    stops[failed[index]] = found[index]
        return stops

    def _smoothed(self, stops: Array) -> Array:
        """Bring each stop nearer its neighbours, by the camera's free roll and the arm's redundancy."""
        route = np.vstack([self._park, stops, self._park])
        found = self._arm.chain.aim(self._flange_from_rig, self.rig_poses(stops), (route[:-2] + route[2:]) / 2)
        for index, other in enumerate(found, start=1):
            neighbours = route[[index - 1, index + 1]]
            if np.abs(neighbours - other).sum() < np.abs(neighbours - route[index]).sum() and self._is_usable(other):
                route[index] = other
        return route[1:-1]

    def _is_usable(self, stop: Array) -> bool:
        return not np.isnan(stop[0]) and self._arm.is_free(stop)


def viewpoints_of(poses: Transform, focus: Array) -> Array:
    """(N, 3): distance, and elevation and azimuth in radians."""
    return spherical(poses[:, :3, 3] - focus)


def _failed(stops: Array) -> Array:
    return np.flatnonzero(np.isnan(stops[:, 0]))
