"""From the network's grid back to the camera's: the sensor's reading where it is right, the estimate elsewhere."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.learning.grid import subsample
from bidcd.parallel import kernel

# Confidence is the chance of being this close to the truth. Far away, the tolerance grows as a stereo camera's noise
# does, and a reading is allowed more than an estimate.
TOLERANCE = 0.005
FAR_TOLERANCE, FAR_READING_TOLERANCE = 0.01, 0.02  # times the square of the depth in metres
MIN_CONFIDENCE = 0.48  # fills the most without a larger share of wrong depth on parts than the camera has
LENIENT = 0.5  # up to this threshold, a pixel that the camera measured stays unless it is `HOPELESS`
HOPELESS = 0.05
MIN_READING_CONFIDENCE = 0.5  # dropping a reading may hide a real obstacle, so it must be likelier wrong than right
READING_MARGIN = 0.35  # by which a reading must be likelier than an estimate that it disagrees with
SURE_READING = 0.8  # such a one is kept, unless it is `FAR_BEHIND` the estimate, as a speckle between cells may be
FAR_BEHIND = 1.05
NOISE, NOISE_GROWTH = 0.001, 0.003  # a few deviations of a stereo camera's: metres, and per square metre of depth

EDGE_STEP = 0.012  # of the depth, between neighbours on the network's grid
TRAINED_RANGE = 3.0  # beyond which a reading is never corrected
MAX_DEPTH = 10.0
MAX_ESTIMATE = 0.99 * MAX_DEPTH

BLEND, NEAR, FAR, SURE, SURE_OF_READING = range(5)  # what is kept of a widened row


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
        """Give depth with NaN where confidence is lower, as REP 118 has it.

        A kept reading never needs more than 0.5. With a threshold up to 0.5, a kept or corrected one needs only 0.05.
        """
        if min_confidence <= LENIENT:
            is_sound_reading = (self.source != Source.FILLED.value) & (self.confidence >= HOPELESS)
        else:
            is_sound_reading = (self.source == Source.MEASURED.value) & (self.confidence >= MIN_READING_CONFIDENCE)
        passes = ((self.confidence >= min_confidence) | is_sound_reading) & (self.depth > 0)
        return np.asarray(cv2.copyTo(self.depth, passes.view(np.uint8), np.full_like(self.depth, np.nan)))


def merge(rgb: Rgb, raw: Depth, estimate: Depth, logits: Array, step: float) -> Completion:
    """`estimate` and the two `logits` are at every `step`th pixel."""
    # One more row and column, so that every pixel has four neighbours.
    grids = subsample(rgb, step), estimate, *(0.5 + 0.5 * np.tanh(0.5 * logits))
    grid_rgb, estimate, sure, sure_of_reading = (
        cv2.copyMakeBorder(grid, 0, 1, 0, 1, cv2.BORDER_REPLICATE) for grid in grids
    )
    result = Completion(np.empty_like(raw), np.empty_like(raw), np.empty(raw.shape, np.uint8))
    _merge(rgb, grid_rgb, raw, estimate, sure, sure_of_reading, step, result.depth, result.confidence, result.source)
    return result


@kernel
def _merge(
    rgb: Rgb,
    grid_rgb: Rgb,
    raw: Depth,
    estimate: Depth,
    estimate_chance: Array,
    reading_chance: Array,
    step: float,
    depth: Depth,
    confidence: Array,
    source: Array,
) -> None:
    """Row by row, in short passes that the compiler can vectorise. Each row of the grid is widened only once."""
    width = raw.shape[1]
    places = np.arange(width) / step
    lefts, rights = np.floor(places).astype(np.uint32), np.ceil(places).astype(np.uint32)
    across = (places - lefts).astype(np.float32)
    widened, widened_rows = np.empty((2, 5, width), np.float32), 0  # an even row of the grid, and an odd one
    reading_confidence, on_edge = np.empty(width, np.float32), np.empty(width, np.bool_)
    for row in range(raw.shape[0]):
        top, bottom = int(np.floor(row / step)), int(np.ceil(row / step))
        for y in range(widened_rows, bottom + 1):
            _widen(estimate[y], estimate_chance[y], reading_chance[y], lefts, rights, across, widened[y % 2])
        widened_rows = bottom + 1
        upper, lower, down = widened[top % 2], widened[bottom % 2], np.float32(row / step - top)
        values, sure = depth[row], confidence[row]
        for x in range(width):
            values[x] = upper[BLEND, x] + down * (lower[BLEND, x] - upper[BLEND, x])
        for x in range(width):
            spread = max(upper[FAR, x], lower[FAR, x]) - min(upper[NEAR, x], lower[NEAR, x])
            on_edge[x] = spread > np.float32(EDGE_STEP) * values[x]
        np.minimum(upper[SURE], lower[SURE], sure)
        np.minimum(upper[SURE_OF_READING], lower[SURE_OF_READING], reading_confidence)
        _follow_colour(on_edge, rgb[row], grid_rgb, estimate, (top, bottom), lefts, rights, values)
        _keep_right_readings(raw[row], reading_confidence, values, sure, source[row])


@kernel
def _widen(
    estimate: Array, sure: Array, sure_of_reading: Array, lefts: Array, rights: Array, across: Array, widened: Array
) -> None:
    """Bring a row of the grid to the image's width, from the cells to the left and right of each pixel."""
    for x in range(len(lefts)):
        left, right = lefts[x], rights[x]
        widened[BLEND, x] = estimate[left] + across[x] * (estimate[right] - estimate[left])
        widened[NEAR, x], widened[FAR, x] = min(estimate[left], estimate[right]), max(estimate[left], estimate[right])
        widened[SURE, x] = min(sure[left], sure[right])
        widened[SURE_OF_READING, x] = min(sure_of_reading[left], sure_of_reading[right])


