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

# Standard deviations per axis: radians, then metres. Both priors are Student's t, so that they give way to a fault.
KINEMATIC_SIGMA = np.repeat([np.radians(0.1), 0.0007], 3)
HAND_EYE_SIGMA = np.repeat([np.radians(0.3), 0.0015], 3)
KINEMATIC_FREEDOM, HAND_EYE_FREEDOM = 24, 3  # degrees of freedom
HELD_SIGMA = 1e-6
MAX_MOUNT_CHANCE = 0.05  # a correction that the fit's own error reaches more often than this is no evidence
# Neighbouring pixels share their errors, and each view takes part in many pairs.
SAMPLES_PER_OBSERVATION = 60

POSE, DEPTH = 6, len(depth_prior.SIGMAS)  # parameters of each


class Link(NamedTuple):
    """Two views that overlap, with the `pair_moments` of their residuals."""

    source: int
    target: int
    moments: Array


@dataclass(frozen=True, eq=False)
class Estimate:
    kinematic: Transform  # by view
    camera_of: Array
    terms_from_parameters: Array
    poses: Transform
    hand_eye: Transform  # by camera
    parameters: Array  # (cameras, DEPTH)
    held: Mask  # the parameters that stay at their prior
    held_mounts: Mask  # by camera: those that stay as calibrated

    @classmethod
    def at_kinematics(cls, kinematic: Transform, camera_of: Array, distance: float) -> Self:
        cameras = camera_of.max() + 1
        hand_eye, parameters = np.tile(np.eye(4), (cameras, 1, 1)), np.zeros((cameras, DEPTH))
        matrix = depth_prior.terms_from_parameters(distance)
        held, held_mounts = np.zeros(parameters.shape, bool), np.zeros(cameras, bool)
        return cls(kinematic, camera_of, matrix, kinematic, hand_eye, parameters, held, held_mounts)

    @property
    def terms(self) -> Array:
        """Each camera's `DepthCorrection.vector`."""
        return np.asarray(self.parameters @ self.terms_from_parameters.T)

    def moved(self, step: Array) -> Self:
        """A step holds a small motion for each view and then each mount, in its own frame, then the depth errors."""
        motions, changes = np.split(step, [POSE * (len(self.poses) + len(self.hand_eye))])
        of_views, of_mounts = np.split(from_vector(motions.reshape(-1, POSE)), [len(self.poses)])
        parameters = self.parameters + changes.reshape(-1, DEPTH)
        return replace(self, poses=self.poses @ of_views, hand_eye=self.hand_eye @ of_mounts, parameters=parameters)


class NormalEquations:
    def __init__(self, estimate: Estimate, links: Sequence[Link]) -> None:
        views, cameras = len(estimate.poses), len(estimate.hand_eye)
        self._estimate = estimate
        self._pose_columns, self._mount_columns = np.split(
            np.arange(POSE * (views + cameras)).reshape(-1, POSE), [views]
        )
        self._depth_columns = POSE * (views + cameras) + np.arange(DEPTH * cameras).reshape(-1, DEPTH)
        size = self._depth_columns.max() + 1
        self._hessian, self._gradient = sparse.csc_matrix((size, size)), np.zeros(size)
        self._add_priors()
        if links:
            self._add_links(links)
        self._factors = splu(self._hessian, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)

    def step(self) -> Array:
        return np.asarray(self._factors.solve(-self._gradient))

    def depth_covariance(self) -> Array:
        """The posterior covariance of all the cameras' depth parameters, whatever the poses and mounts are."""
        return self._covariance(self._depth_columns.ravel())

    def sound_mounts(self) -> Mask:
        """By camera: whether its hand-eye correction is no larger than the fit's own error explains."""
        corrections = zip(to_vector(self._estimate.hand_eye), self._mount_columns, strict=True)
        chi_squared = [error @ np.linalg.solve(self._covariance(columns), error) for error, columns in corrections]
        return np.asarray(chdtrc(POSE, chi_squared) > MAX_MOUNT_CHANCE)

    def _covariance(self, columns: Array) -> Array:
        unit_vectors = np.equal.outer(np.arange(len(self._gradient)), columns).astype(float)
        return np.asarray(self._factors.solve(unit_vectors)[columns])

    def _add_priors(self) -> None:
        estimate, identity = self._estimate, np.eye(POSE)
        strays = to_vector(invert(estimate.kinematic @ estimate.hand_eye[estimate.camera_of]) @ estimate.poses)
        columns = np.hstack([self._pose_columns, self._mount_columns[estimate.camera_of]])
        weights = _student_weights(strays, KINEMATIC_SIGMA, KINEMATIC_FREEDOM)
        self._add_prior(columns, np.hstack([identity, -identity]), weights, strays)

        mount_errors = to_vector(estimate.hand_eye)
        weights = _student_weights(mount_errors, HAND_EYE_SIGMA, HAND_EYE_FREEDOM)
        weights[estimate.held_mounts] = HELD_SIGMA**-2
        self._add_prior(self._mount_columns, identity, weights, mount_errors)

        sigmas = np.where(estimate.held, HELD_SIGMA, depth_prior.SIGMAS)
        self._add_prior(self._depth_columns, np.eye(DEPTH), sigmas**-2, estimate.parameters)

    def _add_prior(self, columns: Array, jacobian: Array, weights: Array, errors: Array) -> None:
        self._add(columns, jacobian.T @ (weights[:, :, None] * jacobian), (weights * errors) @ jacobian)

    def _add_links(self, links: Sequence[Link]) -> None:
        estimate = self._estimate
        sources, targets, moments = map(np.array, zip(*links, strict=True))
        depth_columns = self._depth_columns[estimate.camera_of]
        columns = [
            self._pose_columns[sources],
            self._pose_columns[targets],
            depth_columns[sources],
            depth_columns[targets],
        ]

        # From the four blocks of unknowns to the columns of a link's rows.
        chain = np.zeros((len(links), RESIDUAL, 2 * POSE + 2 * DEPTH))
        chain[:, :POSE, :POSE] = _adjoint(invert(estimate.poses[targets]) @ estimate.poses[sources])
        chain[:, :POSE, POSE : 2 * POSE] = -np.eye(POSE)
        chain[:, SOURCE_TERMS:TARGET_TERMS, 2 * POSE : -DEPTH] = estimate.terms_from_parameters
        chain[:, TARGET_TERMS:, -DEPTH:] = estimate.terms_from_parameters
        chained = chain.transpose(0, 2, 1) @ moments[:, :RESIDUAL] / SAMPLES_PER_OBSERVATION
        self._add(np.hstack(columns), chained[..., :RESIDUAL] @ chain, chained[..., RESIDUAL])

    def _add(self, columns: Array, hessians: Array, gradients: Array) -> None:
        """Add small dense blocks, each on its own few unknowns."""
        rows, across = np.broadcast_arrays(columns[:, :, None], columns[:, None, :])
        self._hessian += sparse.csc_matrix((hessians.ravel(), (rows.ravel(), across.ravel())), self._hessian.shape)
        np.add.at(self._gradient, columns, gradients)


def _student_weights(errors: Array, sigma: Array, freedom: float) -> Array:
    chi_squared = np.sum((errors / sigma) ** 2, axis=1, keepdims=True)
    return np.asarray((freedom + POSE) / (freedom + chi_squared) / sigma**2)


def _adjoint(transforms: Transform) -> Array:
    rotation, translation = transforms[:, :3, :3], transforms[:, :3, 3:]
    return np.block([[rotation, np.zeros_like(rotation)], [np.cross(translation, rotation, axis=1), rotation]])
