"""One Gauss-Newton step on all poses, mounts and depth errors, anchored by the robot's kinematics.

A pose is expected at its kinematic value times its camera's hand-eye correction, so that a wrong mount is explained
once instead of dragging the whole model out of the base frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import chdtrc

from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.transforms import from_vector, invert, to_vector
from bidcd.groundtruth.registration import depth_prior
from bidcd.groundtruth.registration.residuals import RESIDUAL, SOURCE_TERMS, TARGET_TERMS

POSE_SIZE = 6  # unknowns: a rotation vector, then a translation
DEPTH_SIZE = len(depth_prior.SIGMAS)

# Standard deviations per axis: radians, then metres. Both priors are Student's t, so that they give way to a fault.
KINEMATIC_SIGMA = np.repeat([np.radians(0.1), 0.0007], 3)
KINEMATIC_DEGREES_OF_FREEDOM = 24
HAND_EYE_SIGMA = np.repeat([np.radians(0.3), 0.0015], 3)
HAND_EYE_DEGREES_OF_FREEDOM = 3
FIXED_SIGMA = 1e-6  # the prior of an unknown that is held at zero

MOUNT_SIGNIFICANCE = 0.05  # a hand-eye correction is kept only if its p-value is below this
# Neighbouring pixels share their errors, and each view takes part in many pairs.
SAMPLES_PER_OBSERVATION = 60


class GraphEdge(NamedTuple):
    """An edge of the pose graph: the indices of two views that overlap, and their `pair_information`."""

    source: int
    target: int
    information: Array


@dataclass(frozen=True, eq=False)
class GraphState:
    """The pose graph's unknowns at their present values, with what they are measured against."""

    kinematic_poses: Transform  # by view: base_from_camera, as the robot reported it
    camera_of: Array  # by view: its camera's index
    terms_from_parameters: Array  # see `depth_prior`
    poses: Transform  # by view: base_from_camera
    hand_eye: Transform  # by camera: the correction of its mount, in its own frame
    depth_parameters: Array  # (cameras, DEPTH_SIZE)
    is_depth_fixed: Mask  # by depth parameter: whether it is held at zero
    is_mount_fixed: Mask  # by camera: whether it stays as calibrated

    @classmethod
    def at_kinematics(cls, kinematic_poses: Transform, camera_of: Array, distance: float) -> Self:
        """Start from the reported poses, with no corrections. `distance` is the viewing distance in metres."""
        cameras = camera_of.max() + 1
        return cls(
            kinematic_poses=kinematic_poses,
            camera_of=camera_of,
            terms_from_parameters=depth_prior.terms_from_parameters(distance),
            poses=kinematic_poses,
            hand_eye=np.tile(np.eye(4), (cameras, 1, 1)),
            depth_parameters=np.zeros((cameras, DEPTH_SIZE)),
            is_depth_fixed=np.zeros((cameras, DEPTH_SIZE), bool),
            is_mount_fixed=np.zeros(cameras, bool),
        )

    @property
    def depth_terms(self) -> Array:
        """Each camera's `DepthCorrection.vector`."""
        return np.asarray(self.depth_parameters @ self.terms_from_parameters.T)

    @property
    def columns(self) -> "Columns":
        views, cameras = len(self.poses), len(self.hand_eye)
        first_mount = POSE_SIZE * views
        first_depth = first_mount + POSE_SIZE * cameras
        count = first_depth + DEPTH_SIZE * cameras
        return Columns(
            poses=np.arange(first_mount).reshape(views, POSE_SIZE),
            mounts=np.arange(first_mount, first_depth).reshape(cameras, POSE_SIZE),
            depth=np.arange(first_depth, count).reshape(cameras, DEPTH_SIZE),
            total=count,
        )

    def updated(self, step: Array) -> Self:
        """Apply a step of all unknowns. Each pose and mount moves in its own frame."""
        columns = self.columns
        return replace(
            self,
            poses=self.poses @ from_vector(step[columns.poses]),
            hand_eye=self.hand_eye @ from_vector(step[columns.mounts]),
            depth_parameters=self.depth_parameters + step[columns.depth],
        )


class Columns(NamedTuple):
    """Where the unknowns are in a step, and in the Hessian."""

    poses: Array  # (views, POSE_SIZE)
    mounts: Array  # (cameras, POSE_SIZE)
    depth: Array  # (cameras, DEPTH_SIZE)
    total: int


