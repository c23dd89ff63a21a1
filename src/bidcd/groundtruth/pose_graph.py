"""Levenberg-Marquardt on a pose graph that is tied to the robot's kinematics.

Each camera has one more node, its hand-eye correction. A pose is expected at its kinematic value times that
correction, so a wrong mount is explained once instead of dragging the whole model out of the base frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.transforms import from_vector, invert, to_vector

# Standard deviations per axis: radians, then metres.
KINEMATIC_SIGMA = np.repeat([np.radians(0.1), 0.0007], 3)
HAND_EYE_SIGMA = np.repeat([np.radians(1.0), 0.005], 3)
MEDIAN_CHI_SQUARED = 5.35  # with six degrees of freedom
ITERATIONS = 25


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    target_from_source: Transform
    information: Array


def optimise(kinematic: Transform, camera_of: Array, edges: Sequence[Edge]) -> tuple[Transform, Transform]:
    """The `base_from_camera` of each view, and the hand-eye correction of each camera."""
    graph = _Graph(kinematic, camera_of, edges)
    nodes = np.concatenate([kinematic, np.tile(np.eye(4), (camera_of.max() + 1, 1, 1))])
    damping = 1e-6
    for _ in range(ITERATIONS if edges else 0):
        errors = graph.errors(nodes)
        weights, jacobian = graph.weights(errors), graph.jacobian(nodes)
        hessian = (jacobian.T @ weights @ jacobian).tocsc()
        step = spsolve(hessian + damping * sparse.diags(hessian.diagonal()), -jacobian.T @ (weights @ errors))
        moved = nodes @ from_vector(step.reshape(-1, 6))
        new_errors = graph.errors(moved)
        if new_errors @ weights @ new_errors < errors @ weights @ errors:
            nodes, damping = moved, damping / 10
        else:
            damping = max(10 * damping, 1e-6)
        if np.abs(step).max() < 2e-6:
            break
    return nodes[: len(kinematic)], nodes[len(kinematic) :]


class _Graph:
    """Errors come in three runs of six-vectors: edges, poses against kinematics, corrections against none."""

    def __init__(self, kinematic: Transform, camera_of: Array, edges: Sequence[Edge]) -> None:
        self.kinematic, self.views = kinematic, np.arange(len(kinematic))
        self.correction_of = len(kinematic) + camera_of
        self.corrections = np.unique(self.correction_of)
        self.sources, self.targets = np.array([(edge.source, edge.target) for edge in edges], int).reshape(-1, 2).T
        self.unmeasured = invert(np.reshape([edge.target_from_source for edge in edges], (-1, 4, 4)))
        self.information = np.reshape([edge.information for edge in edges], (-1, 6, 6))

    def errors(self, nodes: Transform) -> Array:
        edges = invert(nodes[self.targets]) @ nodes[self.sources] @ self.unmeasured
        poses = invert(self.kinematic @ nodes[self.correction_of]) @ nodes[self.views]
        return to_vector(np.concatenate([edges, poses, nodes[self.corrections]])).ravel()

    def weights(self, errors: Array) -> sparse.bsr_matrix:
        """Cauchy weights. ICP is overconfident, so its scale is taken from how well the edges agree."""
        edges, poses, _ = np.split(errors.reshape(-1, 6), np.cumsum([len(self.sources), len(self.views)]))
        chi_squared = np.einsum("ni,nij,nj->n", edges, self.information, edges)
        variance = max(float(np.median(chi_squared)) / MEDIAN_CHI_SQUARED, 1.0)
        trust = 1 / (1 + np.sum((poses / KINEMATIC_SIGMA) ** 2, axis=1) / 30)
        blocks = np.concatenate(
            [
                self.information / (variance + chi_squared / 12)[:, None, None],
                np.diag(KINEMATIC_SIGMA**-2) * trust[:, None, None],
                np.tile(np.diag(HAND_EYE_SIGMA**-2), (len(self.corrections), 1, 1)),
            ]
        )
        return sparse.bsr_matrix((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))

    def jacobian(self, nodes: Transform) -> sparse.csr_matrix:
        """For small motions of each node in its own frame. Each error has one block for each of its two nodes."""
        edges = _adjoint(invert(nodes[self.targets]) @ nodes[self.sources])
        first = np.concatenate([edges, np.tile(np.eye(6), (len(nodes), 1, 1))])
        second = np.tile(-np.eye(6), (len(first), 1, 1))
        second[-len(self.corrections) :] = 0
        columns = np.column_stack(
            [[*self.sources, *self.views, *self.corrections], [*self.targets, *self.correction_of, *self.corrections]]
        )
        blocks = np.stack([first, second], axis=1).reshape(-1, 6, 6)
        return sparse.bsr_matrix((blocks, columns.ravel(), 2 * np.arange(len(first) + 1))).tocsr()


def _adjoint(transforms: Transform) -> Array:
    rotation, translation = transforms[:, :3, :3], transforms[:, :3, 3:]
    return np.block([[rotation, np.zeros_like(rotation)], [np.cross(translation, rotation, axis=1), rotation]])
