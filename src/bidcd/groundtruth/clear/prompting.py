"""Asking the segmenter for a part's mask in one close-up."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.groundtruth.clear.close_ups import CloseUp, pixels_of
from bidcd.learning.segment_anything import IMAGE_SIDE, NO_POINTS, MaskPrompt, SegmentAnything

PROMPT_POINTS = 3  # on the part, and as many on its neighbours
CONFIDENCE_WEIGHT = 0.3  # of the IoU that SAM expects of a mask, beside the mask's IoU with the expected outline
DOUBT_LOGIT = -2.0  # above this, SAM does not rule a pixel out
SHARP_EDGE_PX = 3  # within which the logit falls from 0 to that at an edge which SAM sees well


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the hulls so far predict of a close-up."""

    outline: Mask
    hidden: Mask  # where something else is in front of the part
    neighbours: Mask  # other clear parts, beside this one

    @classmethod
    def of(cls, depth: Depth, occluders: Depth, neighbour_depth: Depth | float = np.inf) -> Self:
        """From the depth of the part, of what may hide it and of its neighbours, each infinite where there is none."""
        outline = np.isfinite(depth)
        hidden = occluders < np.where(outline, depth, depth.min())
        return cls(outline, hidden, np.isfinite(neighbour_depth) & ~outline)

    def agreement(self, mask: Mask) -> float:
        """A mask's intersection over union with the outline, where nothing hides the part."""
        both = int(np.count_nonzero(mask & self.outline & ~self.hidden))
        either = int(np.count_nonzero((mask | self.outline) & ~self.hidden))
        return both / max(either, 1)


def logits_at_seed(close_up: CloseUp, seed: Points, segmenter: SegmentAnything) -> Array:
    """Segment the likeliest object at one point of the base frame."""
    prompt = MaskPrompt(NO_POINTS, pixels_of(seed[None], close_up.frame), NO_POINTS)
    logits, expected_iou = segmenter.masks(close_up.embedding, prompt)
    return _enlarged(logits[expected_iou.argmax()])


def logits_as_expected(close_up: CloseUp, expected: Expectation, margin: float, segmenter: SegmentAnything) -> Array:
    """Segment the object in the expected outline's box, grown by the share `margin` of its length."""
    x, y, width, height = cv2.boundingRect((expected.outline & close_up.in_view).view(np.uint8))
    slack = margin * max(width, height)
    box = np.array([[x - slack, y - slack], [x + width - 1 + slack, y + height - 1 + slack]])
    prompt = MaskPrompt(box, _inner_points(expected.outline & ~expected.hidden), _inner_points(expected.neighbours))
    logits, expected_iou = segmenter.masks(close_up.embedding, prompt)
    candidates = [_enlarged(candidate) for candidate in logits]
    agreements = np.array([expected.agreement(candidate > 0) for candidate in candidates])
    return candidates[np.argmax(agreements + CONFIDENCE_WEIGHT * expected_iou)]


def likely_mask(logits: Array) -> Mask:
    """The pixels that SAM takes for the part, and whatever shows through it."""
    return _filled(logits > 0)


def generous_mask(logits: Array) -> Mask:
    """Also the pixels that SAM is unsure of, where a clear wall leaves no edge. Other views carve off any excess."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * SHARP_EDGE_PX + 1,) * 2)
    in_doubt = cv2.erode((logits > DOUBT_LOGIT).view(np.uint8), disc) > 0
    return _filled((logits > 0) | in_doubt)


def _inner_points(mask: Mask) -> Array:
    """Points well inside a mask, spread along its length."""
    inward = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    pixels = np.argwhere(inward > inward.max() / 2)[:, ::-1]
    if len(pixels) < PROMPT_POINTS:
        return NO_POINTS
    length_axis = np.linalg.eigh(np.cov(pixels.T))[1][:, -1]
    stretches = np.array_split(pixels[np.argsort(pixels @ length_axis)], PROMPT_POINTS)
    return np.array([part[np.linalg.norm(part - part.mean(axis=0), axis=1).argmin()] for part in stretches])


def _enlarged(logits: Array) -> Array:
    return np.asarray(cv2.resize(logits, (IMAGE_SIDE, IMAGE_SIDE), interpolation=cv2.INTER_LINEAR))


def _filled(mask: Mask) -> Mask:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return np.asarray(cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, 1, cv2.FILLED) > 0)
