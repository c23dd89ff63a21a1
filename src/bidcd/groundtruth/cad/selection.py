"""Deciding which candidates are really there. The best fit goes first, and competes with its rivals for its place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.refinement import refined
from bidcd.groundtruth.cad.search import Candidate, plausible, turned_variants
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.verification import Evidence
from bidcd.parallel import parallel_map

CLAIM = 1.4  # in the scene's tolerances: a placed model takes the fused surface that is this near
MAX_CONTESTS = 3  # for one place, so that an unknown object does not try every model in every pose
MAX_RIVALS = 10
RIVAL_SCORE, VARIANT_SCORE = 0.65, 0.85  # of the leader's
MIN_SHARED_SURFACE = 0.3  # for two candidates to be rivals
CLEAR_LEAD = 0.03  # of the winner's worth, over a rival that would make it wrong
MAX_PENETRATING = 0.04  # share of a model's surface

# Lengths are in `Site.unit`.
SAME_SURFACE = 1.2
OTHER_SURFACE = 3.0
PENETRATION = 2.0


@dataclass(frozen=True, eq=False)
class Doubt:
    evidence: Evidence
    reason: str


class Selection:
    """The placements so far, and the fused surface that they leave open."""

    def __init__(self, scene: FusedScene) -> None:
        self.scene = scene
        self.placed: list[Evidence] = []
        self.doubts: list[Doubt] = []
        self.is_open = np.ones(len(scene.surface), bool)
        self._contests = np.zeros(len(scene.surface), int)

    def settle(self, candidates: Sequence[Candidate]) -> None:
        """Place or drop each of the candidates."""
        waiting = sorted(candidates, key=lambda candidate: candidate.score)
        while waiting:
            leader = waiting.pop()
            near = self._near(leader.placement)
            if not near.any() or self._contests[near].mean() > MAX_CONTESTS - 0.5 or self._was_tried(leader.placement):
                continue
            self._contests[near] += 1
            rivals = [other for other in waiting if self._are_rivals(leader, other)]
            waiting = [other for other in waiting if other not in rivals]
            if winner := self._contest(leader, rivals):
                self.is_open &= ~self._near(winner)
                waiting = self._rescored(waiting, winner)

    def _contest(self, leader: Candidate, rivals: list[Candidate]) -> Placement | None:
        """Refine the contenders for one place, and judge the best. Returns it if the place is taken."""
        variants = turned_variants(leader.placement, self.scene, self.is_open)
        variants = [variant for variant in variants if variant.score > VARIANT_SCORE * leader.score]
        contenders = self._distinct([leader, *rivals, *variants])
        best, *others = sorted(parallel_map(self._examined, contenders), key=lambda evidence: -evidence.worth)
        reason = best.doubt or self._collision(best.placement)
        if reason:
            self.doubts.append(Doubt(best, reason))
            return None
        if reason := self._ambiguity(best, others):
            self.doubts.append(Doubt(best, reason))
        else:
            self.placed.append(best)
        return best.placement

    def _examined(self, placement: Placement) -> Evidence:
        return Evidence.of(refined(placement, self.scene), self.scene, self.is_open)

    def _distinct(self, candidates: Sequence[Candidate]) -> list[Placement]:
        chosen: list[Placement] = []
        for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
            if len(chosen) < MAX_RIVALS and not any(self._is_same(candidate.placement, other) for other in chosen):
                chosen.append(candidate.placement)
        return chosen

    def _ambiguity(self, best: Evidence, others: Sequence[Evidence]) -> str | None:
        for other in others:
            is_close = other.worth > (1 - CLEAR_LEAD) * best.worth and not other.doubt
            if is_close and best.placement.gap_to(other.placement) > OTHER_SURFACE * self.scene.unit:
                rival = other.placement.shape
                return f"{'another pose' if rival is best.placement.shape else rival.model.name} fits as well"
        return None

    def _collision(self, placement: Placement) -> str | None:
        for other in (evidence.placement for evidence in self.placed if evidence.placement.may_touch(placement)):
            for inner, outer in ((placement, other), (other, placement)):
                if np.mean(outer.depths_inside(inner.landmarks) > PENETRATION * self.scene.unit) > MAX_PENETRATING:
                    return f"it would run through {other.shape.model.name}"
        return None

    def _near(self, placement: Placement) -> Array:
        reaches = CLAIM * self.scene.tolerances
        return np.asarray(placement.distances(self.scene.surface.points, reaches.max()) < reaches)

    def _is_same(self, first: Placement, second: Placement) -> bool:
        reach = SAME_SURFACE * self.scene.unit
        may_be_same = first.shape is second.shape and np.linalg.norm(first.centre - second.centre) < reach
        return bool(may_be_same and first.distances(second.landmarks).max() < reach)

    def _was_tried(self, placement: Placement) -> bool:
        return any(self._is_same(placement, doubt.evidence.placement) for doubt in self.doubts)

    def _are_rivals(self, leader: Candidate, other: Candidate) -> bool:
        if other.score < RIVAL_SCORE * leader.score or not leader.placement.may_touch(other.placement):
            return False
        reach = PENETRATION * self.scene.unit
        return bool(np.mean(leader.placement.distances(other.placement.landmarks, reach) < reach) > MIN_SHARED_SURFACE)

    def _rescored(self, candidates: Sequence[Candidate], winner: Placement) -> list[Candidate]:
        """Score the candidates near a winner again, on the surface that is left. The best comes last."""
        kept = []
        for candidate in candidates:
            placement = candidate.placement
            if winner.may_touch(placement):
                kept += plausible(placement.shape, placement.base_from_shape[None], self.scene, self.is_open)
            else:
                kept.append(candidate)
        return sorted(kept, key=lambda candidate: candidate.score)