@kernel
def _follow_colour(
    on_edge: Array,
    colours: Array,
    grid_rgb: Rgb,
    estimate: Depth,
    rows: tuple[int, int],
    lefts: Array,
    rights: Array,
    values: Array,
) -> None:
    """Give each of a row's pixels on a depth edge the estimate of the neighbour whose colour is closest."""
    for pixel in range(len(values)):
        if not on_edge[pixel]:
            continue
        least_unlike = np.int32(1 << 30)
        for y in rows:
            for x in (lefts[pixel], rights[pixel]):
                unlike = np.int32(0)
                for channel in range(3):
                    unlike += abs(np.int32(grid_rgb[y, x, channel]) - np.int32(colours[pixel, channel]))
                if unlike < least_unlike:
                    least_unlike, values[pixel] = unlike, estimate[y, x]


@kernel
def _keep_right_readings(raw: Array, reading_confidence: Array, depth: Array, confidence: Array, source: Array) -> None:
    for x in range(len(raw)):
        reading, value = raw[x], depth[x]
        noise = np.float32(NOISE) + np.float32(NOISE_GROWTH) * value * value
        likelier = reading_confidence[x] > confidence[x] + np.float32(READING_MARGIN)
        likelier |= (reading_confidence[x] > np.float32(SURE_READING)) & (reading < np.float32(FAR_BEHIND) * value)
        agrees = abs(reading - value) <= noise
        sure_of_kept = max(reading_confidence[x], confidence[x] * agrees)
        kept = (reading > 0) & (agrees | likelier | (value > np.float32(TRAINED_RANGE)))
        in_range = (value > 0) & (value < np.float32(MAX_ESTIMATE))
        changed = Source.CORRECTED.value if reading > 0 else Source.FILLED.value
        depth[x] = reading if kept else value * in_range
        confidence[x] = sure_of_kept if kept else confidence[x] * in_range
        source[x] = Source.MEASURED.value if kept else changed * in_range
