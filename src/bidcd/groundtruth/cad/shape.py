"""A CAD model sampled for pose estimation. Only what a camera can see counts, whatever the file's winding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.cad.edge_samples import EdgeSamples
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, at_voxels, dot, normalised

MIN_SAMPLES, MAX_SAMPLES = 4000, 16_000  # between these limits, there is one for each square unit of surface
LANDMARKS = 200
EXPOSURE_RAYS = 6  # from each side of each sample
RAY_SCATTER = 0.95  # below 1, so that no ray runs along the surface
SMOOTHED_NEIGHBOURS = 10
MIN_SMOOTHED_COSINE = 0.1  # so that the two sides of a thin sheet are not averaged
NEAR_VOXELS = 2

# Lengths are in `SceneSetup.unit`.
NEAR_VOXEL_SIZE = 1.3
RAY_START = 0.02  # above the surface, so that a ray does not hit its own triangle
SMOOTHING_RADIUS = 1.5
EXTENSION_LENGTH = 5.0  # along the surface's tangent plane
EXTENSION_CLEARANCE = 2.0  # from the model


@dataclass(frozen=True, eq=False)
class Shape:
    """A model's samples, in metres. The shape frame is the model's principal frame, so poses rotate it in place.

    Every set of samples is in random order, so its first points are an even sample too.
    """

    model: CadModel
    mesh: Mesh
    caster: Raycaster
    surface: OrientedPoints  # spread evenly over all that can be seen from outside
    envelope: OrientedPoints  # the surface as fusion would give it: few points in recesses, and smoothed normals
    extension: OrientedPoints  # where its faces would go on past their edges. A larger object has a surface there
    envelope_area: float
    extension_area: float
    unit: float  # the scene's `SceneSetup.unit`

    @classmethod
    def of(cls, model: CadModel, unit: float) -> Self:
        rng = np.random.default_rng(0)
        mesh, caster = model.centred, model.caster
        count = int(np.clip(mesh.area / unit**2, MIN_SAMPLES, MAX_SAMPLES))
        sample_area = mesh.area / count

        # A file's winding cannot be trusted, so rays decide which side of each sample is outside.
        both_sides = _both_sides(*mesh.sampled(count, rng))
        exposure = _exposure(both_sides, caster, RAY_START * unit, rng)
        is_exposed = exposure > 0
        surface = both_sides[is_exposed]

        is_in_envelope = rng.random(len(surface)) < exposure[is_exposed]
        envelope = _with_smoothed_normals(surface, SMOOTHING_RADIUS * unit)[is_in_envelope]
        extension = _extension(envelope, caster, unit, rng)
        envelope_area = sample_area * len(envelope)
        extension_area = sample_area * len(extension)
        return cls(model, mesh, caster, surface, envelope, extension, envelope_area, extension_area, unit)

    def is_near(self, points: Points) -> Array:
        """Quickly tell which points of the shape frame are within about `NEAR_VOXELS` voxels of the surface."""
        origin, voxel, is_near = self._proximity_grid
        return at_voxels(is_near, ((points - origin) / voxel).astype(int))

    @cached_property
    def _proximity_grid(self) -> tuple[Points, float, Array]:
        """The origin, the voxel size and the values of a grid that marks the voxels near the surface."""
        sample_spacing = np.sqrt(self.mesh.area / MAX_SAMPLES)
        voxel = max(NEAR_VOXEL_SIZE * self.unit, sample_spacing)
        box = self.box.grown((NEAR_VOXELS + 1.5) * voxel)  # the border stays unmarked, for the points beyond it
        origin = box.limits[:, 0]
        has_sample = np.zeros(np.ceil(box.size / voxel).astype(int), bool)
        sample_voxels = ((self.surface.points - origin) / voxel).astype(int)
        has_sample[tuple(sample_voxels.T)] = True
        return origin, voxel, ndimage.binary_dilation(has_sample, iterations=NEAR_VOXELS)

    @cached_property
    def edges(self) -> EdgeSamples:
        return EdgeSamples.of(self.mesh, self.unit)

    @cached_property
    def face_normals(self) -> Points:
        return normalised(self.mesh.area_vectors).astype(np.float32)

    @cached_property
    def landmarks(self) -> Points:
        """A few surface points, by farthest-point sampling, so that every tip and corner has one."""
        return _farthest_points(self.surface.points, LANDMARKS)

    @cached_property
    def box(self) -> Workspace:
        vertices = self.mesh.vertices
        return Workspace.from_limits(np.column_stack([vertices.min(axis=0), vertices.max(axis=0)]))

    @cached_property
    def radius(self) -> float:
        """The radius of the bounding sphere about the origin."""
        return float(np.linalg.norm(self.mesh.vertices, axis=1).max())

    @cached_property
    def surface_tree(self) -> KDTree:
        return KDTree(self.surface.points)


def _both_sides(points: Points, normals: Points) -> OrientedPoints:
    """List each point twice, once with its normal reversed."""
    both_normals = np.stack([normals, -normals], axis=1).reshape(-1, 3)
    return OrientedPoints.of(np.repeat(points, 2, axis=0), both_normals)


def _exposure(surface: OrientedPoints, caster: Raycaster, ray_start: float, rng: Generator) -> Array:
    """Return the share of random rays from each point that miss the model, as in ambient occlusion."""
    scatter = normalised(rng.standard_normal((len(surface), EXPOSURE_RAYS, 3), np.float32))
    directions = surface.normals[:, None] + RAY_SCATTER * scatter
    origins = surface.points + ray_start * surface.normals
    is_miss = caster.cast_from(origins[:, None], directions).triangle < 0
    return np.asarray(is_miss.mean(axis=1))


def _with_smoothed_normals(surface: OrientedPoints, radius: float) -> OrientedPoints:
    """Average each normal with its neighbours, which hides detail that fusion cannot resolve, such as a thread."""
    distances, neighbours = KDTree(surface.points).query(surface.points, SMOOTHED_NEIGHBOURS)
    normals = surface.normals[neighbours]
    is_used = (distances < radius) & (dot(normals, surface.normals[:, None]) > MIN_SMOOTHED_COSINE)
    return OrientedPoints.of(surface.points, np.sum(normals * is_used[..., None], axis=1))


def _extension(envelope: OrientedPoints, caster: Raycaster, unit: float, rng: Generator) -> OrientedPoints:
    """Slide each point in a random tangent direction, and keep those that have then left the model."""
    tangents = normalised(np.cross(envelope.normals, rng.standard_normal((len(envelope), 3))))
    moved = OrientedPoints.of(envelope.points + EXTENSION_LENGTH * unit * tangents, envelope.normals)
    return moved[caster.distances(moved.points) > EXTENSION_CLEARANCE * unit]


def _farthest_points(points: Points, count: int) -> Points:
    """Start from the first point, and keep adding the point that is farthest from all those chosen."""
    candidates = points.astype(float)
    distances = np.full(len(points), np.inf)
    chosen = [0]
    while len(chosen) < count:
        distances = np.minimum(distances, cdist(candidates[chosen[-1:]], candidates)[0])
        chosen.append(int(distances.argmax()))
    return points[np.unique(chosen)]