class NormalEquations:
    """The sparse Gauss-Newton system of the priors and the edges, linearised at one state, and factorised."""

    def __init__(self, state: GraphState, edges: Sequence[GraphEdge]) -> None:
        self._state = state
        self._columns = state.columns
        size = self._columns.total
        self._hessian = sparse.csc_matrix((size, size))
        self._gradient = np.zeros(size)
        self._add_kinematic_priors()
        self._add_mount_priors()
        self._add_depth_priors()
        if edges:
            self._add_edges(edges)
        self._factors = splu(self._hessian, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)

    def step(self) -> Array:
        return np.asarray(self._factors.solve(-self._gradient))

    def depth_covariance(self) -> Array:
        """Compute the covariance of all the cameras' depth parameters, with poses and mounts marginalised out."""
        return self._covariance(self._columns.depth.ravel())

    def insignificant_mounts(self) -> Mask:
        """Tell, by camera, whether its hand-eye correction is no larger than the fit's own error explains."""
        chi_squared = []
        for correction, columns in zip(to_vector(self._state.hand_eye), self._columns.mounts, strict=True):
            chi_squared.append(correction @ np.linalg.solve(self._covariance(columns), correction))
        p_values = chdtrc(POSE_SIZE, chi_squared)
        return np.asarray(p_values > MOUNT_SIGNIFICANCE)

    def _covariance(self, columns: Array) -> Array:
        """Compute one block of the inverse Hessian."""
        unit_vectors = np.equal.outer(np.arange(self._columns.total), columns).astype(float)
        return np.asarray(self._factors.solve(unit_vectors)[columns])

    def _add_kinematic_priors(self) -> None:
        """Pull each pose towards where the robot and its camera's corrected mount put it."""
        state = self._state
        expected_poses = state.kinematic_poses @ state.hand_eye[state.camera_of]
        errors = to_vector(invert(expected_poses) @ state.poses)
        weights = _student_weights(errors, KINEMATIC_SIGMA, KINEMATIC_DEGREES_OF_FREEDOM)
        columns = np.hstack([self._columns.poses, self._columns.mounts[state.camera_of]])
        jacobian = np.hstack([np.eye(POSE_SIZE), -np.eye(POSE_SIZE)])
        self._add_priors(columns, jacobian, weights, errors)

    def _add_mount_priors(self) -> None:
        errors = to_vector(self._state.hand_eye)
        weights = _student_weights(errors, HAND_EYE_SIGMA, HAND_EYE_DEGREES_OF_FREEDOM)
        weights[self._state.is_mount_fixed] = FIXED_SIGMA**-2
        self._add_priors(self._columns.mounts, np.eye(POSE_SIZE), weights, errors)

    def _add_depth_priors(self) -> None:
        sigmas = np.where(self._state.is_depth_fixed, FIXED_SIGMA, depth_prior.SIGMAS)
        self._add_priors(self._columns.depth, np.eye(DEPTH_SIZE), sigmas**-2, self._state.depth_parameters)

    def _add_priors(self, columns: Array, jacobian: Array, weights: Array, errors: Array) -> None:
        """Add one prior for each row of `columns`, `weights` and `errors`. They share the Jacobian."""
        hessians = jacobian.T @ (weights[:, :, None] * jacobian)
        gradients = (weights * errors) @ jacobian
        self._add_blocks(columns, hessians, gradients)

    def _add_edges(self, edges: Sequence[GraphEdge]) -> None:
        state = self._state
        sources, targets, information = map(np.array, zip(*edges, strict=True))
        pose_columns = self._columns.poses
        depth_columns = self._columns.depth[state.camera_of]
        columns = np.hstack(
            [pose_columns[sources], pose_columns[targets], depth_columns[sources], depth_columns[targets]]
        )

        # The chain rule, from those four blocks of unknowns to an edge's own: a relative motion and two depth terms.
        target_from_source = invert(state.poses[targets]) @ state.poses[sources]
        chain = np.zeros((len(edges), RESIDUAL, columns.shape[1]))
        by_source_pose, by_target_pose, by_source_depth, by_target_depth = np.split(
            chain, np.cumsum([POSE_SIZE, POSE_SIZE, DEPTH_SIZE]), axis=2
        )
        by_source_pose[:, :POSE_SIZE] = _adjoint(target_from_source)
        by_target_pose[:, :POSE_SIZE] = -np.eye(POSE_SIZE)
        by_source_depth[:, SOURCE_TERMS:TARGET_TERMS] = state.terms_from_parameters
        by_target_depth[:, TARGET_TERMS:] = state.terms_from_parameters

        chained = chain.transpose(0, 2, 1) @ information[:, :RESIDUAL] / SAMPLES_PER_OBSERVATION
        self._add_blocks(columns, hessians=chained[..., :RESIDUAL] @ chain, gradients=chained[..., RESIDUAL])

    def _add_blocks(self, columns: Array, hessians: Array, gradients: Array) -> None:
        """Add small dense blocks, each on its own few unknowns."""
        row_indices, column_indices = np.broadcast_arrays(columns[:, :, None], columns[:, None, :])
        entries = hessians.ravel(), (row_indices.ravel(), column_indices.ravel())
        self._hessian += sparse.csc_matrix(entries, self._hessian.shape)
        np.add.at(self._gradient, columns, gradients)


def _student_weights(errors: Array, sigma: Array, degrees_of_freedom: float) -> Array:
    """Weigh (N, 6) pose errors for iteratively reweighted least squares under Student's t distribution."""
    chi_squared = np.sum((errors / sigma) ** 2, axis=1, keepdims=True)
    return np.asarray((degrees_of_freedom + POSE_SIZE) / (degrees_of_freedom + chi_squared) / sigma**2)


def _adjoint(transforms: Transform) -> Array:
    """Make the (N, 6, 6) matrices that carry a small motion, rotation first, through each transform."""
    rotation, translation = transforms[:, :3, :3], transforms[:, :3, 3:]
    return np.block([[rotation, np.zeros_like(rotation)], [np.cross(translation, rotation, axis=1), rotation]])
