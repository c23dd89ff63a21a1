"""A camera's depth on the board, beside the true depth that the board's pose gives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.transforms import transform_points

PATCHES = (10, 7)  # across and down the board
SAMPLES_PER_SIDE = 7  # each patch is read on a square grid of pixels
MIN_VALID_SHARE = 0.5  # of those pixels, for the patch to count
MIN_PATCHES = 12


@dataclass(frozen=True, eq=False)
class BoardDepth:
    """One row for each patch of the board that has depth. There are none if too few patches have."""

    points: Points  # in the camera's frame, by the board's pose
    readings: Array  # what the camera measured there, in metres

    @classmethod
    def measure(cls, reading: Depth, intrinsics: Intrinsics, camera_from_board: Transform, corners: Points) -> Self:
        """Read the depth between the corners that were seen, which are in the board's frame.

        Each patch's error is the median of its pixels', so that a few false matches do not count.
        """
        points = transform_points(camera_from_board, _patch_samples(corners))
        pixels = np.rint(intrinsics.project(points)).astype(int)
        height, width = reading.shape
        is_inside = np.all((pixels >= 0) & (pixels < (width, height)), axis=-1)
        columns, rows = pixels[is_inside].T
        measured = np.zeros(is_inside.shape)
        measured[is_inside] = reading[rows, columns]

        has_depth = np.mean(measured > 0, axis=1) >= MIN_VALID_SHARE
        if has_depth.sum() < MIN_PATCHES:
            return cls(np.empty((0, 3)), np.empty(0))
        points, measured = points[has_depth], measured[has_depth]
        ratios = np.where(measured > 0, measured / points[..., 2], np.nan)
        centres = points.mean(axis=1)
        return cls(centres, centres[:, 2] * np.nanmedian(ratios, axis=1))

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def true_depth(self) -> Array:
        return self.points[:, 2]

    @property
    def image_xy(self) -> Array:
        """(N, 2) normalised image coordinates."""
        return np.asarray(self.points[:, :2] / self.points[:, 2:])

    @property
    def basis(self) -> Array:
        """(N, 7): what each term of a correction adds to each reading's inverse."""
        x, y = self.image_xy.T
        return DepthCorrection.basis(x, y, self.readings)

    def median_error(self, correction: DepthCorrection) -> float:
        """Measure how far the corrected readings are from true depth, in metres. NaN if there are none."""
        if not len(self):
            return float("nan")
        corrected = 1 / (1 / self.readings + self.basis @ correction.vector)
        return float(np.median(np.abs(corrected - self.true_depth)))


def _patch_samples(corners: Points) -> Points:
    """Lay a grid of (patches, samples, 3) points between the outermost corners. Past those, the board may be hidden."""
    left, top = corners[:, :2].min(axis=0)
    right, bottom = corners[:, :2].max(axis=0)
    columns, rows = PATCHES
    # The axes are the patch's column and row, then the sample's column and row within the patch.
    x = np.linspace(left, right, columns * SAMPLES_PER_SIDE).reshape(columns, 1, SAMPLES_PER_SIDE, 1)
    y = np.linspace(top, bottom, rows * SAMPLES_PER_SIDE).reshape(1, rows, 1, SAMPLES_PER_SIDE)
    x, y = np.broadcast_arrays(x, y)
    return np.stack([x, y, np.zeros_like(x)], axis=-1).reshape(columns * rows, -1, 3)
