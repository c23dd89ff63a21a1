"""Fitting many poses of a model to the fused surface at once by ICP, and scoring them against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.projection import apply
from bidcd.geometry.transforms import from_vector
from bidcd.geometry.vectors import Vector
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.oriented_points import OrientedPoints
from bidcd.groundtruth.cad.shape import Shape
from bidcd.parallel import kernel

MIN_NORMAL_COSINE = 0.6  # between the normals of two points that correspond
DAMPING = 0.3  # it holds a pose in place as firmly as so many points would
SUPPORT_WEIGHT, OVERHANG_WEIGHT = 0.5, 0.5  # a perfect correspondence has 1
MIN_OVERHANG_VOXELS = 1.5
LOOKUP_ERROR_VOXELS = 1.2  # the point that the grid gives may lie so far aside from the nearest one

# Errors are in the fused surface's tolerances.
MIN_FREE_SPACE_ERROR = 0.7
MAX_CONTINUED_ERROR = 0.5
MIN_CONTINUED_COSINE = 0.9
CONTINUED_COST = 2.0  # for each m², where a matched one gains 1
POINTS_PER_EXTENSION_POINT = 3

MATCHED, IN_FREE_SPACE, CONTINUED = range(3)  # the columns that `_classify_points` counts in
RESIDUAL = 6  # the column of the normal equations that follows the Jacobian's six


class _GridLayout(NamedTuple):
    """Where the scene's voxels are. It holds no array, which keeps the kernels that take it small enough to inline."""

    origin: tuple[float, ...]
    voxel: float
    shape: tuple[int, ...]


class _SceneArrays(NamedTuple):
    """The scene as the kernels take it. `FusedScene` describes the fields."""

    grid: _GridLayout
    nearest: Array
    is_free: Array
    points: Points
    normals: Points
    tolerances: Array
    is_unexplained: Array
    support: Array


class _Correspondence(NamedTuple):
    """A model point and the nearest point of the fused surface. Lengths are metres, in the base frame."""

    position: Vector  # of the model point
    height: float  # of the model point, above the support
    offset: Vector  # from the model point to the scene point
    distance: float  # the length of `offset`
    plane_distance: float  # the part of `offset` along `normal`
    normal: Vector  # of the scene point
    normal_cosine: float  # between the two normals
    tolerance: float  # of the scene point
    is_unexplained: bool  # likewise


