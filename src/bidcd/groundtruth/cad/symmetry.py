"""The turns that leave a model as it was, and whether two models have one shape."""

from dataclasses import dataclass
from itertools import combinations, count, islice
from math import gcd

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.transforms import invert, look_along, rigid
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.oriented_points import normalised
from bidcd.scenes.bop_models import Symmetries

TOLERANCE = 0.01  # of the diameter: by so much a turned model may differ from itself
PROBES = 12, 100, 3000  # points that a turn is tested on, in turn. Few survive the first
MAX_ORDER = 100  # of the turns about one axis
MAX_TURNS = 2 * MAX_ORDER
LARGE_FACES = 8  # whose normals are tried as axes, for shapes like a cube that have no principal ones
ALIKE = 0.02  # by this share two spreads, or areas, may differ and be the same
SWEEP_STEPS = 720  # in a whole turn
SAME_TURN = 0.02  # radians
UNEVEN_ANGLES = 0.17, 0.5, 1.1, 2.3  # radians: only a round shape is the same after each


@dataclass(frozen=True, eq=False)
class _Match:
    """Tests which rotations take one model onto another, both in their principal frames."""

    probes: Points
    target: CadModel

    @classmethod
    def of(cls, model: CadModel, target: CadModel) -> "_Match":
        rng = np.random.default_rng(0)
        half = PROBES[-1] // 2  # vertices are where the small features are
        points = [model.centred.sampled(half, rng)[0], rng.permutation(model.centred.vertices)[:half]]
        return cls(rng.permutation(np.vstack(points)), target)

    def errors(self, turns: Rotation, probes: int) -> Array:
        """By turn, the largest distance from one of so many probes to the target."""
        turned = self.probes[:probes] @ turns.as_matrix().transpose(0, 2, 1)
        return np.asarray(self.target.caster.distances(turned).max(axis=1))

    def fits(self, turns: Rotation, *, first_only: bool = False) -> list[int]:
        """List the indices of the turns that fit. With `first_only`, the search ends at the earliest."""
        limit, kept = TOLERANCE * self.target.diameter, np.arange(len(turns))
        for probes in PROBES[:-1]:
            kept = kept[self.errors(turns[kept], probes) < limit] if len(kept) else kept
        fitting = (int(index) for index in kept if self.errors(turns[[index]], PROBES[-1])[0] < limit)
        return list(islice(fitting, 1 if first_only else None))

    def best_fit(self, turns: Rotation) -> Rotation | None:
        """Choose the best of a fine sweep of turns, if it fits."""
        promising = turns[np.argsort(self.errors(turns, PROBES[0]))[: len(turns) // 8 + 1]]
        best = promising[[np.argmin(self.errors(promising, PROBES[1]))]]
        return best[0] if self.fits(best) else None


def find_symmetries(model: CadModel) -> Symmetries:
    """Find a model's rotational symmetries, in the frame of its file."""
    match, axes = _Match.of(model, model), _likely_axes(model)
    round_axes = [axis for axis in axes if len(match.fits(_about(axis, UNEVEN_ANGLES))) == len(UNEVEN_ANGLES)]
    if round_axes:
        flip = _about(look_along((0, 0, 0), round_axes[0])[:3, 0], [np.pi])
        turns = [flip[0]] if match.fits(flip) else []
    else:
        turns = _group([turn for axis in axes for turn in _turns_about(axis, match)])

    part_from_centred = model.part_from_centred
    discrete = [part_from_centred @ rigid(turn.as_matrix()) @ invert(part_from_centred) for turn in turns]
    # A ball is round about every axis, and two say so.
    continuous = [part_from_centred[:3, :3] @ axis for axis in round_axes[:2]]
    return Symmetries(discrete, continuous, part_from_centred[:3, 3])


def have_one_shape(first: CadModel, second: CadModel) -> bool:
    """Whether some pose takes one model onto the other. A left-hand part is not its right-hand twin."""
    if not np.allclose(first.spreads, second.spreads, rtol=ALIKE / 4, atol=0):
        return False
    if not np.isclose(first.centred.area, second.centred.area, rtol=ALIKE, atol=0):
        return False
    # Only the axis whose spread is least like the others' is sure to be the same in both.
    low, middle, high = first.spreads
    axis, across = np.eye(3)[[2, 0] if high / middle > middle / low else [0, 2]]
    spins = _about(axis, np.linspace(0, 2 * np.pi, SWEEP_STEPS, endpoint=False))
    match = _Match.of(first, second)
    turn = match.best_fit(Rotation.concatenate([spins, spins * _about(across, [np.pi])[0]]))
    return turn is not None and bool(_Match.of(second, first).fits(Rotation.concatenate([turn.inv()])))


def _about(axis: Points, angles: ArrayLike) -> Rotation:
    return Rotation.from_rotvec(np.outer(np.asarray(angles), axis))


def _likely_axes(model: CadModel) -> list[Points]:
    axes = list(np.eye(3))
    low, _, high = model.spreads
    if high < (1 + 5 * ALIKE) * low:
        area_vectors = model.centred.area_vectors
        largest = np.argsort(-np.linalg.norm(area_vectors, axis=1))[:LARGE_FACES]
        axes += [*normalised(area_vectors[largest]), *np.linalg.eigh(area_vectors.T @ area_vectors)[1].T]
    repeats = {later for (_, one), (later, other) in combinations(enumerate(axes), 2) if abs(one @ other) > 0.999}
    return [axis for index, axis in enumerate(axes) if index not in repeats]


def _turns_about(axis: Points, match: _Match) -> list[Rotation]:
    """Find the smallest turn about an axis that fits, and a half turn across that axis."""
    orders = np.arange(MAX_ORDER, 1, -1)
    # A small turn moves nothing far, so each order is tested on about a third of a whole turn as well.
    orders = orders[match.fits(_about(axis, 2 * np.pi * _coprime_near_third(orders) / orders))]
    orders = orders[match.fits(_about(axis, 2 * np.pi / orders), first_only=True)] if len(orders) else orders
    if not len(orders):
        return []
    azimuths = np.arange(0, np.pi / orders[0], 2 * np.pi / SWEEP_STEPS / 2)
    flips = Rotation.from_rotvec(np.pi * _about(axis, azimuths).apply(look_along((0, 0, 0), axis)[:3, 0]))
    flip = match.best_fit(flips)
    return [_about(axis, [2 * np.pi / orders[0]])[0], *([] if flip is None else [flip])]


def _coprime_near_third(orders: Array) -> Array:
    return np.array([next(step for step in count(max(order // 3, 1)) if gcd(step, order) == 1) for order in orders])


def _group(generators: list[Rotation]) -> list[Rotation]:
    """List all the turns that these give when they are combined, but for no turn at all."""
    turns = [Rotation.identity()]
    known = [turns[0].as_quat()]
    for turn in turns:
        for product in (turn * generator for generator in generators):
            if len(turns) < MAX_TURNS and np.abs(np.dot(known, product.as_quat())).max() < np.cos(SAME_TURN):
                turns.append(product)
                known.append(product.as_quat())
    return turns[1:]
