"""A model at a pose in the scene, and its distances to points and to other placed models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.cad.oriented_points import dot
from bidcd.groundtruth.cad.shape import Shape

MIN_SHARED_SURFACE = 0.3  # the share of a model's landmarks near another model at which the two overlap
PENETRATION_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Placement:
    """A shape and its pose. Points are (N, 3) in the base frame, and lengths are metres."""

    shape: Shape
    base_from_shape: Transform

    @property
    def centre(self) -> Points:
        return self.base_from_shape[:3, 3]

    @property
    def base_from_part(self) -> Transform:
        """The pose of the CAD file's own frame."""
        return np.asarray(self.base_from_shape @ invert(self.shape.model.part_from_centred))

    @property
    def mesh(self) -> Mesh:
        return self.shape.mesh.moved(self.base_from_shape)

    @cached_property
    def landmarks(self) -> Points:
        return transform_points(self.base_from_shape, self.shape.landmarks)

    def to_shape(self, points: Points) -> Points:
        return transform_points(invert(self.base_from_shape), points)

    def may_touch(self, other: "Placement") -> bool:
        """Tell whether the two bounding spheres intersect."""
        return bool(np.linalg.norm(self.centre - other.centre) < self.shape.radius + other.shape.radius)

    def overlaps(self, other: "Placement") -> bool:
        """Tell whether much of either surface lies on the other."""
        if not self.may_touch(other):
            return False
        return max(self._share_near(other), other._share_near(self)) > MIN_SHARED_SURFACE

    def _share_near(self, other: "Placement") -> float:
        return float(other.shape.is_near(other.to_shape(self.landmarks)).mean())

    def distances(self, points: Points, max_distance: float | None = None) -> Array:
        """Measure from each point to the surface. A point beyond `max_distance` may get infinity."""
        local = self.to_shape(points)
        is_measured = self.shape.box.grown(max_distance).contains(local) if max_distance else np.ones(len(points), bool)
        distances = np.full(len(points), np.inf, np.float32)
        distances[is_measured] = self.shape.caster.distances(local[is_measured])
        return distances

    def penetration_depths(self, points: Points) -> Array:
        """Estimate how far each point is below the visible surface. Outside the model, that is negative."""
        local = self.to_shape(points)
        _, neighbours = self.shape.surface_tree.query(local, PENETRATION_NEIGHBOURS)
        surface = self.shape.surface[neighbours]
        return np.asarray(dot(surface.points - local[:, None], surface.normals).min(axis=1))

    def hausdorff_distance(self, other: "Placement") -> float:
        """Estimate the largest distance between the two surfaces. It is 0 for symmetric poses of one model."""
        return float(max(self.distances(other.landmarks).max(), other.distances(self.landmarks).max()))
