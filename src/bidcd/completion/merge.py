"""From the network's grid back to the camera's: the sensor's reading where it is right, the estimate elsewhere."""

from typing import Any

import cv2
import numpy as np

from bidcd.completion.result import Completion, Source
from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.parallel import kernel

# Which readings are kept. These are float32, or the compiled loop would work in float64.
NOISE = np.float32(0.001)  # a few deviations of a stereo camera's, in metres
NOISE_GROWTH = np.float32(0.003)  # times the square of the depth in metres
READING_MARGIN = np.float32(0.35)  # by which a reading must be likelier than an estimate that it disagrees with
SURE_READING = np.float32(0.8)  # a reading this likely needs no margin
FAR_BEHIND = np.float32(1.05)  # times the estimate. A sure reading beyond that may be a speckle between cells
TRAINED_RANGE = np.float32(3.0)  # beyond which a reading is never corrected

EDGE_STEP = 0.012  # of the depth, between neighbours on the network's grid
MAX_DEPTH = 10.0
MAX_ESTIMATE = 0.99 * MAX_DEPTH

# The channels of a row of the grid that has been brought to the image's width.
ROW_CHANNELS = 5
BLEND, NEAR, FAR, ESTIMATE_CHANCE, READING_CHANCE = range(ROW_CHANNELS)


def merge(rgb: Rgb, raw: Depth, grid_rgb: Rgb, estimate: Depth, logits: Array, step: float) -> Completion:
    """Upsample a network's estimate to the camera's image, and keep the readings that are right.

    `grid_rgb`, `estimate` and the two `logits` are at every `step`th pixel. Depth is in metres.
    """
    chances = 0.5 + 0.5 * np.tanh(0.5 * logits)  # the sigmoid
    # One more row and column, so that every pixel has four neighbours.
    grid_rgb, estimate, estimate_chance, reading_chance = (
        cv2.copyMakeBorder(grid, 0, 1, 0, 1, cv2.BORDER_REPLICATE) for grid in (grid_rgb, estimate, *chances)
    )
    depth, confidence, source = np.empty_like(raw), np.empty_like(raw), np.empty(raw.shape, np.uint8)
    _merge(rgb, grid_rgb, raw, estimate, estimate_chance, reading_chance, step, depth, confidence, source)
    return Completion(depth, confidence, source)


def judge_reading(reading: Any, estimate: Any, reading_chance: Any, estimate_chance: Any) -> tuple[Any, Any]:
    """Say whether a reading is kept, and whether it agrees with the estimate.

    It uses operators only, so that it serves the compiled loop's numbers and the exported graph's tensors alike.
    """
    agrees = abs(reading - estimate) <= estimate * NOISE_GROWTH * estimate + NOISE
    is_likelier = reading_chance > estimate_chance + READING_MARGIN
    is_sure = (reading_chance > SURE_READING) & (reading < estimate * FAR_BEHIND)
    is_kept = (reading > 0) & (agrees | is_likelier | is_sure | (estimate > TRAINED_RANGE))
    return is_kept, agrees


_compiled_judge_reading = kernel(judge_reading)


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
    """Merge row by row, in short passes that the compiler can vectorise. Each row of the grid is widened only once."""
    height, width = raw.shape
    grid_columns = np.arange(width) / step
    lefts, rights = np.floor(grid_columns).astype(np.uint32), np.ceil(grid_columns).astype(np.uint32)
    across = (grid_columns - lefts).astype(np.float32)
    widened = np.empty((2, ROW_CHANNELS, width), np.float32)  # an even row of the grid, and an odd one
    next_to_widen = 0
    reading_confidence, on_edge = np.empty(width, np.float32), np.empty(width, np.bool_)
    for row in range(height):
        top, bottom = int(np.floor(row / step)), int(np.ceil(row / step))
        for y in range(next_to_widen, bottom + 1):
            _widen(estimate[y], estimate_chance[y], reading_chance[y], lefts, rights, across, widened[y % 2])
        next_to_widen = bottom + 1

        upper, lower = widened[top % 2], widened[bottom % 2]
        down = np.float32(row / step - top)
        row_depth, row_confidence = depth[row], confidence[row]
        for x in range(width):
            row_depth[x] = upper[BLEND, x] + down * (lower[BLEND, x] - upper[BLEND, x])
        for x in range(width):
            spread = max(upper[FAR, x], lower[FAR, x]) - min(upper[NEAR, x], lower[NEAR, x])
            on_edge[x] = spread > np.float32(EDGE_STEP) * row_depth[x]
        np.minimum(upper[ESTIMATE_CHANCE], lower[ESTIMATE_CHANCE], row_confidence)
        np.minimum(upper[READING_CHANCE], lower[READING_CHANCE], reading_confidence)
        _follow_colour(on_edge, rgb[row], grid_rgb, estimate, (top, bottom), lefts, rights, row_depth)
        _keep_right_readings(raw[row], reading_confidence, row_depth, row_confidence, source[row])


@kernel
def _widen(
    estimate: Array,
    estimate_chance: Array,
    reading_chance: Array,
    lefts: Array,
    rights: Array,
    across: Array,
    widened: Array,
) -> None:
    """Bring a row of the grid to the image's width, from the cells to the left and right of each pixel."""
    for x in range(len(lefts)):
        left, right = lefts[x], rights[x]
        widened[BLEND, x] = estimate[left] + across[x] * (estimate[right] - estimate[left])
        widened[NEAR, x] = min(estimate[left], estimate[right])
        widened[FAR, x] = max(estimate[left], estimate[right])
        widened[ESTIMATE_CHANCE, x] = min(estimate_chance[left], estimate_chance[right])
        widened[READING_CHANCE, x] = min(reading_chance[left], reading_chance[right])


@kernel
def _follow_colour(
    on_edge: Array,
    colours: Array,
    grid_rgb: Rgb,
    estimate: Depth,
    rows: tuple[int, int],
    lefts: Array,
    rights: Array,
    depth: Array,
) -> None:
    """Give each of a row's pixels on a depth edge the estimate of the neighbour whose colour is closest."""
    for pixel in range(len(depth)):
        if not on_edge[pixel]:
            continue
        least_distance = np.int32(1 << 30)
        for y in rows:
            for x in (lefts[pixel], rights[pixel]):
                colour_distance = np.int32(0)
                for channel in range(3):
                    colour_distance += abs(np.int32(grid_rgb[y, x, channel]) - np.int32(colours[pixel, channel]))
                if colour_distance < least_distance:
                    least_distance, depth[pixel] = colour_distance, estimate[y, x]


@kernel
def _keep_right_readings(raw: Array, reading_confidence: Array, depth: Array, confidence: Array, source: Array) -> None:
    """Overwrite a row's estimates and their confidence where the reading is kept, and fill in `source`."""
    for x in range(len(raw)):
        reading, estimate = raw[x], depth[x]
        is_kept, agrees = _compiled_judge_reading(reading, estimate, reading_confidence[x], confidence[x])
        confidence_if_kept = max(reading_confidence[x], confidence[x] * agrees)
        source_if_changed = Source.CORRECTED.value if reading > 0 else Source.FILLED.value
        in_range = (estimate > 0) & (estimate < np.float32(MAX_ESTIMATE))
        depth[x] = reading if is_kept else estimate * in_range
        confidence[x] = confidence_if_kept if is_kept else confidence[x] * in_range
        source[x] = Source.MEASURED.value if is_kept else source_if_changed * in_range
