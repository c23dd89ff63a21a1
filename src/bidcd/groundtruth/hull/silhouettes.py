"""Which pixels of a view show the bare support surface, and which show something on it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask
from bidcd.groundtruth import masks
from bidcd.groundtruth.hull.orthophoto import Orthophoto, levels
from bidcd.groundtruth.hull.raised import RAISED
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.masks import scaled_px
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel

TOLERANCE = 5.0  # levels
SPREADS = 2.0  # more tolerance, in the orthophoto's own variation between views
SHEEN_STEP = 8
SPECK_PX = 60  # area
HALF_BLOCK_PX = 3  # by which stereo matching widens things
REACH_PX = 12  # a pixel counts as bare only this close to a reading of the plane

STEPS_PER_PX = 4
UNJUDGED = -128


@dataclass(frozen=True)
class Silhouette:
    bare: Mask
    hidden: Mask  # pixels in neither mask could not be judged

    @classmethod
    def of(cls, view: Observation, photo: Orthophoto, heights: Array) -> Self:
        """`heights` are those of the view's readings above the plane."""
        width, raster, on_plane = view.intrinsics.width, photo.raster, np.abs(heights) < THICKNESS
        state = photo.is_bare.view(np.uint8) + 2 * photo.is_hidden.view(np.uint8)
        state = raster.to_image(view, state, cv2.INTER_NEAREST) * ~view.obstacles
        over_bare, over_hidden = state == 1, state == 2
        observed, expected = levels(view.rgb), raster.to_image(view, photo.look, cv2.INTER_LINEAR)
        differs = _differs(observed, expected, _sheen(observed, expected, over_bare & on_plane))
        raised = masks.eroded((heights > RAISED) & (view.depth > 0), scaled_px(HALF_BLOCK_PX, width))
        speck = SPECK_PX * (width / masks.REFERENCE_WIDTH) ** 2
        hidden = masks.large_blobs(over_hidden | (over_bare & differs) | raised, speck)
        hidden = ~masks.large_blobs(~masks.closed(hidden, scaled_px(2, width)), speck)
        near_plane = masks.dilated(masks.opened(on_plane, 1), scaled_px(REACH_PX, width))
        return cls(over_bare & ~hidden & near_plane, hidden)

    def distances(self) -> Array:
        """int8: how far each pixel is outside the outline, in `STEPS_PER_PX`; or `UNJUDGED`."""
        outside, inside = (
            cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) for mask in (self.bare, ~self.bare)
        )
        return _quantised(outside, inside, self.hidden)


def _sheen(observed: Array, expected: Array, on_plane: Mask) -> Array:
    """The smooth difference that exposure, vignetting and gloss make, at every `SHEEN_STEP`th pixel."""
    every = np.s_[::SHEEN_STEP, ::SHEEN_STEP]
    difference, known = observed[every].astype(np.float32) - expected[every][..., :3], on_plane[every]
    sheen = np.median(difference[known], axis=0) if known.any() else np.zeros(3, np.float32)
    for sigma, scale in ((10, 12), (4, 5), (2.5, 3)):
        residual = difference - sheen
        weight = (known / (1 + np.sum(residual**2, axis=2) / (3 * scale**2)) ** 2).astype(np.float32)[..., None]
        sums = cv2.GaussianBlur(np.dstack([residual * weight, weight]), (0, 0), sigma)
        sheen = sheen + sums[..., :3] / (sums[..., 3:] + np.float32(0.05))
    return np.asarray(sheen, np.float32)


@kernel
def _differs(observed: Array, expected: Array, sheen: Array) -> Mask:
    differs: Mask = np.empty(observed.shape[:2], np.bool_)
    for row in range(differs.shape[0]):
        y = min((row + SHEEN_STEP // 2) // SHEEN_STEP, sheen.shape[0] - 1)
        for column in range(differs.shape[1]):
            x, unlike = min((column + SHEEN_STEP // 2) // SHEEN_STEP, sheen.shape[1] - 1), np.float32(0)
            for channel in range(3):
                difference = np.float32(observed[row, column, channel]) - np.float32(expected[row, column, channel])
                unlike = max(unlike, abs(difference - sheen[y, x, channel]))
            differs[row, column] = unlike > TOLERANCE + SPREADS * expected[row, column, 3]
    return differs


@kernel
def _quantised(outside: Array, inside: Array, hidden: Mask) -> Array:
    distances = np.full(hidden.shape, UNJUDGED, np.int8)
    for row in range(len(hidden)):
        for column in range(hidden.shape[1]):
            if outside[row, column] > 0:
                distances[row, column] = min(STEPS_PER_PX * (outside[row, column] - 0.5) + 0.5, 127)
            elif hidden[row, column]:
                distances[row, column] = -min(STEPS_PER_PX * (inside[row, column] - 0.5) + 0.5, 127)
    return distances
