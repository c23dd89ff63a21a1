"""Fitting many poses of a model to the fused surface at once, and scoring them against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.projection import apply
from bidcd.geometry.transforms import from_vector
from bidcd.groundtruth.cad.fused_scene import FusedScene
from bidcd.groundtruth.cad.oriented_points import OrientedPoints
from bidcd.groundtruth.cad.shape import Shape
from bidcd.parallel import kernel

MIN_NORMAL_AGREEMENT = 0.6  # a cosine
SKIRT_NORMAL_AGREEMENT = 0.9
DAMPING = 0.3  # as of so many points that hold the pose where it is
SKIRT_COST = 2.0  # of an area, where a matched one gains 1
OVERHANG_WEIGHT = 0.5
MATCHED, IN_FREE_SPACE, CONTINUED = range(3)


@dataclass(frozen=True, eq=False)
class OpenSurface:
    """The fused surface that no placed model has taken yet."""

    scene: FusedScene
    is_open: Array  # by point of `scene.surface`
    free_space_cost: float  # of a model's area that views see through, where a matched one gains 1


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """Areas of a model in m², by pose."""

    matched: Array  # on the fused surface
    in_free_space: Array  # where views see through it, or under the support
    continued: Array  # of its skirt, on the fused surface
    score: Array  # what is matched, less the cost of the other two

    @classmethod
    def of(cls, shape: Shape, poses: Transform, left: OpenSurface, count: int) -> Self:
        """Score so many of the model's points."""

        def shares(surface: OrientedPoints) -> Array:
            sums = np.zeros((len(poses), 3))
            _classify(poses, surface.points, surface.normals, *_grid(left), sums)
            return sums / max(len(surface), 1)

        on_model = shape.envelope_area * shares(shape.envelope[:count])
        on_skirt = shape.skirt_area * shares(shape.skirt[: count // 3])
        matched, in_free_space, continued = on_model[:, MATCHED], on_model[:, IN_FREE_SPACE], on_skirt[:, CONTINUED]
        score = matched - left.free_space_cost * in_free_space - SKIRT_COST * continued
        return cls(matched, in_free_space, continued, score)


def fitted(shape: Shape, poses: Transform, left: OpenSurface, count: int, gates: Sequence[float]) -> Transform:
    """Run point-to-plane ICP on `count` of the model's points: one step for each gate, in the scene's tolerances."""
    surface = shape.envelope[:count]
    for gate in gates:
        equations = np.zeros((len(poses), 6, 7))
        _add_pairs(poses, surface.points, surface.normals, *_grid(left), float(gate), equations)
        poses = poses @ from_vector(damped_step(equations, DAMPING, shape))
    return poses


def damped_step(equations: Array, damping: float, shape: Shape) -> Array:
    """Solve (..., 6, 7) normal equations for a turn and a shift in the shape's frame."""
    radius = shape.model.diameter / 4
    held = damping * np.diag([radius**2] * 3 + [1.0] * 3)
    return np.asarray(np.linalg.solve(equations[..., :6] + held, equations[..., 6:])[..., 0])


def _grid(left: OpenSurface) -> tuple[Array, Array, Array, Points, Points, Array, Array, Array]:
    """The scene as the kernels take it."""
    scene, surface = left.scene, left.scene.surface
    voxel_from_base = np.column_stack([np.eye(3), -scene.origin]) / scene.voxel
    by_point = surface.points, surface.normals, scene.tolerances, left.is_open
    return voxel_from_base, scene.nearest, scene.is_free, *by_point, scene.support


@kernel
def _turned(pose: Transform, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def _voxel_at(voxel_from_base: Array, grid: Array, x: float, y: float, z: float) -> tuple[int, int, int]:
    """The nearest voxel of the grid."""
    i, j, k = apply(voxel_from_base, x, y, z)
    return (
        min(max(int(i + 0.5), 0), grid.shape[0] - 1),
        min(max(int(j + 0.5), 0), grid.shape[1] - 1),
        min(max(int(k + 0.5), 0), grid.shape[2] - 1),
    )


@kernel
def _add_pairs(
    poses: Transform,
    points: Points,
    normals: Points,
    voxel_from_base: Array,
    nearest: Array,
    is_free: Array,
    scene_points: Points,
    scene_normals: Points,
    tolerances: Array,
    is_open: Array,
    support: Array,
    gate: float,
    equations: Array,
) -> None:
    row = np.empty(7)
    ahead = 0.5 / voxel_from_base[0, 0]  # looking just outside the model finds the right side of a thin sheet
    for hypothesis in range(len(poses)):
        pose = poses[hypothesis]
        for index in range(len(points)):
            px, py, pz = points[index, 0], points[index, 1], points[index, 2]
            x, y, z = apply(pose, px, py, pz)
            nx, ny, nz = _turned(pose, normals[index, 0], normals[index, 1], normals[index, 2])
            match = nearest[_voxel_at(voxel_from_base, nearest, x + ahead * nx, y + ahead * ny, z + ahead * nz)]
            dx, dy, dz = scene_points[match, 0] - x, scene_points[match, 1] - y, scene_points[match, 2] - z
            sx, sy, sz = scene_normals[match, 0], scene_normals[match, 1], scene_normals[match, 2]
            distance = np.sqrt(dx * dx + dy * dy + dz * dz)
            closeness = 1 - (distance / (gate * tolerances[match])) ** 2
            height = support[0] * x + support[1] * y + support[2] * z + support[3]
            if height < -ahead:  # the support pushes back
                sx, sy, sz, row[6], weight = support[0], support[1], support[2], -ahead - height, 0.5
            elif closeness <= 0 or not is_open[match]:
                continue
            elif distance > 3 * ahead and is_free[_voxel_at(voxel_from_base, nearest, x, y, z)]:
                # What sticks out is drawn straight in. Nothing else would slide a flat part into its place.
                sx, sy, sz = dx / distance, dy / distance, dz / distance
                row[6], weight = distance - ahead, OVERHANG_WEIGHT * closeness
            elif nx * sx + ny * sy + nz * sz > MIN_NORMAL_AGREEMENT:
                row[6], weight = dx * sx + dy * sy + dz * sz, closeness * closeness
            else:
                continue
            for axis in range(3):
                row[3 + axis] = pose[0, axis] * sx + pose[1, axis] * sy + pose[2, axis] * sz
            row[0], row[1], row[2] = py * row[5] - pz * row[4], pz * row[3] - px * row[5], px * row[4] - py * row[3]
            for first in range(6):
                for second in range(7):
                    equations[hypothesis, first, second] += weight * row[first] * row[second]


@kernel
def _classify(
    poses: Transform,
    points: Points,
    normals: Points,
    voxel_from_base: Array,
    nearest: Array,
    is_free: Array,
    scene_points: Points,
    scene_normals: Points,
    tolerances: Array,
    is_open: Array,
    support: Array,
    sums: Array,
) -> None:
    voxel = 1 / voxel_from_base[0, 0]
    ahead = voxel / 2
    for hypothesis in range(len(poses)):
        pose = poses[hypothesis]
        for index in range(len(points)):
            x, y, z = apply(pose, points[index, 0], points[index, 1], points[index, 2])
            nx, ny, nz = _turned(pose, normals[index, 0], normals[index, 1], normals[index, 2])
            match = nearest[_voxel_at(voxel_from_base, nearest, x + ahead * nx, y + ahead * ny, z + ahead * nz)]
            dx, dy, dz = scene_points[match, 0] - x, scene_points[match, 1] - y, scene_points[match, 2] - z
            sx, sy, sz = scene_normals[match, 0], scene_normals[match, 1], scene_normals[match, 2]
            # The nearest point that the grid knows may lie up to a voxel aside.
            distance = max(abs(dx * sx + dy * sy + dz * sz), np.sqrt(dx * dx + dy * dy + dz * dz) - 1.2 * voxel)
            error = distance / tolerances[match]
            agreement = nx * sx + ny * sy + nz * sz
            height = support[0] * x + support[1] * y + support[2] * z + support[3]
            if error < 1 and is_open[match] and agreement > MIN_NORMAL_AGREEMENT:
                sums[hypothesis, MATCHED] += 1 - error * error
                sums[hypothesis, CONTINUED] += error < 0.5 and agreement > SKIRT_NORMAL_AGREEMENT
            elif height < -voxel:
                sums[hypothesis, IN_FREE_SPACE] += min(-height / voxel - 1, 1.0)
            elif error > 0.7 and is_free[_voxel_at(voxel_from_base, nearest, x, y, z)]:
                sums[hypothesis, IN_FREE_SPACE] += min(error - 0.7, 1.0)
