"""Pose hypotheses by voting with point pair features (Drost et al., 2010).

Two oriented points have a feature that no pose changes: their distance and three angles. A reference point of the
scene is paired with its neighbours. Each pair votes for the model points that start a pair with the same feature, and
for the rotation about the normal that aligns the two pairs. That rotation is called alpha, as in the paper.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import invert, rigid
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, normalised
from bidcd.groundtruth.cad.shape import Shape
from bidcd.parallel import kernel

MODEL_POINTS = 300  # roughly
MIN_SPACING = 2.0  # in `SceneSetup.unit`
SPACING_RATIO = 2**0.5  # spacings grow by its powers, so that models can share a downsampled scene
MAX_PAIR_LENGTH = 0.7  # of the model's diameter. Further neighbours are mostly on other objects
MAX_VOTES_PER_PAIR = 400  # flat faces have thousands of pairs with one feature, which say little
SHUFFLING_PRIME = 7919
NO_FEATURE = -1

ANGLE_BINS = 11  # an odd number, so that a right angle is in the middle of a bin
COSINE_STEPS = 256  # from 0 to 1, in the table that saves an arc cosine for each angle
_TABULATED_ANGLES = np.arccos(np.linspace(-1, 1, 2 * COSINE_STEPS + 1))
ANGLE_BIN_OF_COSINE = (_TABULATED_ANGLES / np.pi * (ANGLE_BINS - 1) + 0.5).astype(int)

ALPHA_BINS = 32
CELLS_PER_POINT = 2 * ALPHA_BINS  # the accumulator holds two whole turns, which saves a modulo for each vote


@dataclass(frozen=True, eq=False)
class PointPairTable:
    """A model's point pairs, sorted by their feature. Lengths are metres."""

    spacing: float  # of the model's points, and of a feature's distance bins
    max_length: float  # of a pair
    shape_from_points: Transform  # (N, 4, 4): a frame at each model point, with z along the normal
    feature_starts: Array  # the index at which each feature's pairs begin
    pair_cells: Array  # each pair's cell in the accumulator, before the scene pair's alpha is added

    @classmethod
    def of(cls, shape: Shape) -> Self:
        spacing = _spacing(shape)
        max_length = MAX_PAIR_LENGTH * shape.model.diameter
        model = shape.envelope.downsampled(spacing)
        frames = _frames_at(model)

        features, alphas = np.empty((2, len(model), len(model)), np.int32)
        for first, frame in enumerate(frames):
            _describe_pairs(frame, model.points, model.normals, spacing, max_length, features[first], alphas[first])

        # They are shuffled, so that any run of one feature's pairs is a fair sample of them.
        pairs = np.random.default_rng(0).permutation(np.flatnonzero(features != NO_FEATURE))
        pairs = pairs[np.argsort(features.flat[pairs], kind="stable")]
        distance_bins = int(max_length / spacing) + 2
        feature_starts = np.searchsorted(features.flat[pairs], np.arange(distance_bins * ANGLE_BINS**3 + 1))
        first_points = pairs // len(model)
        cells = first_points * CELLS_PER_POINT + ALPHA_BINS - alphas.flat[pairs]
        return cls(spacing, max_length, frames, feature_starts, cells.astype(np.uint32))

    def vote(self, references: OrientedPoints, scene: OrientedPoints) -> Transform:
        """Return the `base_from_shape` with the most votes at each reference. `scene` is downsampled to `spacing`."""
        base_from_references = _frames_at(references)
        features, alphas = np.empty((2, len(scene)), np.int32)
        accumulator = np.empty(len(self.shape_from_points) * CELLS_PER_POINT, np.uint16)
        model_points, alpha_bins = np.empty((2, len(references)), int)
        for index, frame in enumerate(base_from_references):
            _describe_pairs(frame, scene.points, scene.normals, self.spacing, self.max_length, features, alphas)
            _cast_votes(features, alphas, self.feature_starts, self.pair_cells, accumulator)
            model_points[index], alpha_bins[index] = _find_peak(accumulator)
        rotations = _rotations_about_z(2 * np.pi * alpha_bins / ALPHA_BINS)
        return np.asarray(base_from_references @ rotations @ invert(self.shape_from_points[model_points]))


