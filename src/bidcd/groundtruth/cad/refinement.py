"""Moving a placed model until it fits every view's colour edges and trusted depth."""

from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import from_vector
from bidcd.groundtruth.cad.contours import Contours
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.readings import Readings
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.sight import Sight
from bidcd.groundtruth.cad.surface_fit import damped_step

# In `Site.unit`: how far an edge or a reading may be from the model and still pull on it, step by step.
WIDTHS = 1.2, 1.2, 0.9, 0.9, 0.7, 0.7, 0.5, 0.5, 0.5, 0.4, 0.4, 0.4
MIN_DEPTH_WIDTH = 0.7
SETTLED = 0.7  # after a larger move, edges and readings are looked up again
MAX_ROUNDS = 3

NO_EDGE = 0.15  # the strength of the chance that none of a point's colour edges is its own
CREASE_WEIGHT = 0.5  # beside an outline's
DEPTH_WEIGHT = 0.5
DAMPING = 2.0


@dataclass(frozen=True, eq=False)
class Refined:
    """A placement with its evidence, whose offsets are from where the model now is."""

    placement: Placement
    contours: Contours
    readings: Readings


def refined(placement: Placement, scene: FusedScene, max_rounds: int = MAX_ROUNDS) -> Refined:
    for _ in range(max_rounds):
        sight = Sight(placement, scene)
        contours, readings = Contours.of(sight), Readings.of(sight)
        move = _best_move(placement, contours, readings)
        placement = replace(placement, base_from_shape=placement.base_from_shape @ from_vector(move))
        travel = np.linalg.norm(move[:3]) * placement.shape.model.diameter / 2 + np.linalg.norm(move[3:])
        if travel < SETTLED * scene.unit:
            break
    contours = replace(contours, offsets=contours.offsets - (contours.jacobian @ move)[:, None])
    return Refined(placement, contours, replace(readings, offsets=readings.offsets - readings.jacobian @ move))


def _best_move(placement: Placement, contours: Contours, readings: Readings) -> Array:
    """Find a small turn and shift by expectation maximisation, since it is not known which colour edge is whose."""
    unit = placement.shape.unit
    is_read = np.isfinite(readings.offsets)
    jacobian = np.vstack([contours.jacobian, readings.jacobian[is_read]]).astype(np.float32)
    edge_offsets, depth_offsets = np.ascontiguousarray(contours.offsets.T), readings.offsets[is_read]
    strengths = np.ascontiguousarray(contours.strengths.T)
    edge_weights = np.where(contours.is_outline, 1, CREASE_WEIGHT)

    move = np.zeros(6, np.float32)
    for width in WIDTHS:
        edges_moved, surface_moved = np.split(jacobian @ move, [len(contours.points)])
        to_edges, to_readings = edge_offsets - edges_moved, depth_offsets - surface_moved
        chances = strengths * closeness(to_edges, width * unit)
        chances *= edge_weights / (chances.sum(axis=0) + NO_EDGE)
        depth_weights = DEPTH_WEIGHT * closeness(to_readings, max(width, MIN_DEPTH_WIDTH) * unit)
        weights = np.concatenate([chances.sum(axis=0), depth_weights])
        pulls = np.concatenate([np.sum(chances * to_edges, axis=0), depth_weights * to_readings])
        equations = jacobian.T @ np.column_stack([weights[:, None] * jacobian, pulls])
        move += damped_step(equations, DAMPING, placement.shape)
    return move


def closeness(offsets: Array, width: float) -> Array:
    """A bell that is 1 at no offset, much like a Gaussian of this width, and 0 beyond three widths."""
    parabola = np.maximum(1 - np.square(offsets / (3 * width)), 0)
    return np.asarray(np.square(np.square(parabola)))
