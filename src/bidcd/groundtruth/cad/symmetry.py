"""Finding a model's rotational symmetries, and telling whether two models have one shape."""

from dataclasses import dataclass
from itertools import combinations, count, islice
from math import gcd
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.transforms import invert, look_along, rigid
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.oriented_points import normalised
from bidcd.scenes.bop_models import Symmetries

TOLERANCE = 0.01  # of the diameter: a rotated model may differ from itself by so much
FEW_PROBES, SOME_PROBES, ALL_PROBES = 12, 100, 3000  # a rotation is tested on each in turn, and most fail the first
SWEEP_STEPS = 720  # in a whole turn
SWEEP_PRUNING = 8  # one in so many rotations of a sweep is tested on more than a few probes

MAX_ORDER = 100  # of the symmetry about one axis
MAX_GROUP_SIZE = 2 * MAX_ORDER
SAME_ROTATION = 0.02  # radians between two quaternions
UNEVEN_ANGLES = 0.17, 0.5, 1.1, 2.3  # radians. Only a solid of revolution is the same after each

MAX_ISOTROPIC_RATIO = 1.1  # of the largest spread to the smallest, in a shape like a cube that has no principal axes
LARGE_FACES = 8  # of such a shape, whose normals are tried as axes
SAME_AXIS_COSINE = 0.999
SAME_SPREAD, SAME_AREA = 0.005, 0.02  # relative differences


