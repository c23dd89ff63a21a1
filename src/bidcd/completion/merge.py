"""From the network's grid back to the camera's: the sensor's reading where it is right, the estimate elsewhere."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.parallel import kernel

# Confidence is the chance of being this close to the truth. Far away, the tolerance grows as a stereo camera's noise
# does, and a reading is allowed more than an estimate.
TOLERANCE = 0.005
FAR_TOLERANCE, FAR_READING_TOLERANCE = 0.01, 0.02  # times the square of the depth in metres
MIN_CONFIDENCE = 0.98  # of invented depth
MIN_READING_CONFIDENCE = 0.5  # dropping a reading may hide a real obstacle, so it must be likelier wrong than right
SURE_READING, SURE_ESTIMATE = 0.9, 0.98  # a sure reading gives way only to a sure estimate
NOISE, NOISE_GROWTH = 0.001, 0.003  # a few deviations of a stereo camera's: metres, and per square metre of depth

EDGE_STEP = 0.012  # of the depth, between neighbours on the network's grid
TRAINED_RANGE = 3.0  # beyond which a reading is never corrected
MAX_DEPTH = 10.0
MAX_ESTIMATE = 0.99 * MAX_DEPTH


class Source(IntEnum):
    NONE = 0
    MEASURED = 1
    CORRECTED = 2
    FILLED = 3


@dataclass(frozen=True, eq=False)
class Completion:
    depth: Depth  # dense, and therefore partly guessed
    confidence: Array  # (H, W) float32, 0–1
    source: Array  # (H, W) uint8 of Source

    def trusted(self, min_confidence: float = MIN_CONFIDENCE) -> Depth:
        """Depth with NaN where confidence is lower, as REP 118 has it. A kept reading never needs more than 0.5."""
        is_sound_reading = (self.source == Source.MEASURED.value) & (self.confidence >= MIN_READING_CONFIDENCE)
        passes = ((self.confidence >= min_confidence) | is_sound_reading) & (self.depth > 0)
        return np.asarray(cv2.copyTo(self.depth, passes.view(np.uint8), np.full_like(self.depth, np.nan)))


def merge(rgb: Rgb, raw: Depth, estimate: Depth, logits: Array, step: float) -> Completion:
    """`estimate` and the two `logits` are at every `step`th pixel."""
    # One more row and column, so that every pixel has four neighbours.
    grids = estimate, *(0.5 + 0.5 * np.tanh(0.5 * logits))
    estimate, sure, sure_of_reading = (cv2.copyMakeBorder(grid, 0, 1, 0, 1, cv2.BORDER_REPLICATE) for grid in grids)
    result = Completion(np.empty_like(raw), np.empty_like(raw), np.empty(raw.shape, np.uint8))
    _merge(rgb, raw, estimate, sure, sure_of_reading, step, result.depth, result.confidence, result.source)
    return result


@kernel
def _merge(
    rgb: Rgb,
    raw: Depth,
    estimate: Depth,
    estimate_chance: Array,
    reading_chance: Array,
    step: float,
    depth: Depth,
    confidence: Array,
    source: Array,
) -> None:
    """Row by row, in short passes that the compiler can vectorise."""
    places = np.arange(raw.shape[1]) / step
    lefts, rights = np.floor(places).astype(np.uint32), np.ceil(places).astype(np.uint32)
    across = (places - lefts).astype(np.float32)
    blend, near, far, sure, sure_of_reading = np.empty((5, estimate.shape[1]), np.float32)
    reading_confidence = np.empty(raw.shape[1], np.float32)
    for row in range(raw.shape[0]):
        top, bottom = int(np.floor(row / step)), int(np.ceil(row / step))
        down = np.float32(row / step - top)
        for x in range(len(blend)):
            upper, lower = estimate[top, x], estimate[bottom, x]
            blend[x], near[x], far[x] = upper + down * (lower - upper), min(upper, lower), max(upper, lower)
            sure[x] = min(estimate_chance[top, x], estimate_chance[bottom, x])
            sure_of_reading[x] = min(reading_chance[top, x], reading_chance[bottom, x])
        for column in range(raw.shape[1]):
            left, right = lefts[column], rights[column]
            value = blend[left] + across[column] * (blend[right] - blend[left])
            if max(far[left], far[right]) - min(near[left], near[right]) > np.float32(EDGE_STEP) * value:
                value = _most_alike(rgb, row, column, estimate, top, bottom, left, right, step)
            depth[row, column], confidence[row, column] = value, min(sure[left], sure[right])
            reading_confidence[column] = min(sure_of_reading[left], sure_of_reading[right])
        _keep_right_readings(raw[row], reading_confidence, depth[row], confidence[row], source[row])


@kernel
def _most_alike(
    rgb: Rgb, row: int, column: int, estimate: Depth, top: int, bottom: int, left: int, right: int, step: float
) -> float:
    """On a depth edge: the estimate of the neighbour whose colour is closest."""
    best, value = np.int32(1 << 30), estimate[top, left]
    for y in (top, bottom):
        for x in (left, right):
            v, u = min(int(y * step + 0.5), rgb.shape[0] - 1), min(int(x * step + 0.5), rgb.shape[1] - 1)
            unlike = np.int32(0)
            for channel in range(3):
                unlike += abs(np.int32(rgb[v, u, channel]) - np.int32(rgb[row, column, channel]))
            if unlike < best:
                best, value = unlike, estimate[y, x]
    return value  # type: ignore[no-any-return]


@kernel
def _keep_right_readings(raw: Array, reading_confidence: Array, depth: Array, confidence: Array, source: Array) -> None:
    for x in range(len(raw)):
        reading, value = raw[x], depth[x]
        noise = np.float32(NOISE) + np.float32(NOISE_GROWTH) * value * value
        likelier = reading_confidence[x] > confidence[x]
        likelier |= (reading_confidence[x] > SURE_READING) & (confidence[x] < SURE_ESTIMATE)
        kept = (reading > 0) & ((abs(reading - value) <= noise) | likelier | (value > TRAINED_RANGE))
        in_range = (value > 0) & (value < np.float32(MAX_ESTIMATE))
        changed = Source.CORRECTED.value if reading > 0 else Source.FILLED.value
        depth[x] = reading if kept else value * in_range
        confidence[x] = reading_confidence[x] if kept else confidence[x] * in_range
        source[x] = Source.MEASURED.value if kept else changed * in_range
