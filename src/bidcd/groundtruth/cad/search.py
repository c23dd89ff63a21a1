"""Finding the poses in which each model fits the fused surface: voting with point pair features, then ICP."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import from_vector, invert, rigid
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.point_pairs import PointPairTable
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.surface_fit import SurfaceFit, UnexplainedSurface, icp
from bidcd.parallel import parallel_map

REFERENCES_PER_MODEL_AREA = 40  # scene points that vote, on each area as large as the model's
MAX_REFERENCES = 700
CONTAINER_WEIGHT = 0.15  # a point's chance to be a reference if it seems to be on no part. One on a part has 1

SCORED_POINTS = 2000
MIN_MATCHED = 0.17  # of the model's area
MIN_SCORE = 0.3  # of the matched area
MAX_CONTINUED = 0.15  # of the model's extension. With more, the model is sunk in something larger

SPIN_STEPS = 24  # in a whole turn
MIN_COARSE_VARIANT_SCORE = 0.7  # of the best variant's
UNIT_ROTATIONS = np.eye(3, 6)  # one radian about x, y and z, as `from_vector` takes them

# Lengths are in `SceneSetup.unit`.
SAME_POSE = 1.5
NEAR_SYMMETRY = 4.0


@dataclass(frozen=True)
class IcpLevel:
    """One level of coarse-to-fine ICP, after which only the best poses go on."""

    point_count: int
    gates: tuple[float, ...]  # see `icp`
    kept_poses: int

    def fit(self, shape: Shape, poses: Transform, unexplained: UnexplainedSurface) -> Transform:
        return icp(shape, poses, unexplained, self.point_count, self.gates)

    def score(self, shape: Shape, poses: Transform, unexplained: UnexplainedSurface) -> SurfaceFit:
        return SurfaceFit.of(shape, poses, unexplained, 2 * self.point_count)


ICP_LEVELS = (
    IcpLevel(point_count=100, gates=(5, 4, 3), kept_poses=120),
    IcpLevel(point_count=200, gates=(3, 3, 2.5, 2), kept_poses=40),
    IcpLevel(point_count=600, gates=(2.5, 2, 2, 1.5, 1.5), kept_poses=40),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    placement: Placement
    score: float  # in m², as `SurfaceFit.score`

    @property
    def priority(self) -> float:
        """The score times its share of the model's area, so that a large model's poor fit does not come first."""
        return self.score**2 / self.placement.shape.envelope_area


def find_candidates(
    tables: Mapping[Shape, PointPairTable], unexplained: UnexplainedSurface, seed: int
) -> list[Candidate]:
    """Search the unexplained surface for every model. Each seed draws other reference points."""
    scene = unexplained.scene
    surface = scene.surface[unexplained.mask]
    spacings = {table.spacing for table in tables.values()}
    downsampled = {spacing: surface.downsampled(spacing) for spacing in spacings}

    # Sorting by exponential draws is weighted sampling without replacement.
    weights = np.where(scene.is_part[unexplained.mask], 1, CONTAINER_WEIGHT)
    references = surface[np.argsort(np.random.default_rng(seed).exponential(1 / weights))]
    searched_area = weights.sum() * scene.unit**2

    def search(shape: Shape) -> list[Candidate]:
        table = tables[shape]
        wanted_references = int(REFERENCES_PER_MODEL_AREA * (1 + searched_area / shape.envelope_area))
        poses = table.vote(references[: min(wanted_references, MAX_REFERENCES)], downsampled[table.spacing])
        for level in ICP_LEVELS:
            poses = level.fit(shape, poses, unexplained)
            fit = level.score(shape, poses, unexplained)
            scores = np.where(_is_embedded(shape, fit), -np.inf, fit.score)
            poses = poses[_suppress_duplicates(shape, poses, scores, level.kept_poses)]
        return plausible_candidates(shape, poses, unexplained)

    return [candidate for of_model in parallel_map(search, tables) for candidate in of_model]


def rotated_variants(placement: Placement, unexplained: UnexplainedSurface) -> list[Candidate]:
    """Fit a placed model again after rotations about its principal axes, which is where near symmetries lie."""
    shape = placement.shape
    angles = np.linspace(0, 2 * np.pi, SPIN_STEPS, endpoint=False)
    spins = from_vector(angles[:, None, None] * UNIT_ROTATIONS)  # (angles, axes, 4, 4)
    flips = from_vector(np.pi * np.roll(UNIT_ROTATIONS, 1, axis=0))  # for each axis, a half turn across it
    poses = placement.base_from_shape @ np.concatenate([spins, spins @ flips]).reshape(-1, 4, 4)

    coarsest, *finer_levels = ICP_LEVELS
    poses = coarsest.fit(shape, poses, unexplained)
    scores = coarsest.score(shape, poses, unexplained).score
    poses = poses[scores >= MIN_COARSE_VARIANT_SCORE * scores.max()]
    for level in finer_levels:
        poses = level.fit(shape, poses, unexplained)
    return plausible_candidates(shape, poses, unexplained)


def near_symmetric_flips(placement: Placement) -> list[Placement]:
    """List the half turns within a model's bounding box that barely change it. The fused surface cannot judge those."""
    shape = placement.shape
    shape_from_box = rigid(translation=shape.box.centre)
    half_turns = from_vector(np.pi * UNIT_ROTATIONS)
    poses = placement.base_from_shape @ shape_from_box @ half_turns @ invert(shape_from_box)
    flips = [Placement(shape, pose) for pose in poses]
    return [flip for flip in flips if flip.hausdorff_distance(placement) < NEAR_SYMMETRY * shape.unit]


def plausible_candidates(shape: Shape, poses: Transform, unexplained: UnexplainedSurface) -> list[Candidate]:
    """Score (N, 4, 4) poses, and keep those that match enough of the surface and contradict little."""
    fit = SurfaceFit.of(shape, poses, unexplained, SCORED_POINTS)
    matches_enough = fit.matched > MIN_MATCHED * shape.envelope_area
    contradicts_little = (fit.score > MIN_SCORE * fit.matched) & ~_is_embedded(shape, fit)
    kept = np.flatnonzero(matches_enough & contradicts_little)
    return [Candidate(Placement(shape, poses[index]), fit.score[index]) for index in kept]


def _is_embedded(shape: Shape, fit: SurfaceFit) -> Array:
    return fit.continued > MAX_CONTINUED * shape.extension_area


def _suppress_duplicates(shape: Shape, poses: Transform, scores: Array, count: int) -> list[int]:
    """Return the indices of up to `count` poses, by non-maximum suppression.

    Poses are compared by their centres and inertia ellipsoids, which no symmetry changes.
    """
    rotations = poses[:, :3, :3]
    ellipsoids = (rotations * shape.model.spreads) @ rotations.transpose(0, 2, 1)
    signatures = np.column_stack([poses[:, :3, 3], ellipsoids.reshape(-1, 9)])
    remaining = np.argsort(-scores)
    chosen: list[int] = []
    while len(remaining) and len(chosen) < count:
        best = remaining[0]
        chosen.append(best)
        differences = np.linalg.norm(signatures[remaining] - signatures[best], axis=1)
        remaining = remaining[differences > SAME_POSE * shape.unit]
    return chosen
