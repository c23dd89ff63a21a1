"""The fused scene as the search needs it: surfaces that may be of parts, and the space that is seen to be free."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array, Depth, Points
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import is_inside, project
from bidcd.geometry.transforms import invert
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, normalised, summed_by
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.surface import RAISED
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel, parallel_map

MAX_VOXELS = 5_000_000
MIN_VIEWS = 2  # that see a surface, or see through a voxel
MEASURING_VIEWS = 4
NO_SUPPORT = np.array([0.0, 0.0, 0.0, 1e3])  # a plane that everything is far above

# Lengths are in `Site.unit`.
VOXEL = 1.2
GRID_MARGIN = 10.0
SEEN_WITHIN = 2.0
TOLERANCE, CLEAR_TOLERANCE = 1.5, 3.0  # how far the fused surface may be from the true one. A hull is rougher


@dataclass(frozen=True, eq=False)
class SceneView:
    """A key frame, and what the fused surface looks like from there."""

    observation: Observation
    fused_depth: Depth
    trusted_depth: Depth  # its readings, but for those on clear parts

    @classmethod
    def of(cls, observation: Observation, model: Model) -> Self:
        seen = model.render(observation.intrinsics, observation.pose)
        return cls(observation, seen.depth, observation.depth * ~model.is_clear[seen.vertex])

    @cached_property
    def projection(self) -> Array:
        return self.observation.projection


@dataclass(frozen=True, eq=False)
class FusedScene:
    views: list[SceneView]
    surface: OrientedPoints  # what stands on the support, and is seen
    is_part: Array  # by surface point: as against a container
    is_clear: Array  # likewise: on the hull of a clear part
    is_measured: Array  # likewise: by several views
    origin: Points  # of the grid's first voxel
    voxel: float
    nearest: Array  # by voxel: the index of the nearest surface point
    is_free: Array  # by voxel
    support: Array  # the plane's equation, which gives heights above it
    unit: float

    @classmethod
    def of(cls, model: Model, observations: Sequence[Observation], site: Site) -> Self | None:
        """Return None if nothing stands in the workspace."""
        views = list(parallel_map(lambda observation: SceneView.of(observation, model), observations))
        support = NO_SUPPORT if site.base_from_support is None else invert(site.base_from_support)[2]
        vertices = model.mesh.vertices
        is_raised = vertices @ support[:3] + support[3] > RAISED * site.unit
        chosen = np.flatnonzero((model.is_part | is_raised) & site.bounds.contains(vertices))
        chosen = chosen[_views_reaching(vertices[chosen], views, -SEEN_WITHIN * site.unit) >= MIN_VIEWS]
        if not len(chosen):
            return None
        surface = OrientedPoints.of(vertices[chosen], vertex_normals(model.mesh)[chosen])

        origin = surface.points.min(axis=0) - GRID_MARGIN * site.unit
        size = surface.points.max(axis=0) + GRID_MARGIN * site.unit - origin
        voxel = max(VOXEL * site.unit, float(np.cbrt(size.prod() / MAX_VOXELS)))
        nearest = _nearest_points((surface.points - origin) / voxel, np.ceil(size / voxel).astype(int))
        centres = origin + np.float32(voxel) * np.indices(nearest.shape, np.float32).reshape(3, -1).T
        is_free = (_views_reaching(centres, views, 0.0) >= MIN_VIEWS).reshape(nearest.shape)
        marks = model.is_part[chosen], model.is_clear[chosen], model.support[chosen] >= MEASURING_VIEWS
        return cls(views, surface, *marks, origin, voxel, nearest, is_free, support, site.unit)

    @cached_property
    def tolerances(self) -> Array:
        """By surface point: how many metres it may be from the true surface."""
        return (self.unit * np.where(self.is_clear, CLEAR_TOLERANCE, TOLERANCE)).astype(np.float32)

    @property
    def has_support(self) -> bool:
        return bool(self.support[:3].any())

    def heights(self, points: Points) -> Array:
        return np.asarray(points @ self.support[:3] + self.support[3])

    def nearest_to(self, points: Points) -> Array:
        """Look up the index of about the nearest surface point to each of some points of the base frame."""
        voxels = np.rint((points - self.origin) / self.voxel).astype(int)
        return np.asarray(self.nearest.flat[np.ravel_multi_index(tuple(voxels.T), self.nearest.shape, mode="clip")])

    def sees_through(self, points: Points) -> Array:
        """Which points of the base frame lie in front of the fused surface in several views."""
        return np.asarray(_views_reaching(points, self.views, 0.0) >= MIN_VIEWS)


def vertex_normals(mesh: Mesh) -> Points:
    """Average the triangles' normals over two rings around each vertex."""
    corners, by_triangle = mesh.triangles.ravel(), mesh.area_vectors
    for _ in range(2):
        by_vertex = summed_by(corners, np.repeat(by_triangle, 3, axis=0), len(mesh.vertices))
        by_triangle = np.sum(by_vertex[mesh.triangles.T], axis=0)
    return normalised(by_vertex)


def _nearest_points(places: Points, shape: Array) -> Array:
    """By voxel, the index of about the nearest of some places, which are given in voxels."""
    held = np.full(shape, -1, np.int32)
    held[tuple(np.rint(places).astype(int).T)] = np.arange(len(places))
    nearest_held = ndimage.distance_transform_edt(held < 0, return_distances=False, return_indices=True)
    return np.asarray(held[tuple(nearest_held)])


def _views_reaching(points: Points, views: Sequence[SceneView], clearance: float) -> Array:
    """Count, up to `MIN_VIEWS`, the views in which the fused surface is at least `clearance` behind each point."""
    points, counts = np.ascontiguousarray(points, np.float32), np.zeros(len(points), np.uint8)
    for view in views:
        _count_view(points, view.projection, view.fused_depth, clearance, counts)
    return counts


@kernel
def _count_view(points: Points, projection: Array, depth: Depth, clearance: float, counts: Array) -> None:
    for index in range(len(points)):
        if counts[index] < MIN_VIEWS:
            u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
            if is_inside(depth, u, v) and depth[int(v + 0.5), int(u + 0.5)] > z + clearance:
                counts[index] += 1
