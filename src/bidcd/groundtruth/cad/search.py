"""Finding the poses in which each model fits the fused surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import from_vector
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.oriented_points import OrientedPoints
from bidcd.groundtruth.cad.shape import Placement, Shape
from bidcd.groundtruth.cad.surface_fit import SurfaceFit, fitted
from bidcd.groundtruth.cad.voting import PairTable
from bidcd.parallel import parallel_map

REFERENCES_PER_MODEL_AREA = 60  # scene points that vote, on an area as large as the model's
MAX_REFERENCES = 1200
CONTAINER_PRIORITY = 0.15  # of a point's chance to be a reference, if it seems to be on no part
ROUGH_POINTS, FINE_POINTS, SCORED_POINTS = 150, 600, 2000
ROUGH_GATES = np.array([5, 4, 3, 2.5, 2])
FINE_GATES = np.array([3, 3, 2.5, 2, 2, 1.5, 1.5, 1.5])
MAX_FITTED = 80  # poses of one model that get the fine fit
SAME_POSE = 1.5  # in `Site.unit`
MIN_SCORE = 0.06  # of the model's area
MIN_SCORE_OF_MATCHED = 0.3
SPIN_STEPS = 24


@dataclass(frozen=True, eq=False)
class Candidate:
    placement: Placement
    score: float  # m², as `SurfaceFit.score`


def find_candidates(
    tables: dict[Shape, PairTable], scene: FusedScene, is_open: Array, seed: int
) -> list[Candidate]:
    """Search the scene's points that are marked `is_open`. Each seed lets other points vote."""
    surface = scene.surface[is_open]
    thinned = {spacing: surface.thinned(spacing) for spacing in {table.spacing for table in tables.values()}}
    priorities = np.where(scene.is_part[is_open], 1, CONTAINER_PRIORITY)
    references = surface[np.argsort(np.random.default_rng(seed).exponential(1 / priorities))]
    area = priorities.sum() * scene.unit**2

    def search(shape: Shape) -> list[Candidate]:
        table = tables[shape]
        count = min(int(REFERENCES_PER_MODEL_AREA * (1 + area / shape.envelope_area)), MAX_REFERENCES)
        poses = table.vote(references[:count], thinned[table.spacing])
        poses = fitted(shape, poses, scene, is_open, ROUGH_POINTS, ROUGH_GATES)
        scores = SurfaceFit.of(shape, poses, scene, is_open, 2 * ROUGH_POINTS).score
        poses = poses[_best_distinct(shape, poses, scores)]
        poses = fitted(shape, poses, scene, is_open, FINE_POINTS, FINE_GATES)
        scores = SurfaceFit.of(shape, poses, scene, is_open, SCORED_POINTS).score
        return plausible(shape, poses[_best_distinct(shape, poses, scores)], scene, is_open)

    return [candidate for found in parallel_map(search, tables) for candidate in found]


def turned_variants(placement: Placement, scene: FusedScene, is_open: Array) -> list[Candidate]:
    """Fit a placed model again after turns about its principal axes, which is where near symmetries lie."""
    shape = placement.shape
    angles = np.linspace(0, 2 * np.pi, SPIN_STEPS, endpoint=False)
    spins = from_vector(angles[:, None, None] * np.eye(3, 6))  # by angle and axis
    flips = from_vector(np.pi * np.roll(np.eye(3, 6), 1, axis=0))
    poses = placement.base_from_shape @ np.concatenate([spins, spins @ flips]).reshape(-1, 4, 4)
    poses = fitted(shape, poses, scene, is_open, ROUGH_POINTS, ROUGH_GATES)
    return plausible(shape, fitted(shape, poses, scene, is_open, FINE_POINTS, FINE_GATES), scene, is_open)


def plausible(shape: Shape, poses: Transform, scene: FusedScene, is_open: Array) -> list[Candidate]:
    """Score poses, and keep those that match enough of the surface and contradict little."""
    fit = SurfaceFit.of(shape, poses, scene, is_open, SCORED_POINTS)
    is_kept = fit.score > np.maximum(MIN_SCORE * shape.envelope_area, MIN_SCORE_OF_MATCHED * fit.matched)
    return [Candidate(Placement(shape, poses[index]), fit.score[index]) for index in np.flatnonzero(is_kept)]


def _best_distinct(shape: Shape, poses: Transform, scores: Array) -> list[int]:
    """Choose the best poses that differ in their centre or inertia ellipsoid, which no symmetry changes."""
    rotations = poses[:, :3, :3]
    ellipsoids = rotations * shape.model.spreads @ rotations.transpose(0, 2, 1)
    signatures = np.column_stack([poses[:, :3, 3], ellipsoids.reshape(-1, 9)])
    waiting, chosen = np.argsort(-scores), list[int]()
    while len(waiting) and len(chosen) < MAX_FITTED:
        chosen.append(waiting[0])
        waiting = waiting[np.linalg.norm(signatures[waiting] - signatures[waiting[0]], axis=1) > SAME_POSE * shape.unit]
    return chosen
