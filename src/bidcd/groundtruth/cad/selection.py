"""Deciding which candidates are really there. The best fit goes first, and competes with its rivals for its place."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bidcd.groundtruth.cad.continuation import continuing_area
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.refinement import refined
from bidcd.groundtruth.cad.search import Candidate, find_candidates, near_flips, plausible, turned_variants
from bidcd.groundtruth.cad.shape import Placement, Shape
from bidcd.groundtruth.cad.surface_fit import OpenSurface
from bidcd.groundtruth.cad.verification import Evidence
from bidcd.groundtruth.cad.voting import PairTable
from bidcd.groundtruth.views import spread
from bidcd.parallel import parallel_map

CLAIM = 1.4  # in the scene's tolerances: a placed model takes the fused surface that is this near
GLANCED_VIEWS = 8
# For one place in one search, so that an unknown object does not try every model in every pose.
MAX_GLANCES, MAX_CONTESTS = 6, 2
SAME_PLACE = 0.7  # of the smaller model's radius, between two centres

RIVAL_SCORE, VARIANT_SCORE = 0.65, 0.85  # of the leader's
MAX_CONTENDERS, MAX_FINALISTS = 12, 5
FINALIST_WORTH = 0.8  # of the best at a glance
CLEAR_LEAD = 0.03  # of the winner's worth, over a rival that would make it wrong
MAX_PENETRATING = 0.04  # share of a model's surface

# Lengths are in `Site.unit`.
SAME_SURFACE, OTHER_SURFACE = 1.2, 2.5
PENETRATION = 2.0
MAX_CONTINUING_AREA = 25.0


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
        self.left = OpenSurface(scene, np.ones(len(scene.surface), bool), free_space_cost=0.0)
        self._few_views = replace(scene, views=spread(scene.views, GLANCED_VIEWS))
        self._tried: dict[Shape, list[Placement]] = defaultdict(list)

    def search(self, tables: Mapping[Shape, PairTable], free_space_cost: float, seed: int) -> None:
        """Search the open surface once, and place or drop each candidate."""
        self.left = replace(self.left, free_space_cost=free_space_cost)
        waiting = _best_last(find_candidates(tables, self.left, seed))
        dismissed: list[Placement] = []
        contested: list[Placement] = []
        while waiting:
            leader = waiting.pop()
            place = leader.placement
            is_exhausted = _count_at(place, dismissed) >= MAX_GLANCES or _count_at(place, contested) >= MAX_CONTESTS
            if is_exhausted or self._is_among(place, self._tried[place.shape]):
                continue
            self._tried[place.shape].append(place)
            if not self._glanced(place).is_promising:
                dismissed.append(place)
            elif winner := self._contest(leader, waiting):
                self._claim(winner)
                waiting = self._rescored(waiting, winner)
            else:
                contested.append(place)

    def close_containers(self) -> None:
        """Leave out of later searches what does not seem to be a part, such as the walls of a bin."""
        self.left = replace(self.left, is_open=self.left.is_open & self.scene.is_part)

    def withdraw_pieces(self) -> None:
        """Take back the placements that cover only a piece of something. It shows once their neighbours are placed."""
        for evidence in list(self.placed):
            if continuing_area(evidence.placement, self.left) > MAX_CONTINUING_AREA:
                self.placed.remove(evidence)
                self.doubts.append(Doubt(evidence, "the object goes on where the model ends"))

    def _contest(self, leader: Candidate, others: Sequence[Candidate]) -> Placement | None:
        """Refine the contenders for the leader's place, and judge the best. Returns it if the place is taken."""
        contenders = self._contenders(leader, others)
        glanced = _best_first(parallel_map(self._glanced, contenders))
        finalists = [one for one in glanced[:MAX_FINALISTS] if one.worth >= FINALIST_WORTH * glanced[0].worth]
        best, *rivals = _best_first(parallel_map(self._examined, finalists or glanced[:1]))
        if reason := best.doubt or self._collision(best.placement):
            for contender in contenders:
                self._tried[contender.shape].append(contender)
            self.doubts.append(Doubt(best, reason))
            return None
        if reason := self._ambiguity(best, rivals):
            self.doubts.append(Doubt(best, reason))
        else:
            self.placed.append(best)
        return best.placement

    def _contenders(self, leader: Candidate, others: Sequence[Candidate]) -> list[Placement]:
        strong = (other for other in others if other.score > RIVAL_SCORE * leader.score)
        rivals = [other for other in strong if leader.placement.overlaps(other.placement)]
        variants = turned_variants(leader.placement, self.left)
        variants = [variant for variant in variants if variant.score > VARIANT_SCORE * leader.score]
        by_score = sorted([*rivals, *variants], key=lambda candidate: -candidate.score)
        chosen = [leader.placement]
        for placement in (*near_flips(leader.placement), *(candidate.placement for candidate in by_score)):
            if len(chosen) < MAX_CONTENDERS and not self._is_among(placement, chosen):
                chosen.append(placement)
        return chosen

    def _glanced(self, placement: Placement) -> Evidence:
        """Refine a placement once in a few views, which is several times as quick as in full."""
        roughly = refined(placement, self._few_views, max_rounds=1)
        return Evidence.of(roughly, self.left, len(self._few_views.views))

    def _examined(self, glanced: Evidence) -> Evidence:
        return Evidence.of(refined(glanced.placement, self.scene), self.left, len(self.scene.views))

    def _ambiguity(self, best: Evidence, rivals: Sequence[Evidence]) -> str | None:
        for rival in rivals:
            is_close = rival.worth > (1 - CLEAR_LEAD) * best.worth and not rival.doubt
            if is_close and best.placement.gap_to(rival.placement) > OTHER_SURFACE * self.scene.unit:
                shape = rival.placement.shape
                return f"{'another pose' if shape is best.placement.shape else shape.model.name} fits as well"
        return None

    def _collision(self, placement: Placement) -> str | None:
        for other in (evidence.placement for evidence in self.placed if evidence.placement.may_touch(placement)):
            for inner, outer in ((placement, other), (other, placement)):
                if np.mean(outer.depths_inside(inner.landmarks) > PENETRATION * self.scene.unit) > MAX_PENETRATING:
                    return f"it would run through {other.shape.model.name}"
        return None

    def _claim(self, placement: Placement) -> None:
        reaches = CLAIM * self.scene.tolerances
        points = self.scene.surface.points
        distances = placement.distances(points, reaches.max())
        is_taken, in_box = distances < reaches, np.isfinite(distances) & self.left.is_open
        is_taken[in_box] |= placement.depths_inside(points[in_box]) > 0
        self.left = replace(self.left, is_open=self.left.is_open & ~is_taken)

    def _is_among(self, placement: Placement, others: Sequence[Placement]) -> bool:
        """Whether one of the others is the same model in the same pose, or in a symmetric one."""
        reach = SAME_SURFACE * self.scene.unit
        alike = (other for other in others if other.shape is placement.shape)
        near = (other for other in alike if np.linalg.norm(other.centre - placement.centre) < reach)
        return any(placement.distances(other.landmarks).max() < reach for other in near)

    def _rescored(self, candidates: Sequence[Candidate], winner: Placement) -> list[Candidate]:
        """Score the candidates near a winner again, on the surface that is left."""
        kept = []
        for candidate in candidates:
            placement = candidate.placement
            if winner.may_touch(placement):
                kept += plausible(placement.shape, placement.base_from_shape[None], self.left)
            else:
                kept.append(candidate)
        return _best_last(kept)


def _best_last(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.promise)


def _best_first(evidence: Iterable[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=lambda one: -one.worth)


def _count_at(place: Placement, others: Sequence[Placement]) -> int:
    """Count the placements that are at about the same place."""
    centres = np.reshape([other.centre for other in others], (-1, 3))
    reaches = SAME_PLACE * np.minimum([other.shape.radius for other in others], place.shape.radius)
    return int(np.count_nonzero(np.linalg.norm(centres - place.centre, axis=1) < reaches))