@dataclass(frozen=True, eq=False)
class UnexplainedSurface:
    """The part of the fused surface that no placed model accounts for yet."""

    scene: FusedScene
    mask: Array  # by point of `scene.surface`
    free_space_cost: float  # for each m² of a model that the views see through, where a matched one gains 1

    @cached_property
    def arrays(self) -> _SceneArrays:
        scene = self.scene
        return _SceneArrays(
            grid=_GridLayout(tuple(scene.origin.tolist()), scene.voxel, scene.nearest.shape),
            nearest=scene.nearest,
            is_free=scene.is_free,
            points=scene.surface.points,
            normals=scene.surface.normals,
            tolerances=scene.tolerances,
            is_unexplained=self.mask,
            support=scene.support,
        )


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """How well a model fits the fused surface. Each field has an area in m² for each pose."""

    matched: Array  # the model's area that lies on the unexplained surface
    continued: Array  # the area of the model's extension that lies on it
    score: Array  # the matched area, less the costs of the continued area and of the area in free space

    @classmethod
    def of(cls, shape: Shape, poses: Transform, unexplained: UnexplainedSurface, point_count: int) -> Self:
        """Score (N, 4, 4) poses, each a `base_from_shape`, on so many of the model's points."""

        def shares(surface: OrientedPoints) -> Array:
            counts = np.zeros((len(poses), 3))
            _classify_points(poses, surface.points, surface.normals, unexplained.arrays, counts)
            return counts / max(len(surface), 1)

        model_areas = shape.envelope_area * shares(shape.envelope[:point_count])
        extension_areas = shape.extension_area * shares(shape.extension[: point_count // POINTS_PER_EXTENSION_POINT])
        matched = model_areas[:, MATCHED]
        continued = extension_areas[:, CONTINUED]
        score = matched - unexplained.free_space_cost * model_areas[:, IN_FREE_SPACE] - CONTINUED_COST * continued
        return cls(matched, continued, score)


def icp(
    shape: Shape, poses: Transform, unexplained: UnexplainedSurface, point_count: int, gates: Sequence[float]
) -> Transform:
    """Run point-to-plane ICP from (N, 4, 4) poses, on so many of the model's points.

    Each gate gives one iteration. It is the largest distance of a correspondence, in the fused surface's tolerances.
    """
    surface = shape.envelope[:point_count]
    for gate in gates:
        equations = np.zeros((len(poses), 6, RESIDUAL + 1))
        _add_normal_equations(poses, surface.points, surface.normals, unexplained.arrays, float(gate), equations)
        poses = poses @ from_vector(damped_step(equations, DAMPING, shape))
    return poses


def damped_step(equations: Array, damping: float, shape: Shape) -> Array:
    """Solve (..., 6, 7) normal equations for a rotation vector and a translation in the shape frame."""
    lever = shape.model.diameter / 4  # of a typical point, so that rotation and translation are damped alike
    damper = damping * np.diag([lever**2] * 3 + [1.0] * 3)
    hessians, gradients = equations[..., :RESIDUAL], equations[..., RESIDUAL:]
    return np.asarray(np.linalg.solve(hessians + damper, gradients)[..., 0])


@kernel
def _voxel_at(grid: _GridLayout, position: Vector) -> tuple[int, int, int]:
    """Return the index of the grid's voxel that is nearest to a position in the base frame."""
    x, y, z = position
    per_metre = 1 / grid.voxel
    return (
        min(max(int((x - grid.origin[0]) * per_metre + 0.5), 0), grid.shape[0] - 1),
        min(max(int((y - grid.origin[1]) * per_metre + 0.5), 0), grid.shape[1] - 1),
        min(max(int((z - grid.origin[2]) * per_metre + 0.5), 0), grid.shape[2] - 1),
    )


@kernel
def _correspondence(scene: _SceneArrays, pose: Transform, point: Vector, normal: Vector) -> _Correspondence:
    """Move a model point into the base frame, and look up the nearest point of the fused surface."""
    x, y, z = apply(pose, *point)
    nx = pose[0, 0] * normal[0] + pose[0, 1] * normal[1] + pose[0, 2] * normal[2]
    ny = pose[1, 0] * normal[0] + pose[1, 1] * normal[1] + pose[1, 2] * normal[2]
    nz = pose[2, 0] * normal[0] + pose[2, 1] * normal[1] + pose[2, 2] * normal[2]
    outside = scene.grid.voxel / 2  # looking just outside the model finds the right side of a thin sheet
    match = scene.nearest[_voxel_at(scene.grid, (x + outside * nx, y + outside * ny, z + outside * nz))]
    dx, dy, dz = scene.points[match, 0] - x, scene.points[match, 1] - y, scene.points[match, 2] - z
    sx, sy, sz = scene.normals[match, 0], scene.normals[match, 1], scene.normals[match, 2]
    return _Correspondence(
        position=(x, y, z),
        height=scene.support[0] * x + scene.support[1] * y + scene.support[2] * z + scene.support[3],
        offset=(dx, dy, dz),
        distance=np.sqrt(dx * dx + dy * dy + dz * dz),
        plane_distance=dx * sx + dy * sy + dz * sz,
        normal=(sx, sy, sz),
        normal_cosine=nx * sx + ny * sy + nz * sz,
        tolerance=scene.tolerances[match],
        is_unexplained=scene.is_unexplained[match],
    )


@kernel
def _add_normal_equations(
    poses: Transform, points: Points, normals: Points, scene: _SceneArrays, gate: float, equations: Array
) -> None:
    """Add each model point's weighted Jacobian and residual to the (6, 7) equations of each pose."""
    row = np.empty(RESIDUAL + 1)
    slack = scene.grid.voxel / 2
    min_overhang = MIN_OVERHANG_VOXELS * scene.grid.voxel
    for hypothesis in range(len(poses)):
        pose = poses[hypothesis]
        for index in range(len(points)):
            x, y, z = points[index, 0], points[index, 1], points[index, 2]
            pair = _correspondence(scene, pose, (x, y, z), (normals[index, 0], normals[index, 1], normals[index, 2]))
            closeness = 1 - (pair.distance / (gate * pair.tolerance)) ** 2

            # Each case gives the direction (dx, dy, dz) in which the point should move, and by how much.
            if pair.height < -slack:  # the support pushes back
                dx, dy, dz = scene.support[0], scene.support[1], scene.support[2]
                row[RESIDUAL] = -slack - pair.height
                weight = SUPPORT_WEIGHT
            elif closeness <= 0 or not pair.is_unexplained:
                continue
            elif pair.distance > min_overhang and scene.is_free[_voxel_at(scene.grid, pair.position)]:
                # What sticks out is drawn straight in. Nothing else would slide a flat part into its place.
                dx, dy, dz = pair.offset
                dx, dy, dz = dx / pair.distance, dy / pair.distance, dz / pair.distance
                row[RESIDUAL] = pair.distance - slack
                weight = OVERHANG_WEIGHT * closeness
            elif pair.normal_cosine > MIN_NORMAL_COSINE:
                dx, dy, dz = pair.normal
                row[RESIDUAL] = pair.plane_distance
                weight = closeness * closeness  # Tukey's biweight
            else:
                continue

            # The Jacobian is the point's cross product with that direction, then the direction, in the shape frame.
            for axis in range(3):
                row[3 + axis] = pose[0, axis] * dx + pose[1, axis] * dy + pose[2, axis] * dz
            row[0] = y * row[5] - z * row[4]
            row[1] = z * row[3] - x * row[5]
            row[2] = x * row[4] - y * row[3]
            for equation in range(6):
                for column in range(RESIDUAL + 1):
                    equations[hypothesis, equation, column] += weight * row[equation] * row[column]


@kernel
def _classify_points(poses: Transform, points: Points, normals: Points, scene: _SceneArrays, counts: Array) -> None:
    """Count each pose's points that are matched, in free space or under the support, and matched closely."""
    voxel = scene.grid.voxel
    for hypothesis in range(len(poses)):
        pose = poses[hypothesis]
        for index in range(len(points)):
            point = points[index, 0], points[index, 1], points[index, 2]
            pair = _correspondence(scene, pose, point, (normals[index, 0], normals[index, 1], normals[index, 2]))
            distance = max(abs(pair.plane_distance), pair.distance - LOOKUP_ERROR_VOXELS * voxel)
            error = distance / pair.tolerance
            if error < 1 and pair.is_unexplained and pair.normal_cosine > MIN_NORMAL_COSINE:
                is_continued = error < MAX_CONTINUED_ERROR and pair.normal_cosine > MIN_CONTINUED_COSINE
                counts[hypothesis, MATCHED] += 1 - error * error
                counts[hypothesis, CONTINUED] += is_continued
            elif pair.height < -voxel:
                counts[hypothesis, IN_FREE_SPACE] += min(-pair.height / voxel - 1, 1.0)
            elif error > MIN_FREE_SPACE_ERROR and scene.is_free[_voxel_at(scene.grid, pair.position)]:
                counts[hypothesis, IN_FREE_SPACE] += min(error - MIN_FREE_SPACE_ERROR, 1.0)
