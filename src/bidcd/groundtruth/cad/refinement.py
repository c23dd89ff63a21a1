"""Refining a model's pose until it fits the colour edges and the trusted depth of every view."""

from dataclasses import dataclass, replace

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.transforms import from_vector
from bidcd.groundtruth.cad.contours import Contours, robust_weight
from bidcd.groundtruth.cad.depth_samples import DepthSamples
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.surface_fit import damped_step
from bidcd.groundtruth.cad.visibility import PlacementViews

# Lengths are in `SceneSetup.unit`.
WIDTHS = 1.2, 1.2, 0.9, 0.9, 0.7, 0.7, 0.5, 0.5, 0.5, 0.4, 0.4, 0.4  # of the robust weight, in each iteration
MIN_DEPTH_WIDTH = 0.7
CONVERGED = 0.7  # after a larger motion, the edges and readings are looked up again

MAX_ROUNDS = 3
OUTLIER_LIKELIHOOD = 0.15  # that none of the colour edges on a search line is the model's
CREASE_WEIGHT, DEPTH_WEIGHT = 0.5, 0.5  # a point on an outline has 1
DAMPING = 2.0


@dataclass(frozen=True, eq=False)
class Refined:
    """A refined placement with its measurements, whose offsets are from where the model now is."""

    placement: Placement
    contours: Contours
    depths: DepthSamples


def refine(placement: Placement, scene: FusedScene, max_rounds: int = MAX_ROUNDS) -> Refined:
    """Look up the colour edges and depth readings near a model and move it onto them, until it stays where it is."""
    shape = placement.shape
    for _ in range(max_rounds):
        seen = PlacementViews(placement, scene)
        contours = Contours.of(seen)
        depths = DepthSamples.of(seen)
        motion = _estimate_motion(shape, contours, depths)
        placement = Placement(shape, placement.base_from_shape @ from_vector(motion))

        angle, shift = np.linalg.norm(motion[:3]), np.linalg.norm(motion[3:])
        if angle * shape.model.diameter / 2 + shift < CONVERGED * scene.unit:
            break
    contours = replace(contours, offsets=contours.offsets - (contours.jacobian @ motion)[:, None])
    depths = replace(depths, offsets=depths.offsets - depths.jacobian @ motion)
    return Refined(placement, contours, depths)


def _estimate_motion(shape: Shape, contours: Contours, depths: DepthSamples) -> Array:
    """Find a small rotation vector and translation, in the shape frame.

    This is expectation maximisation, since it is not known which colour edge on a search line is the model's.
    """
    has_reading = np.isfinite(depths.offsets)
    jacobian = np.vstack([contours.jacobian, depths.jacobian[has_reading]]).astype(np.float32)
    depth_offsets = depths.offsets[has_reading]
    edge_offsets = np.ascontiguousarray(contours.offsets.T)  # (PEAKS, N)
    strengths = np.ascontiguousarray(contours.strengths.T)
    contour_weights = np.where(contours.is_outline, 1, CREASE_WEIGHT)

    motion = np.zeros(6, np.float32)
    for width in WIDTHS:
        contours_moved, surface_moved = np.split(jacobian @ motion, [len(contours.points)])
        edge_residuals = edge_offsets - contours_moved
        depth_residuals = depth_offsets - surface_moved

        # Expectation: weigh each edge by how likely it is to be the model's.
        edge_weights = strengths * robust_weight(edge_residuals, width * shape.unit)
        edge_weights *= contour_weights / (edge_weights.sum(axis=0) + OUTLIER_LIKELIHOOD)
        depth_weights = DEPTH_WEIGHT * robust_weight(depth_residuals, max(width, MIN_DEPTH_WIDTH) * shape.unit)

        # Maximisation: take one step of weighted least squares.
        weights = np.concatenate([edge_weights.sum(axis=0), depth_weights])
        edge_pulls = np.sum(edge_weights * edge_residuals, axis=0)
        weighted_residuals = np.concatenate([edge_pulls, depth_weights * depth_residuals])
        normal_equations = jacobian.T @ np.column_stack([weights[:, None] * jacobian, weighted_residuals])
        motion += damped_step(normal_equations, DAMPING, shape)
    return motion
