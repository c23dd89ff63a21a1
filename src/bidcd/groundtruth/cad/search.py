"""Finding the poses in which each model fits the fused surface."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import from_vector, invert, rigid
from bidcd.groundtruth.cad.shape import Placement, Shape
from bidcd.groundtruth.cad.surface_fit import OpenSurface, SurfaceFit, fitted
from bidcd.groundtruth.cad.voting import PairTable
from bidcd.parallel import parallel_map

REFERENCES_PER_MODEL_AREA = 40  # scene points that vote, on an area as large as the model's
MAX_REFERENCES = 700
CONTAINER_PRIORITY = 0.15  # of a point's chance to be a reference, if it seems to be on no part
SCORED_POINTS = 2000
SAME_POSE, NEAR_FLIP = 1.5, 4.0  # in `Site.unit`
MIN_MATCHED = 0.17  # of the model's area
MIN_SCORE_OF_MATCHED = 0.3
MAX_CONTINUED = 0.15  # of its skirt. With more, the model is sunk in something larger
SPIN_STEPS = 24
ROUGH_VARIANT_SCORE = 0.7  # of the best one


@dataclass(frozen=True)
class Stage:
    """A run of ICP, after which only the best poses go on."""

    points: int
    gates: tuple[float, ...]
    survivors: int


STAGES = Stage(100, (5, 4, 3), 120), Stage(200, (3, 3, 2.5, 2), 40), Stage(600, (2.5, 2, 2, 1.5, 1.5), 40)


@dataclass(frozen=True, eq=False)
class Candidate:
    placement: Placement
    score: float  # m², as `SurfaceFit.score`

    @property
    def promise(self) -> float:
        """The score times its share of the model, so that a large model's poor fit does not come first."""
        return self.score**2 / self.placement.shape.envelope_area


def find_candidates(tables: Mapping[Shape, PairTable], left: OpenSurface, seed: int) -> list[Candidate]:
    """Search the open surface for every model. Each seed lets other points vote."""
    scene, is_open = left.scene, left.is_open
    surface = scene.surface[is_open]
    thinned = {spacing: surface.thinned(spacing) for spacing in {table.spacing for table in tables.values()}}
    priorities = np.where(scene.is_part[is_open], 1, CONTAINER_PRIORITY)
    references = surface[np.argsort(np.random.default_rng(seed).exponential(1 / priorities))]
    area = priorities.sum() * scene.unit**2

    def search(shape: Shape) -> list[Candidate]:
        table = tables[shape]
        count = min(int(REFERENCES_PER_MODEL_AREA * (1 + area / shape.envelope_area)), MAX_REFERENCES)
        poses = table.vote(references[:count], thinned[table.spacing])
        for stage in STAGES:
            poses = fitted(shape, poses, left, stage.points, stage.gates)
            fit = SurfaceFit.of(shape, poses, left, 2 * stage.points)
            scores = np.where(fit.continued > MAX_CONTINUED * shape.skirt_area, -np.inf, fit.score)
            poses = poses[_best_distinct(shape, poses, scores, stage.survivors)]
        return plausible(shape, poses, left)

    return [candidate for found in parallel_map(search, tables) for candidate in found]


def turned_variants(placement: Placement, left: OpenSurface) -> list[Candidate]:
    """Fit a placed model again after turns about its principal axes, which is where near symmetries lie."""
    shape = placement.shape
    angles = np.linspace(0, 2 * np.pi, SPIN_STEPS, endpoint=False)
    spins = from_vector(angles[:, None, None] * np.eye(3, 6))  # by angle and axis
    flips = from_vector(np.pi * np.roll(np.eye(3, 6), 1, axis=0))
    poses = placement.base_from_shape @ np.concatenate([spins, spins @ flips]).reshape(-1, 4, 4)
    first, *later = STAGES
    poses = fitted(shape, poses, left, first.points, first.gates)
    scores = SurfaceFit.of(shape, poses, left, 2 * first.points).score
    poses = poses[scores >= ROUGH_VARIANT_SCORE * scores.max()]
    for stage in later:
        poses = fitted(shape, poses, left, stage.points, stage.gates)
    return plausible(shape, poses, left)


def near_flips(placement: Placement) -> list[Placement]:
    """List the half turns in a model's bounding box that barely change it. The fused surface cannot judge those."""
    shape = placement.shape
    middle = rigid(translation=shape.box.centre)
    poses = placement.base_from_shape @ middle @ from_vector(np.pi * np.eye(3, 6)) @ invert(middle)
    flips = (Placement(shape, pose) for pose in poses)
    return [flip for flip in flips if flip.gap_to(placement) < NEAR_FLIP * shape.unit]


def plausible(shape: Shape, poses: Transform, left: OpenSurface) -> list[Candidate]:
    """Score poses, and keep those that match enough of the surface and contradict little."""
    fit = SurfaceFit.of(shape, poses, left, SCORED_POINTS)
    is_kept = (fit.matched > MIN_MATCHED * shape.envelope_area) & (fit.score > MIN_SCORE_OF_MATCHED * fit.matched)
    is_kept &= fit.continued <= MAX_CONTINUED * shape.skirt_area
    return [Candidate(Placement(shape, poses[index]), fit.score[index]) for index in np.flatnonzero(is_kept)]


def _best_distinct(shape: Shape, poses: Transform, scores: Array, count: int) -> list[int]:
    """Choose the best poses that differ in their centre or inertia ellipsoid, which no symmetry changes."""
    rotations = poses[:, :3, :3]
    ellipsoids = rotations * shape.model.spreads @ rotations.transpose(0, 2, 1)
    signatures = np.column_stack([poses[:, :3, 3], ellipsoids.reshape(-1, 9)])
    waiting, chosen = np.argsort(-scores), list[int]()
    while len(waiting) and len(chosen) < count:
        chosen.append(waiting[0])
        waiting = waiting[np.linalg.norm(signatures[waiting] - signatures[waiting[0]], axis=1) > SAME_POSE * shape.unit]
    return chosen
