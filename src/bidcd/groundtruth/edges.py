"""Moving a rendering's depth edges, by one pixel at most, to where the colour image has them."""

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.groundtruth.model import Rendering
from bidcd.parallel import kernel

MIN_STEP = 0.003  # metres between neighbouring pixels, beyond what a slope explains
SAMPLE_PX = 2  # each side's colour is taken this far from the pixel, clear of the edge's blur
MIN_PREFERENCE = 6  # levels, summed over the channels, by which the other side's colour must be the nearer


def snapped_to_colour(rendering: Rendering, rgb: Rgb, is_clear: Array) -> Rendering:
    """Give each pixel at a depth edge to the side whose colour it has.

    `is_clear` marks the vertices whose edges stay, since a clear part has the colour of what is behind it.
    """
    depth, vertex = rendering.depth.copy(), rendering.vertex.copy()
    _snap(rendering.depth, rendering.vertex, rgb, is_clear, depth, vertex)
    return Rendering(depth, vertex)


@kernel
def _snap(depth: Depth, vertex: Array, rgb: Rgb, is_clear: Array, new_depth: Depth, new_vertex: Array) -> None:
    for y in range(SAMPLE_PX, depth.shape[0] - SAMPLE_PX):
        for x in range(SAMPLE_PX, depth.shape[1] - SAMPLE_PX):
            own = depth[y, x]
            bend_x = abs(depth[y, x - 1] + depth[y, x + 1] - 2 * own)
            bend_y = abs(depth[y - 1, x] + depth[y + 1, x] - 2 * own)
            if own == 0 or max(bend_x, bend_y) < MIN_STEP or is_clear[vertex[y, x]]:
                continue
            best_preference = MIN_PREFERENCE
            for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                other, other_vertex = depth[y + down, x + right], vertex[y + down, x + right]
                bend = bend_y if down else bend_x
                is_across_edge = other != 0 and min(abs(other - own), bend) >= MIN_STEP
                if not is_across_edge or is_clear[other_vertex]:
                    continue
                to_own_side = _colour_distance(rgb, y, x, y - SAMPLE_PX * down, x - SAMPLE_PX * right)
                to_other_side = _colour_distance(rgb, y, x, y + SAMPLE_PX * down, x + SAMPLE_PX * right)
                preference = to_own_side - to_other_side
                if preference > best_preference:
                    best_preference = preference
                    new_depth[y, x], new_vertex[y, x] = other, other_vertex


@kernel
def _colour_distance(rgb: Rgb, y: int, x: int, other_y: int, other_x: int) -> int:
    distance = 0
    for channel in range(3):
        distance += abs(int(np.int16(rgb[y, x, channel]) - np.int16(rgb[other_y, other_x, channel])))
    return distance
