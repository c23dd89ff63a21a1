"""A CAD model made ready for placing: what a camera can see of it, whatever its file's winding and inner faces."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.cad.edge_samples import EdgeSamples
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, dot, normalised

SAMPLES = 4000, 16_000  # at least and at most; between them, one for each square unit
LANDMARKS = 200
RAYS_PER_SIDE = 6
SMOOTHED_NEIGHBOURS = 10
BESIDE_VOXELS = 2
MIN_SHARED_SURFACE = 0.3

# Lengths are in `Site.unit`.
BESIDE_VOXEL = 1.3
RAY_START = 0.02
SMOOTHING_REACH = 1.5
SKIRT_REACH, SKIRT_CLEARANCE = 5.0, 2.0


@dataclass(frozen=True, eq=False)
class Shape:
    """Lengths are metres. Its frame is the model's principal frame, so that poses turn it about its middle."""

    model: CadModel
    mesh: Mesh
    caster: Raycaster
    surface: OrientedPoints  # spread evenly over all that can be seen from outside, in random order
    envelope: OrientedPoints  # as fusion would give it: few points in recesses, and normals blind to fine threads
    skirt: OrientedPoints  # where its faces would go on if they did not end. A larger object has a surface there
    envelope_area: float
    skirt_area: float
    unit: float

    @classmethod
    def of(cls, model: CadModel, unit: float) -> Self:
        rng = np.random.default_rng(0)
        mesh, caster = model.centred, model.caster
        count = int(np.clip(mesh.area / unit**2, *SAMPLES))
        points, normals = mesh.sampled(count, rng)
        both_sides = OrientedPoints.of(np.repeat(points, 2, axis=0), np.stack([normals, -normals], 1).reshape(-1, 3))
        openness = _openness(both_sides, caster, RAY_START * unit, rng)
        surface, openness = both_sides[openness > 0], openness[openness > 0]
        envelope = _smoothed(surface, SMOOTHING_REACH * unit)[rng.random(len(surface)) < openness]
        skirt = _skirt(envelope, caster, unit, rng)
        sample_area = mesh.area / count
        return cls(
            model, mesh, caster, surface, envelope, skirt, sample_area * len(envelope), sample_area * len(skirt), unit
        )

    def is_beside(self, points: Points) -> Array:
        """Quickly tell which points are within about `BESIDE_VOXELS` voxels of the surface."""
        origin, voxel, is_marked = self._surroundings
        voxels = ((points - origin) / voxel).astype(int)
        return np.asarray(is_marked.flat[np.ravel_multi_index(tuple(voxels.T), is_marked.shape, mode="clip")])

    @cached_property
    def _surroundings(self) -> tuple[Points, float, Array]:
        voxel = max(BESIDE_VOXEL * self.unit, np.sqrt(self.mesh.area / SAMPLES[1]))
        box = self.box.grown((BESIDE_VOXELS + 1.5) * voxel)
        is_marked = np.zeros(np.ceil(box.size / voxel).astype(int), bool)
        is_marked[tuple(((self.surface.points - box.limits[:, 0]) / voxel).astype(int).T)] = True
        return box.limits[:, 0], voxel, ndimage.binary_dilation(is_marked, iterations=BESIDE_VOXELS)

    @cached_property
    def edges(self) -> EdgeSamples:
        return EdgeSamples.of(self.mesh, self.unit)

    @cached_property
    def face_normals(self) -> Points:
        return normalised(self.mesh.area_vectors).astype(np.float32)

    @cached_property
    def landmarks(self) -> Points:
        """A few points that are as far apart as can be, so that every tip and corner has one."""
        import open3d as o3d

        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(self.surface.points.astype(float)))
        return np.array(cloud.farthest_point_down_sample(LANDMARKS).points, np.float32)

    @cached_property
    def box(self) -> Workspace:
        return Workspace.from_limits(np.column_stack([self.mesh.vertices.min(axis=0), self.mesh.vertices.max(axis=0)]))

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.mesh.vertices, axis=1).max())

    @cached_property
    def surface_tree(self) -> KDTree:
        return KDTree(self.surface.points)


@dataclass(frozen=True, eq=False)
class Placement:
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

    def may_touch(self, other: "Placement") -> bool:
        return bool(np.linalg.norm(self.centre - other.centre) < self.shape.radius + other.shape.radius)

    def to_shape(self, points: Points) -> Points:
        return transform_points(invert(self.base_from_shape), points)

    def overlaps(self, other: "Placement") -> bool:
        """Whether much of either's surface lies on the other's."""
        if not self.may_touch(other):
            return False
        shares = (one.shape.is_beside(one.to_shape(two.landmarks)).mean() for one, two in permutations((self, other)))
        return bool(max(shares) > MIN_SHARED_SURFACE)

    def distances(self, points: Points, reach: float | None = None) -> Array:
        """Measure from points of the base frame to the surface. Those beyond `reach` may get infinity."""
        local = self.to_shape(points)
        is_near = self.shape.box.grown(reach).contains(local) if reach else np.ones(len(points), bool)
        distances = np.full(len(points), np.inf, np.float32)
        distances[is_near] = self.shape.caster.distances(local[is_near])
        return distances

    def depths_inside(self, points: Points) -> Array:
        """Estimate how far points of the base frame are below the visible surface; negative outside."""
        local = self.to_shape(points)
        _, nearest = self.shape.surface_tree.query(local, 4)
        surface = self.shape.surface[nearest]
        return np.asarray(dot(surface.points - local[:, None], surface.normals).min(axis=1))

    def gap_to(self, other: "Placement") -> float:
        """Estimate the Hausdorff distance to another placement's surface, which is 0 for a symmetric pose."""
        there, back = self.distances(other.landmarks), other.distances(self.landmarks)
        return float(max(there.max(), back.max()))


def _openness(surface: OrientedPoints, caster: Raycaster, start: float, rng: Generator) -> Array:
    """The share of the rays from each point that leave the model."""
    scatter = normalised(rng.standard_normal((len(surface), RAYS_PER_SIDE, 3), np.float32))
    directions = surface.normals[:, None] + 0.95 * scatter
    origins = surface.points + start * surface.normals
    return np.asarray(np.mean(caster.cast_from(origins[:, None], directions).triangle < 0, axis=1))


def _smoothed(surface: OrientedPoints, reach: float) -> OrientedPoints:
    distances, neighbours = KDTree(surface.points).query(surface.points, SMOOTHED_NEIGHBOURS)
    normals = surface.normals[neighbours]
    is_used = (distances < reach) & (dot(normals, surface.normals[:, None]) > 0.1)
    return OrientedPoints.of(surface.points, np.sum(normals * is_used[..., None], axis=1))


def _skirt(envelope: OrientedPoints, caster: Raycaster, unit: float, rng: Generator) -> OrientedPoints:
    tangents = normalised(np.cross(envelope.normals, rng.standard_normal((len(envelope), 3))))
    moved = OrientedPoints.of(envelope.points + SKIRT_REACH * unit * tangents, envelope.normals)
    return moved[caster.distances(moved.points) > SKIRT_CLEARANCE * unit]
