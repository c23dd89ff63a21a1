"""Background subtraction: which pixels of a view show the bare support, and which show something on it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask
from bidcd.groundtruth import masks
from bidcd.groundtruth.hull.height_map import MIN_RAISED_HEIGHT
from bidcd.groundtruth.hull.orthophoto import SPREAD, Orthophoto, log_colour
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.masks import scaled_px
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel

TOLERANCE = 5.0  # levels of log colour by which a bare pixel may differ from the orthophoto
TOLERANCE_PER_SPREAD = 2.0  # more where the orthophoto's own views differ
SPECK_AREA_PX = 60  # smaller blobs and gaps are removed
CLOSING_PX = 2
HALF_BLOCK_PX = 3  # by which stereo matching widens things
PLANE_REACH_PX = 12  # a pixel counts as bare only this close to a reading of the plane

SHADING_STRIDE_PX = 8
SHADING_ROUNDS = (10, 12), (4, 5), (2.5, 3)  # each round's blur in strides, and its outlier scale in levels
SHADING_DAMPING = 0.05  # a weight for no change, which prevails where few pixels are bare

OVER_BARE, OVER_HIDDEN = 1, 2  # what the orthophoto says of the cell behind a pixel

# Signed distances are stored as int8.
STEPS_PER_PX = 4
MAX_STEPS = 127
UNJUDGED = -128


@dataclass(frozen=True)
class SceneSilhouette:
    """The silhouette of all that stands on the support, in one view. Pixels in neither mask could not be judged."""

    background: Mask
    foreground: Mask

    @classmethod
    def of(cls, view: Observation, photo: Orthophoto, heights: Array) -> Self:
        """Compare a view with the orthophoto. `heights` are those of the view's readings above the plane."""
        width = view.intrinsics.width
        on_plane = np.abs(heights) < THICKNESS
        cell_states = OVER_BARE * photo.is_bare.view(np.uint8) + OVER_HIDDEN * photo.is_hidden.view(np.uint8)
        states = photo.raster.to_image(view, cell_states, cv2.INTER_NEAREST) * ~view.obstacles
        over_bare = states == OVER_BARE

        observed = log_colour(view.rgb)
        expected = photo.raster.to_image(view, photo.colour, cv2.INTER_LINEAR)
        differs = _differs(observed, expected, _shading(observed, expected, over_bare & on_plane))
        is_raised = masks.eroded((heights > MIN_RAISED_HEIGHT) & (view.depth > 0), scaled_px(HALF_BLOCK_PX, width))
        foreground = _despeckled((states == OVER_HIDDEN) | (over_bare & differs) | is_raised)

        near_plane = masks.dilated(masks.opened(on_plane, 1), scaled_px(PLANE_REACH_PX, width))
        return cls(background=over_bare & ~foreground & near_plane, foreground=foreground)

    def signed_distances(self) -> Array:
        """Give each pixel's distance to the contour, positive outside, in int8 `STEPS_PER_PX`, or else `UNJUDGED`."""
        outside = cv2.distanceTransform(self.background.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
        inside = cv2.distanceTransform((~self.background).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
        return _quantised(outside, inside, self.foreground)


def _despeckled(mask: Mask) -> Mask:
    """Remove a mask's small blobs, and fill its small gaps."""
    width = mask.shape[1]
    min_area = SPECK_AREA_PX * (width / masks.REFERENCE_WIDTH) ** 2
    closed = masks.closed(masks.large_blobs(mask, min_area), scaled_px(CLOSING_PX, width))
    return ~masks.large_blobs(~closed, min_area)


def _shading(observed: Array, expected: Array, is_bare: Mask) -> Array:
    """Estimate the smooth difference that exposure, vignetting and gloss make, at every `SHADING_STRIDE_PX`th pixel."""
    sampled = np.s_[::SHADING_STRIDE_PX, ::SHADING_STRIDE_PX]
    difference = observed[sampled].astype(np.float32) - expected[sampled][..., :SPREAD]
    known = is_bare[sampled]
    shading = np.median(difference[known], axis=0) if known.any() else np.zeros(3, np.float32)
    for sigma, outlier_scale in SHADING_ROUNDS:
        residual = difference - shading
        squared_error = np.sum(residual**2, axis=2) / (3 * outlier_scale**2)
        weight = (known / (1 + squared_error) ** 2).astype(np.float32)[..., None]  # Geman-McClure
        blurred = cv2.GaussianBlur(np.dstack([residual * weight, weight]), (0, 0), sigma)
        weighted_sum, total_weight = blurred[..., :3], blurred[..., 3:]
        shading = shading + weighted_sum / (total_weight + np.float32(SHADING_DAMPING))
    return np.asarray(shading, np.float32)


@kernel
def _differs(observed: Array, expected: Array, shading: Array) -> Mask:
    """Find the pixels whose colour differs from the orthophoto's by more than shading explains."""
    differs: Mask = np.empty(observed.shape[:2], np.bool_)
    for row in range(differs.shape[0]):
        y = min((row + SHADING_STRIDE_PX // 2) // SHADING_STRIDE_PX, shading.shape[0] - 1)
        for column in range(differs.shape[1]):
            x = min((column + SHADING_STRIDE_PX // 2) // SHADING_STRIDE_PX, shading.shape[1] - 1)
            largest = np.float32(0)
            for channel in range(3):
                difference = np.float32(observed[row, column, channel]) - np.float32(expected[row, column, channel])
                largest = max(largest, abs(difference - shading[y, x, channel]))
            differs[row, column] = largest > TOLERANCE + TOLERANCE_PER_SPREAD * expected[row, column, SPREAD]
    return differs


@kernel
def _quantised(outside: Array, inside: Array, foreground: Mask) -> Array:
    """Join two distance transforms. The contour runs half way between two pixels, and the other 0.5 rounds."""
    distances = np.full(foreground.shape, UNJUDGED, np.int8)
    for row in range(len(foreground)):
        for column in range(foreground.shape[1]):
            if outside[row, column] > 0:
                distances[row, column] = min(STEPS_PER_PX * (outside[row, column] - 0.5) + 0.5, MAX_STEPS)
            elif foreground[row, column]:
                distances[row, column] = -min(STEPS_PER_PX * (inside[row, column] - 0.5) + 0.5, MAX_STEPS)
    return distances
