"""Asking the segmenter, SAM, for a part's mask in one close-up."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.groundtruth.clear.close_ups import CloseUp, pixels_of
from bidcd.learning.segment_anything import IMAGE_SIDE, NO_POINTS, MaskPrompt, SegmentAnything

PROMPT_POINTS = 3  # on the part, and as many on its neighbours
CONFIDENCE_WEIGHT = 0.3  # of SAM's own score for a mask, beside the mask's IoU with the projected hull
DOUBT_LOGIT = -2.0  # above this, SAM does not rule a pixel out
SHARP_EDGE_PX = 3  # at an edge that SAM sees well, the logit falls from 0 to DOUBT_LOGIT within this distance


@dataclass(frozen=True, eq=False)
class ProjectedHull:
    """A part's hull as one close-up would show it, among the things around it."""

    silhouette: Mask
    hidden: Mask  # where something else is in front of the part
    neighbours: Mask  # other clear parts, beside this one

    @classmethod
    def of(cls, depth: Depth, occluders: Depth, neighbour_depth: Depth | float = np.inf) -> Self:
        """Compare the depth of the hull, of what may hide it and of its neighbours. Each is infinite where absent."""
        silhouette = np.isfinite(depth)
        hidden = occluders < np.where(silhouette, depth, depth.min())
        return cls(silhouette, hidden, neighbours=np.isfinite(neighbour_depth) & ~silhouette)

    @property
    def visible(self) -> Mask:
        return self.silhouette & ~self.hidden

    def iou(self, mask: Mask) -> float:
        """Compute a mask's intersection over union with the silhouette, where nothing hides the part."""
        intersection = int(np.count_nonzero(mask & self.visible))
        union = int(np.count_nonzero((mask | self.silhouette) & ~self.hidden))
        return intersection / max(union, 1)


def logits_at_seed(close_up: CloseUp, seed: Points, segmenter: SegmentAnything) -> Array:
    """Segment the likeliest object at one point of the base frame."""
    prompt = MaskPrompt(NO_POINTS, pixels_of(seed[None], close_up.frame), NO_POINTS)
    logits, confidences = segmenter.masks(close_up.embedding, prompt)
    return _enlarged(logits[confidences.argmax()])


def logits_at_hull(close_up: CloseUp, hull: ProjectedHull, margin: float, segmenter: SegmentAnything) -> Array:
    """Segment the object in a projected hull's box, which is grown by the share `margin` of its longer side."""
    x, y, width, height = cv2.boundingRect((hull.silhouette & close_up.in_view).view(np.uint8))
    slack = margin * max(width, height)
    box = np.array([[x - slack, y - slack], [x + width - 1 + slack, y + height - 1 + slack]])
    prompt = MaskPrompt(box, _inner_points(hull.visible), _inner_points(hull.neighbours))
    logits, confidences = segmenter.masks(close_up.embedding, prompt)
    candidates = [_enlarged(candidate) for candidate in logits]
    ious = np.array([hull.iou(candidate > 0) for candidate in candidates])
    return candidates[np.argmax(ious + CONFIDENCE_WEIGHT * confidences)]


def likely_mask(logits: Array) -> Mask:
    """Select the pixels that SAM takes for the part, and whatever shows through it."""
    return _filled(logits > 0)


def generous_mask(logits: Array) -> Mask:
    """Add to `likely_mask` the pixels that SAM is unsure of, where a clear wall leaves no edge.

    Other views carve off any excess.
    """
    side = 2 * SHARP_EDGE_PX + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    in_doubt = cv2.erode((logits > DOUBT_LOGIT).view(np.uint8), disc) > 0
    return _filled((logits > 0) | in_doubt)


def _inner_points(mask: Mask) -> Array:
    """Pick pixels well inside a mask, spread along its length, as columns and rows."""
    to_edge = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    pixels = np.argwhere(to_edge > to_edge.max() / 2)[:, ::-1]
    if len(pixels) < PROMPT_POINTS:
        return NO_POINTS
    _, principal_axes = np.linalg.eigh(np.cov(pixels.T))
    along_length = np.argsort(pixels @ principal_axes[:, -1])
    stretches = np.array_split(pixels[along_length], PROMPT_POINTS)
    return np.array([_nearest_to_mean(stretch) for stretch in stretches])


def _nearest_to_mean(pixels: Array) -> Array:
    distances = np.linalg.norm(pixels - pixels.mean(axis=0), axis=1)
    return np.asarray(pixels[distances.argmin()])


def _enlarged(logits: Array) -> Array:
    return np.asarray(cv2.resize(logits, (IMAGE_SIDE, IMAGE_SIDE), interpolation=cv2.INTER_LINEAR))


def _filled(mask: Mask) -> Mask:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, 1, cv2.FILLED) > 0)
