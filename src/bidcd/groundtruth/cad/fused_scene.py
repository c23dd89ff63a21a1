"""The fused scene as the search needs it: the surfaces that may be of parts, and the space that is seen to be free."""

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
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, at_voxels, normalised, summed_by
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.surface import RAISED
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel, parallel_map

MAX_VOXELS = 5_000_000
MIN_VIEWS = 2  # that see a surface, or that see through a voxel
MIN_MEASURING_VIEWS = 4  # whose depth agrees with a point, for it to count as measured
NORMAL_RINGS = 2  # of triangles around a vertex
NO_SUPPORT = np.array([0.0, 0.0, 0.0, 1e3])  # a plane that everything is far above

# Lengths are in `SceneSetup.unit`.
VOXEL = 1.2
GRID_MARGIN = 10.0
VISIBLE_WITHIN = 2.0  # behind the nearest surface that a view sees
TOLERANCE, CLEAR_TOLERANCE = 1.5, 3.0  # how far the fused surface may be from the true one. A visual hull is rougher


@dataclass(frozen=True, eq=False)
class SceneView:
    """A key frame, and the fused surface's depth as it is seen from there."""

    observation: Observation
    fused_depth: Depth
    trusted_depth: Depth  # the frame's readings, without those on clear parts

    @classmethod
    def of(cls, observation: Observation, model: FusedModel) -> Self:
        seen = model.render(observation.intrinsics, observation.pose)
        return cls(observation, seen.depth, observation.depth * ~model.is_clear[seen.vertex])

    @cached_property
    def projection(self) -> Array:
        return self.observation.projection


@dataclass(frozen=True, eq=False)
class FusedScene:
    """Lengths are metres, and points are in the base frame."""

    views: list[SceneView]
    support: Array  # the support plane (a, b, c, d), above which a point has the height ax + by + cz + d
    unit: float  # `SceneSetup.unit`

    # The visible vertices above the support, and what is known of each.
    surface: OrientedPoints
    is_part: Array  # whether it seems to be on a part, and not on a container
    is_clear: Array  # whether it is on the visual hull of a clear part
    is_measured: Array  # whether the depth of several views agrees with it

    # A voxel grid around those vertices.
    origin: Points  # the centre of the first voxel
    voxel: float
    nearest: Array  # the index of the nearest point of `surface`
    is_free: Array  # whether several views see through the voxel

    @classmethod
    def of(cls, model: FusedModel, observations: Sequence[Observation], setup: SceneSetup) -> Self | None:
        """Prepare a fused mesh for the search. Returns None if nothing stands in the workspace."""
        views = list(parallel_map(lambda observation: SceneView.of(observation, model), observations))
        support = NO_SUPPORT if setup.base_from_support is None else invert(setup.base_from_support)[2]
        vertices = model.mesh.vertices
        is_raised = vertices @ support[:3] + support[3] > RAISED * setup.unit
        chosen = np.flatnonzero((model.is_part | is_raised) & setup.bounds.contains(vertices))
        chosen = chosen[_are_in_front(vertices[chosen], views, -VISIBLE_WITHIN * setup.unit)]
        if not len(chosen):
            return None
        surface = OrientedPoints.of(vertices[chosen], vertex_normals(model.mesh)[chosen])

        origin = surface.points.min(axis=0) - GRID_MARGIN * setup.unit
        size = surface.points.max(axis=0) + GRID_MARGIN * setup.unit - origin
        voxel = max(VOXEL * setup.unit, float(np.cbrt(size.prod() / MAX_VOXELS)))
        grid_shape = tuple(np.ceil(size / voxel).astype(int))
        voxel_centres = origin + np.float32(voxel) * np.indices(grid_shape, np.float32).reshape(3, -1).T
        return cls(
            views,
            support,
            setup.unit,
            surface,
            is_part=model.is_part[chosen],
            is_clear=model.is_clear[chosen],
            is_measured=model.support[chosen] >= MIN_MEASURING_VIEWS,
            origin=origin,
            voxel=voxel,
            nearest=_nearest_point_grid((surface.points - origin) / voxel, grid_shape),
            is_free=_are_in_front(voxel_centres, views, 0.0).reshape(grid_shape),
        )

    @cached_property
    def tolerances(self) -> Array:
        """How far each point of `surface` may be from the true surface."""
        return (self.unit * np.where(self.is_clear, CLEAR_TOLERANCE, TOLERANCE)).astype(np.float32)

    @property
    def has_support(self) -> bool:
        return bool(self.support[:3].any())

    def heights(self, points: Points) -> Array:
        """Measure how far each point is above the support."""
        return np.asarray(points @ self.support[:3] + self.support[3])

    def nearest_to(self, points: Points) -> Array:
        """Look up the index of the nearest point of `surface`, to within about a voxel."""
        return at_voxels(self.nearest, np.rint((points - self.origin) / self.voxel).astype(int))

    def sees_through(self, points: Points) -> Array:
        """Tell which points lie in front of the fused surface in several views."""
        return _are_in_front(points, self.views, 0.0)


def vertex_normals(mesh: Mesh) -> Points:
    """Average the normals of the triangles around each vertex, weighted by their areas."""
    corners = mesh.triangles.ravel()
    by_triangle = mesh.area_vectors
    for _ in range(NORMAL_RINGS):
        by_vertex = summed_by(corners, np.repeat(by_triangle, 3, axis=0), len(mesh.vertices))
        by_triangle = np.sum(by_vertex[mesh.triangles.T], axis=0)
    return normalised(by_vertex)


def _nearest_point_grid(points: Points, grid_shape: tuple[int, ...]) -> Array:
    """Give each voxel the index of a point in the nearest occupied voxel. The points are in voxel coordinates."""
    occupants = np.full(grid_shape, -1, np.int32)
    occupants[tuple(np.rint(points).astype(int).T)] = np.arange(len(points))
    nearest_occupied = ndimage.distance_transform_edt(occupants < 0, return_distances=False, return_indices=True)
    return np.asarray(occupants[tuple(nearest_occupied)])


def _are_in_front(points: Points, views: Sequence[SceneView], clearance: float) -> Array:
    """Tell which points are over `clearance` metres in front of the fused surface in at least `MIN_VIEWS` views."""
    points = np.ascontiguousarray(points, np.float32)
    view_counts = np.zeros(len(points), np.uint8)
    for view in views:
        _count_in_front(points, view.projection, view.fused_depth, clearance, view_counts)
    return view_counts >= MIN_VIEWS


@kernel
def _count_in_front(points: Points, projection: Array, depth: Depth, clearance: float, view_counts: Array) -> None:
    for index in range(len(points)):
        if view_counts[index] < MIN_VIEWS:
            u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
            if is_inside(depth, u, v) and depth[int(v + 0.5), int(u + 0.5)] > z + clearance:
                view_counts[index] += 1
