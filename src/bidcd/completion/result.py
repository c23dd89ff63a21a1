"""What completing a frame gives, and which of its pixels to trust."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth

# Confidence is the chance of being this close to the truth. Far away, the tolerance grows as a stereo camera's noise
# does, and a reading is allowed more than an estimate.
CONFIDENCE_TOLERANCE = 0.005
ESTIMATE_TOLERANCE_GROWTH, READING_TOLERANCE_GROWTH = 0.01, 0.02  # times the square of the depth in metres

# Which pixels `Completion.trusted` passes.
MIN_CONFIDENCE = 0.48  # fills the most without a larger share of wrong depth on parts than the camera has
MAX_LENIENT_THRESHOLD = 0.5  # up to it, a pixel that the camera measured needs only `LENIENT_CONFIDENCE`
LENIENT_CONFIDENCE = 0.05
MIN_READING_CONFIDENCE = 0.5  # dropping a reading may hide a real obstacle, so it must be likelier wrong than right


class Source(IntEnum):
    """Where a pixel's completed depth comes from."""

    NONE = 0
    MEASURED = 1
    CORRECTED = 2
    FILLED = 3


@dataclass(frozen=True, eq=False)
class Completion:
    """One frame's completed depth, in metres, on the pixels of its colour image."""

    depth: Depth  # dense, and therefore partly guessed
    confidence: Array  # (H, W) float32, 0–1
    source: Array  # (H, W) uint8 of Source

    def trusted(self, min_confidence: float = MIN_CONFIDENCE) -> Depth:
        """Give depth with NaN where confidence is lower, as REP 118 has it.

        A kept reading never needs more than 0.5. With a threshold up to 0.5, a kept or corrected one needs only 0.05.
        """
        if min_confidence <= MAX_LENIENT_THRESHOLD:
            is_sound_reading = (self.source != Source.FILLED.value) & (self.confidence >= LENIENT_CONFIDENCE)
        else:
            is_sound_reading = (self.source == Source.MEASURED.value) & (self.confidence >= MIN_READING_CONFIDENCE)
        passes = ((self.confidence >= min_confidence) | is_sound_reading) & (self.depth > 0)
        return np.asarray(cv2.copyTo(self.depth, passes.view(np.uint8), np.full_like(self.depth, np.nan)))