def _spacing(shape: Shape) -> float:
    """Choose the one of the shared spacings that gives the model about `MODEL_POINTS` points."""
    finest = MIN_SPACING * shape.unit
    ideal = np.sqrt(shape.envelope_area / MODEL_POINTS)
    power = max(round(np.log(ideal / finest) / np.log(SPACING_RATIO)), 0)
    return float(finest * SPACING_RATIO**power)


def _frames_at(surface: OrientedPoints) -> Transform:
    """Return the pose of a frame at each point, with z along the normal."""
    z_axes = normalised(surface.normals.astype(float))
    least_parallel_axes = np.eye(3)[np.abs(z_axes).argmin(axis=1)]
    x_axes = normalised(np.cross(z_axes, least_parallel_axes))
    return rigid(np.stack([x_axes, np.cross(z_axes, x_axes), z_axes], axis=-1), surface.points)


def _rotations_about_z(angles: Array) -> Transform:
    rotations = np.tile(np.eye(4), (len(angles), 1, 1))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(angles)
    rotations[:, 1, 0] = np.sin(angles)
    rotations[:, 0, 1] = -np.sin(angles)
    return rotations


@kernel
def _describe_pairs(
    frame: Transform, points: Points, normals: Points, spacing: float, max_length: float, features: Array, alphas: Array
) -> None:
    """Fill in the feature and the alpha bin of the pair that the frame's origin makes with each point."""
    for index in range(len(points)):
        x, y, z = points[index, 0] - frame[0, 3], points[index, 1] - frame[1, 3], points[index, 2] - frame[2, 3]
        squared_length = x * x + y * y + z * z
        if not spacing * spacing < squared_length < max_length * max_length:
            features[index] = NO_FEATURE
            continue
        length = np.sqrt(squared_length)
        nx, ny, nz = normals[index, 0], normals[index, 1], normals[index, 2]
        first_normal_to_line = (x * frame[0, 2] + y * frame[1, 2] + z * frame[2, 2]) / length
        second_normal_to_line = (x * nx + y * ny + z * nz) / length
        between_normals = nx * frame[0, 2] + ny * frame[1, 2] + nz * frame[2, 2]
        feature = int(length / spacing + 0.5)
        for cosine in (first_normal_to_line, second_normal_to_line, between_normals):
            feature = feature * ANGLE_BINS + ANGLE_BIN_OF_COSINE[int((cosine + 1) * COSINE_STEPS + 0.5)]
        features[index] = feature

        local_x = x * frame[0, 0] + y * frame[1, 0] + z * frame[2, 0]
        local_y = x * frame[0, 1] + y * frame[1, 1] + z * frame[2, 1]
        alphas[index] = int((np.arctan2(local_y, local_x) / (2 * np.pi) + 1) * ALPHA_BINS) % ALPHA_BINS


@kernel
def _cast_votes(features: Array, alphas: Array, feature_starts: Array, pair_cells: Array, accumulator: Array) -> None:
    """Fill the accumulator with the votes of one reference point's pairs."""
    accumulator[:] = 0
    for index in range(len(features)):
        if features[index] == NO_FEATURE:
            continue
        start, end = feature_starts[features[index]], feature_starts[features[index] + 1]
        surplus = max(end - start - MAX_VOTES_PER_PAIR, 0)
        skipped = (index * SHUFFLING_PRIME) % (surplus + 1)  # so that each scene pair meets other model pairs
        alpha = np.uint32(alphas[index])  # numba checks no unsigned index for being negative
        for pair in range(start + skipped, end - surplus + skipped):
            accumulator[pair_cells[np.uint32(pair)] + alpha] += 1


@kernel
def _find_peak(accumulator: Array) -> tuple[int, int]:
    """Return the model point and the alpha bin that have the most votes."""
    best_point = best_alpha = most_votes = 0
    for point in range(len(accumulator) // CELLS_PER_POINT):
        for alpha in range(ALPHA_BINS):
            cell = CELLS_PER_POINT * point + alpha
            votes = int(np.int64(accumulator[cell]) + np.int64(accumulator[cell + ALPHA_BINS]))
            if votes > most_votes:
                best_point, best_alpha, most_votes = point, alpha, votes
    return best_point, best_alpha
