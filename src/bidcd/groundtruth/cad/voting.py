"""Pose hypotheses from point pair features (Drost et al., 2010).

Two oriented points have a distance and three angles that no pose changes. A scene point is paired with its
neighbours, and each pair votes for the model points that have such a pair too, and for a turn about their normal.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import invert, rigid
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, normalised
from bidcd.groundtruth.cad.shape import Shape
from bidcd.parallel import kernel

MODEL_POINTS = 300  # about
MIN_SPACING = 2.0  # in `Site.unit`
SPACING_STEP = 2**0.5  # spacings are its powers, so that models can share a thinned scene
PAIR_REACH = 0.7  # of the diameter: further neighbours are mostly on other things
MAX_PAIRS_PER_FEATURE = 400  # flat faces have thousands alike, which say little
ANGLE_BINS, TURN_BINS = 11, 32  # the first is odd, so that a right angle is in the middle of a bin
SCRAMBLE = 7919
COSINE_STEPS = 256
ANGLE_OF_COSINE = (np.arccos(np.linspace(-1, 1, 2 * COSINE_STEPS + 1)) / np.pi * (ANGLE_BINS - 1) + 0.5).astype(int)


@dataclass(frozen=True, eq=False)
class PairTable:
    """A model's point pairs, by their feature."""

    spacing: float
    reach: float
    frames: Transform  # by model point: `shape_from_point`, with z along the normal
    starts: Array  # by feature: where its pairs begin
    cells: Array  # by pair: its first point and its turn, as a place in the vote counts

    @classmethod
    def of(cls, shape: Shape) -> Self:
        wanted = np.sqrt(shape.envelope_area / MODEL_POINTS) / (MIN_SPACING * shape.unit)
        steps = max(round(np.log(wanted) / np.log(SPACING_STEP)), 0)
        spacing, reach = MIN_SPACING * shape.unit * SPACING_STEP**steps, PAIR_REACH * shape.model.diameter
        model = shape.envelope.thinned(spacing)
        frames = _frames_at(model)

        features, turns = np.empty((2, len(model), len(model)), np.int32)
        for first, frame in enumerate(frames):
            _describe_pairs(frame, model.points, model.normals, spacing, reach, features[first], turns[first])
        pairs = np.random.default_rng(0).permutation(np.flatnonzero(features >= 0))
        pairs = pairs[np.argsort(features.flat[pairs], kind="stable")]
        starts = np.searchsorted(features.flat[pairs], np.arange((int(reach / spacing) + 2) * ANGLE_BINS**3 + 1))
        cells = pairs // len(model) * 2 * TURN_BINS + TURN_BINS - turns.flat[pairs]
        return cls(spacing, reach, frames, starts, cells.astype(np.uint32))

    def vote(self, references: OrientedPoints, scene: OrientedPoints) -> Transform:
        """Return the `base_from_shape` with the most votes at each reference. `scene` is thinned to `spacing`."""
        frames = _frames_at(references)
        features, turns = np.empty((2, len(scene)), np.int32)
        counts = np.empty((len(self.frames), 2, TURN_BINS), np.uint16)
        winners = np.empty(len(frames), int)
        for index, frame in enumerate(frames):
            _describe_pairs(frame, scene.points, scene.normals, self.spacing, self.reach, features, turns)
            winners[index] = _most_voted(features, turns, self.starts, self.cells, counts.reshape(-1))
        model_points, turn_bins = np.divmod(winners, TURN_BINS)
        angles = 2 * np.pi * turn_bins / TURN_BINS
        turned = rigid(translation=np.zeros((len(angles), 3)))
        turned[:, 0, 0] = turned[:, 1, 1] = np.cos(angles)
        turned[:, 1, 0], turned[:, 0, 1] = np.sin(angles), -np.sin(angles)
        return np.asarray(frames @ turned @ invert(self.frames[model_points]))


def _frames_at(surface: OrientedPoints) -> Transform:
    normals = normalised(surface.normals.astype(float))
    across = normalised(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    return rigid(np.stack([across, np.cross(normals, across), normals], axis=-1), surface.points)


@kernel
def _describe_pairs(
    frame: Transform, points: Points, normals: Points, spacing: float, reach: float, features: Array, turns: Array
) -> None:
    """Fill in the feature and turn of the pair that each point makes with the frame's origin; -1 for no pair."""
    for index in range(len(points)):
        x, y, z = points[index, 0] - frame[0, 3], points[index, 1] - frame[1, 3], points[index, 2] - frame[2, 3]
        squared = x * x + y * y + z * z
        if not spacing * spacing < squared < reach * reach:
            features[index] = -1
            continue
        distance = np.sqrt(squared)
        nx, ny, nz = normals[index, 0], normals[index, 1], normals[index, 2]
        feature = int(distance / spacing + 0.5)
        for cosine in (
            (x * frame[0, 2] + y * frame[1, 2] + z * frame[2, 2]) / distance,
            (x * nx + y * ny + z * nz) / distance,
            nx * frame[0, 2] + ny * frame[1, 2] + nz * frame[2, 2],
        ):
            feature = feature * ANGLE_BINS + ANGLE_OF_COSINE[int((cosine + 1) * COSINE_STEPS + 0.5)]
        along = x * frame[0, 0] + y * frame[1, 0] + z * frame[2, 0]
        across = x * frame[0, 1] + y * frame[1, 1] + z * frame[2, 1]
        features[index] = feature
        turns[index] = int((np.arctan2(across, along) / (2 * np.pi) + 1) * TURN_BINS) % TURN_BINS


@kernel
def _most_voted(features: Array, turns: Array, starts: Array, cells: Array, counts: Array) -> int:
    """Return the winning model point times `TURN_BINS`, plus its turn. `counts` has two laps of turns for each."""
    counts[:] = 0
    for index in range(len(features)):
        if features[index] >= 0:
            start, turn = starts[features[index]], np.uint32(turns[index])
            surplus = max(starts[features[index] + 1] - start - MAX_PAIRS_PER_FEATURE, 0)
            skipped = (index * SCRAMBLE) % (surplus + 1)  # each neighbour draws other pairs
            for pair in range(start + skipped, starts[features[index] + 1] - surplus + skipped):
                counts[cells[np.uint32(pair)] + turn] += 1
    winner = most = 0
    for point in range(len(counts) // (2 * TURN_BINS)):
        for turn_bin in range(TURN_BINS):
            place = 2 * TURN_BINS * point + turn_bin
            votes = int(np.int64(counts[place]) + np.int64(counts[place + TURN_BINS]))
            if votes > most:
                winner, most = TURN_BINS * point + turn_bin, votes
    return winner
