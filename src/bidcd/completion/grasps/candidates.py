"""Where grasps are tried, and which of the good ones are kept."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from bidcd.completion.grasps.probing import MIN_DEPTH, DepthProbe
from bidcd.geometry.arrays import Array, Mask, Points

SEEDS_ACROSS = 160  # at most, along the image's longer side
MIN_SEPARATION = 0.02  # between two grasps that both count
CLOSING_AXIS, APPROACH_AXIS = 0, 2  # of the gripper's frame


@dataclass(frozen=True, eq=False)
class Grasps:
    poses: Array  # (N, 4, 4) camera_from_gripper. The gripper approaches along its z, and jaws close along its x
    widths: Array  # (N,) metres: the cup's diameter, or the distance between the edges that the jaws are to hold

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.poses[chosen], self.widths[chosen])


def seed_points(probe: DepthProbe, parts: Mask, every: int = 1) -> Points:
    """Give the surface's points, in the camera's frame, at a grid of pixels on the parts.

    Only one in `every` of the grid's diagonals is used.
    """
    step = math.ceil(max(parts.shape) / SEEDS_ACROSS)
    grid = np.s_[step // 2 :: step, step // 2 :: step]
    depth = probe.depth[grid]
    rows, columns = np.indices(depth.shape)
    chosen = parts[grid] & (depth > MIN_DEPTH) & ((rows + columns) % every == 0)
    return np.asarray(probe.intrinsics.rays[grid][chosen] * depth[chosen, None])


def unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def dot(first: Points, second: Points) -> Array:
    return np.asarray(np.einsum("ni,ni->n", first, second))


def approaching(positions: Points, directions: Points) -> Array:
    """Make poses at `positions` with z along the unit `directions`, and x level in the image."""
    across = unit(np.cross([0, 1, 0], directions))
    poses = np.tile(np.eye(4, dtype=np.float32), (len(positions), 1, 1))
    poses[:, :3] = np.stack([across, np.cross(directions, across), directions, positions], axis=2)
    return poses


def moved(poses: Array, axis: int, distances: Array | float) -> Array:
    """Shift each pose along one of its own axes."""
    shifted = poses.copy()
    shifted[:, :3, 3] += poses[:, :3, axis] * np.reshape(distances, (-1, 1))
    return shifted


def suppress_non_maxima(grasps: Grasps, costs: Array, insertions: Array | float = 0) -> Grasps:
    """Keep the cheapest grasp, drop those near it, and so on. Each is taken to be at the surface that it entered."""
    positions = moved(grasps.poses, APPROACH_AXIS, -insertions)[:, :3, 3]
    tree = KDTree(positions)
    is_dropped = np.zeros(len(grasps), bool)
    kept = []
    for index in np.argsort(costs, kind="stable"):
        if not is_dropped[index]:
            kept.append(index)
            is_dropped[tree.query_ball_point(positions[index], MIN_SEPARATION)] = True
    return grasps[np.array(kept, int)]