@dataclass(frozen=True, eq=False)
class _RotationTest:
    """Tests which rotations take one model onto another, both in their principal frames."""

    probes: Points  # on the rotated model, in random order
    target: CadModel

    @classmethod
    def of(cls, model: CadModel, target: CadModel) -> Self:
        rng = np.random.default_rng(0)
        samples, _ = model.centred.sampled(ALL_PROBES // 2, rng)
        vertices = rng.permutation(model.centred.vertices)[: ALL_PROBES // 2]  # they mark the small features
        return cls(rng.permutation(np.vstack([samples, vertices])), target)

    def errors(self, rotations: Rotation, probe_count: int) -> Array:
        """Return each rotation's largest distance from one of so many probes to the target."""
        rotated = self.probes[:probe_count] @ rotations.as_matrix().transpose(0, 2, 1)
        return np.asarray(self.target.caster.distances(rotated).max(axis=1))

    def passing(self, rotations: Rotation, max_count: int | None = None) -> list[int]:
        """List the indices of the rotations that fit, or only of the first `max_count` of them."""
        limit = TOLERANCE * self.target.diameter
        kept = np.arange(len(rotations))
        for probe_count in (FEW_PROBES, SOME_PROBES):
            if len(kept):
                kept = kept[self.errors(rotations[kept], probe_count) < limit]
        passing = (int(index) for index in kept if self.errors(rotations[[index]], ALL_PROBES)[0] < limit)
        return list(islice(passing, max_count))

    def best_of(self, sweep: Rotation) -> Rotation | None:
        """Choose the best of a fine sweep of rotations, if it fits."""
        ranking = np.argsort(self.errors(sweep, FEW_PROBES))
        promising = sweep[ranking[: len(sweep) // SWEEP_PRUNING + 1]]
        best = promising[[np.argmin(self.errors(promising, SOME_PROBES))]]
        return best[0] if self.passing(best) else None


def find_symmetries(model: CadModel) -> Symmetries:
    """Find a model's rotational symmetries, in metres in the frame of its file."""
    test = _RotationTest.of(model, model)
    axes = _candidate_axes(model)
    revolution_axes = [axis for axis in axes if _is_axis_of_revolution(axis, test)]
    if revolution_axes:
        flip = _about(_perpendicular(revolution_axes[0]), [np.pi])
        rotations = [flip[0]] if test.passing(flip) else []
    else:
        rotations = _generated_group([rotation for axis in axes for rotation in _generators_about(axis, test)])

    part_from_centred = model.part_from_centred
    discrete = [part_from_centred @ rigid(rotation.as_matrix()) @ invert(part_from_centred) for rotation in rotations]
    # A ball is round about every axis, and two axes are enough to say so.
    continuous = [part_from_centred[:3, :3] @ axis for axis in revolution_axes[:2]]
    return Symmetries(discrete, continuous, part_from_centred[:3, 3])


def have_one_shape(first: CadModel, second: CadModel) -> bool:
    """Tell whether some pose takes one model onto the other. A left-hand part is not its right-hand twin."""
    if not np.allclose(first.spreads, second.spreads, rtol=SAME_SPREAD, atol=0):
        return False
    if not np.isclose(first.centred.area, second.centred.area, rtol=SAME_AREA, atol=0):
        return False

    # Only the axis whose spread is least like the other two is sure to be the same in both models.
    low, middle, high = first.spreads
    shortest_axis, _, longest_axis = np.eye(3)
    is_elongated = high / middle > middle / low
    axis, across = (longest_axis, shortest_axis) if is_elongated else (shortest_axis, longest_axis)
    spins = _about(axis, np.linspace(0, 2 * np.pi, SWEEP_STEPS, endpoint=False))
    flip = _about(across, [np.pi])[0]
    rotation = _RotationTest.of(first, second).best_of(Rotation.concatenate([spins, spins * flip]))
    if rotation is None:
        return False
    # The second model may still have a feature that the first lacks.
    return bool(_RotationTest.of(second, first).passing(Rotation.concatenate([rotation.inv()])))


def _about(axis: Points, angles: ArrayLike) -> Rotation:
    return Rotation.from_rotvec(np.outer(np.asarray(angles), axis))


def _perpendicular(axis: Points) -> Points:
    return look_along((0, 0, 0), axis)[:3, 0]


def _is_axis_of_revolution(axis: Points, test: _RotationTest) -> bool:
    return len(test.passing(_about(axis, UNEVEN_ANGLES))) == len(UNEVEN_ANGLES)


def _candidate_axes(model: CadModel) -> list[Points]:
    """List the principal axes, and for a shape in which those are arbitrary, also the main directions of its faces."""
    axes = list(np.eye(3))
    low, _, high = model.spreads
    if high < MAX_ISOTROPIC_RATIO * low:
        area_vectors = model.centred.area_vectors
        largest = np.argsort(-np.linalg.norm(area_vectors, axis=1))[:LARGE_FACES]
        _, normal_axes = np.linalg.eigh(area_vectors.T @ area_vectors)
        axes += [*normalised(area_vectors[largest]), *normal_axes.T]
    pairs = combinations(range(len(axes)), 2)
    repeats = {later for earlier, later in pairs if abs(axes[earlier] @ axes[later]) > SAME_AXIS_COSINE}
    return [axis for index, axis in enumerate(axes) if index not in repeats]


def _generators_about(axis: Points, test: _RotationTest) -> list[Rotation]:
    """Find the smallest symmetric rotation about an axis, and a symmetric half turn across it, where they exist."""
    order = _symmetry_order(axis, test)
    if order == 1:
        return []
    smallest = _about(axis, [2 * np.pi / order])[0]
    azimuths = np.arange(0, np.pi / order, np.pi / SWEEP_STEPS)
    flip_axes = _about(axis, azimuths).apply(_perpendicular(axis))
    flip = test.best_of(Rotation.from_rotvec(np.pi * flip_axes))
    return [smallest] if flip is None else [smallest, flip]


def _symmetry_order(axis: Points, test: _RotationTest) -> int:
    """Return the highest n for which the model has n-fold symmetry about an axis."""
    orders = np.arange(MAX_ORDER, 1, -1)
    # A small rotation moves nothing far, so each order is first tested on about a third of a whole turn.
    steps = np.array([_coprime_near_third(int(order)) for order in orders])
    orders = orders[test.passing(_about(axis, 2 * np.pi * steps / orders))]
    if len(orders):
        orders = orders[test.passing(_about(axis, 2 * np.pi / orders), max_count=1)]
    return int(orders[0]) if len(orders) else 1


def _coprime_near_third(order: int) -> int:
    return next(step for step in count(max(order // 3, 1)) if gcd(step, order) == 1)


def _generated_group(generators: list[Rotation]) -> list[Rotation]:
    """List all the products of some rotations, except the identity."""
    group = [Rotation.identity()]
    quaternions = [group[0].as_quat()]
    for rotation in group:  # it grows as the loop runs
        for generator in generators:
            product = rotation * generator
            is_new = np.abs(np.dot(quaternions, product.as_quat())).max() < np.cos(SAME_ROTATION)
            if is_new and len(group) < MAX_GROUP_SIZE:
                group.append(product)
                quaternions.append(product.as_quat())
    return group[1:]
