"""Deciding greedily which candidates are really there. The best fit goes first, and competes with its rivals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.continuation import continuing_area
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.point_pairs import PointPairTable
from bidcd.groundtruth.cad.refinement import refine
from bidcd.groundtruth.cad.search import (
    Candidate,
    find_candidates,
    near_symmetric_flips,
    plausible_candidates,
    rotated_variants,
)
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.surface_fit import UnexplainedSurface
from bidcd.groundtruth.cad.verification import Evidence
from bidcd.groundtruth.views import random_subset
from bidcd.parallel import parallel_map

EXPLAINED_WITHIN = 1.4  # in the fused surface's tolerances: a placed model explains the surface that is this near
SCREENING_VIEWS = 8

# One search gives up on a place after so many failures, so that not every model is tried on an unknown object.
MAX_FAILED_SCREENINGS, MAX_FAILED_CONTESTS = 6, 2
SAME_PLACE = 0.7  # between two centres, as a share of the smaller model's radius

MIN_RIVAL_SCORE, MIN_VARIANT_SCORE = 0.65, 0.85  # of the leader's
MAX_CONTENDERS, MAX_FINALISTS = 12, 5
MIN_FINALIST_SCORE = 0.8  # of the best contender's
MIN_LEAD = 0.03  # of the winner's score, over any rival that has a different surface
MAX_PENETRATING = 0.04  # the share of a model's surface that may lie inside another

# Lengths are in `SceneSetup.unit`.
SAME_SURFACE, DIFFERENT_SURFACE = 1.2, 2.5
PENETRATION_DEPTH = 2.0
MAX_CONTINUING_AREA = 25.0


@dataclass(frozen=True, eq=False)
class Rejection:
    evidence: Evidence
    reason: str


class Selection:
    """The placements that are accepted so far, and the fused surface that they leave unexplained."""

    def __init__(self, scene: FusedScene) -> None:
        self.scene = scene
        self.accepted: list[Evidence] = []
        self.rejections: list[Rejection] = []
        self.unexplained = UnexplainedSurface(scene, np.ones(len(scene.surface), bool), free_space_cost=0.0)
        self._screening_scene = replace(scene, views=random_subset(scene.views, SCREENING_VIEWS))
        self._tried: dict[Shape, list[Placement]] = defaultdict(list)

    def search(self, tables: Mapping[Shape, PointPairTable], free_space_cost: float, seed: int) -> None:
        """Search the unexplained surface once, and accept or drop each candidate."""
        self.unexplained = replace(self.unexplained, free_space_cost=free_space_cost)
        waiting = _best_last(find_candidates(tables, self.unexplained, seed))
        failed_screenings: list[Placement] = []
        failed_contests: list[Placement] = []
        while waiting:
            leader = waiting.pop()
            placement = leader.placement
            if (
                _count_at(placement, failed_screenings) >= MAX_FAILED_SCREENINGS
                or _count_at(placement, failed_contests) >= MAX_FAILED_CONTESTS
                or _is_among(placement, self._tried[placement.shape])
            ):
                continue
            self._tried[placement.shape].append(placement)
            if not self._screen(placement).is_promising:
                failed_screenings.append(placement)
                continue
            winner = self._hold_contest(leader, waiting)
            if winner is None:
                failed_contests.append(placement)
                continue
            self._explain(winner)
            waiting = self._rescored(waiting, winner)

    def exclude_containers(self) -> None:
        """Leave out of later searches what does not seem to be a part, such as the walls of a bin."""
        self._keep_unexplained(self.scene.is_part)

    def reject_partial_fits(self) -> None:
        """Take back placements that cover only a piece of an object, which shows once their neighbours are placed."""
        for evidence in list(self.accepted):
            if continuing_area(evidence.placement, self.unexplained) > MAX_CONTINUING_AREA:
                self.accepted.remove(evidence)
                self.rejections.append(Rejection(evidence, "the object goes on where the model ends"))

    def _hold_contest(self, leader: Candidate, others: Sequence[Candidate]) -> Placement | None:
        """Refine the contenders for the leader's place, and accept or reject the best of them.

        Returns the best if it explains the surface there, which it does even when it only ties with a rival.
        """
        contenders = self._contenders(leader, others)
        screened = _best_first(parallel_map(self._screen, contenders))
        front_runner, *runners_up = screened[:MAX_FINALISTS]
        close_behind = [other for other in runners_up if other.score >= MIN_FINALIST_SCORE * front_runner.score]
        best, *rivals = _best_first(parallel_map(self._verify, [front_runner, *close_behind]))

        if reason := best.objection or self._collision(best.placement):
            for contender in contenders:
                self._tried[contender.shape].append(contender)
            self.rejections.append(Rejection(best, reason))
            return None
        if reason := _ambiguity(best, rivals):
            self.rejections.append(Rejection(best, reason))
        else:
            self.accepted.append(best)
        return best.placement

    def _contenders(self, leader: Candidate, others: Sequence[Candidate]) -> list[Placement]:
        """List the leader, its own flips and rotations, and the other strong candidates at its place."""
        strong = [other for other in others if other.score > MIN_RIVAL_SCORE * leader.score]
        rivals = [other for other in strong if leader.placement.overlaps(other.placement)]
        variants = rotated_variants(leader.placement, self.unexplained)
        variants = [variant for variant in variants if variant.score > MIN_VARIANT_SCORE * leader.score]
        by_score = sorted([*rivals, *variants], key=lambda candidate: -candidate.score)
        challengers = near_symmetric_flips(leader.placement) + [candidate.placement for candidate in by_score]

        contenders = [leader.placement]
        for challenger in challengers:
            if len(contenders) < MAX_CONTENDERS and not _is_among(challenger, contenders):
                contenders.append(challenger)
        return contenders

    def _screen(self, placement: Placement) -> Evidence:
        """Refine a placement once in a few views, which is several times as quick as `_verify`."""
        refined = refine(placement, self._screening_scene, max_rounds=1)
        return Evidence.of(refined, self.unexplained, len(self._screening_scene.views))

    def _verify(self, screened: Evidence) -> Evidence:
        """Refine a screened placement in all the views."""
        refined = refine(screened.placement, self.scene)
        return Evidence.of(refined, self.unexplained, len(self.scene.views))

    def _collision(self, placement: Placement) -> str | None:
        """Name the accepted placement that this one would run through, if there is one."""
        for evidence in self.accepted:
            other = evidence.placement
            if other.may_touch(placement) and (_penetrates(placement, other) or _penetrates(other, placement)):
                return f"it would run through {other.shape.model.name}"
        return None

    def _explain(self, placement: Placement) -> None:
        """Take the fused surface on and inside a model out of the search."""
        max_distances = EXPLAINED_WITHIN * self.scene.tolerances
        points = self.scene.surface.points
        distances = placement.distances(points, max_distances.max())
        is_explained = distances < max_distances
        may_be_inside = np.isfinite(distances) & self.unexplained.mask
        is_explained[may_be_inside] |= placement.penetration_depths(points[may_be_inside]) > 0
        self._keep_unexplained(~is_explained)

    def _keep_unexplained(self, is_kept: Array) -> None:
        self.unexplained = replace(self.unexplained, mask=self.unexplained.mask & is_kept)

    def _rescored(self, candidates: Sequence[Candidate], winner: Placement) -> list[Candidate]:
        """Score the candidates near a winner again, on the surface that it leaves unexplained."""
        kept = []
        for candidate in candidates:
            placement = candidate.placement
            if winner.may_touch(placement):
                kept += plausible_candidates(placement.shape, placement.base_from_shape[None], self.unexplained)
            else:
                kept.append(candidate)
        return _best_last(kept)


def _ambiguity(best: Evidence, rivals: Sequence[Evidence]) -> str | None:
    """Name a rival that has a different surface and is nearly as good, if there is one."""
    shape = best.placement.shape
    for rival in rivals:
        is_nearly_as_good = rival.score > (1 - MIN_LEAD) * best.score and not rival.objection
        if is_nearly_as_good and best.placement.hausdorff_distance(rival.placement) > DIFFERENT_SURFACE * shape.unit:
            name = "another pose" if rival.placement.shape is shape else rival.placement.shape.model.name
            return f"{name} fits as well"
    return None


def _penetrates(inner: Placement, outer: Placement) -> bool:
    is_inside = outer.penetration_depths(inner.landmarks) > PENETRATION_DEPTH * outer.shape.unit
    return bool(is_inside.mean() > MAX_PENETRATING)


def _is_among(placement: Placement, others: Sequence[Placement]) -> bool:
    """Tell whether one of the others is the same model in the same pose, or in a symmetric one."""
    tolerance = SAME_SURFACE * placement.shape.unit
    return any(
        other.shape is placement.shape
        and np.linalg.norm(other.centre - placement.centre) < tolerance
        and placement.distances(other.landmarks).max() < tolerance
        for other in others
    )


def _count_at(placement: Placement, others: Sequence[Placement]) -> int:
    """Count the others that are at about the same place."""
    centres = np.reshape([other.centre for other in others], (-1, 3))
    smaller_radii = np.minimum([other.shape.radius for other in others], placement.shape.radius)
    return int(np.count_nonzero(np.linalg.norm(centres - placement.centre, axis=1) < SAME_PLACE * smaller_radii))


def _best_last(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.priority)


def _best_first(contenders: Iterable[Evidence]) -> list[Evidence]:
    return sorted(contenders, key=lambda evidence: -evidence.score)
