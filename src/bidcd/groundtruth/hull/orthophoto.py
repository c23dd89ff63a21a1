"""The support surface as seen from above, with nothing on it, pieced together from the views."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask, Rgb
from bidcd.groundtruth import masks
from bidcd.groundtruth.hull.raster import THICKNESS, Raster
from bidcd.groundtruth.views import Observation
from bidcd.parallel import kernel, parallel_map

# A cell's plane views are those whose depth reads the plane there.
MIN_PLANE_VIEWS = 3
MIN_PLANE_VIEW_SHARE = 0.2  # of the views that have the cell in their image
FRINGE = 3.0  # how far stereo may widen a part over the bare surface
MIN_FRINGE_PLANE_VIEWS = 5
MAX_FRINGE_DIFFERENCE = 4  # levels between neighbouring cells that still look like one surface
OCCLUSION_REACH = 4.0  # this near to a part, no view may see the plane
EXPOSURE_STRIDE = 8  # cells between those on which exposures are compared
EXPOSURE_ROUNDS = 2

# Log brightness by 8-bit value. A level is about 1%, and a change of exposure is a shift.
LOG_LEVELS = np.rint(97 * np.log1p(np.arange(256) / 20)).astype(np.uint8)

# After three channels of log colour, a warped view holds a state, and the orthophoto holds a spread.
STATE = SPREAD = 3
UNSEEN, OFF_PLANE, ON_PLANE = range(3)  # the states


@dataclass(frozen=True)
class Orthophoto:
    """The support's colour in each cell of a raster, and where it is known to be bare."""

    raster: Raster
    colour: Array  # (rows, columns, 4) uint8: log colour, and its `SPREAD` between views
    is_bare: Mask
    is_hidden: Mask  # under a part, or so close to one that no view sees the plane
    is_unexplained: Mask  # in most views' images, yet not bare

    @classmethod
    def of(cls, views: Sequence[Observation], raster: Raster, heights: Array) -> Self:
        """Blend the views. `heights` is the `height_map` of what stands on the support."""
        warped = np.stack(list(parallel_map(lambda view: _warped(view, raster), views)))
        offsets = _exposure_offsets(warped[:, ::EXPOSURE_STRIDE, ::EXPOSURE_STRIDE])
        colour = np.zeros(warped.shape[1:], np.uint8)
        plane_views = np.zeros(colour.shape[:2], np.uint8)
        all_views = np.zeros_like(plane_views)
        rows = range(len(colour))
        list(parallel_map(lambda row: _blend_row(warped, row, offsets, colour, plane_views, all_views), rows))

        reads_plane = plane_views >= np.maximum(MIN_PLANE_VIEWS, MIN_PLANE_VIEW_SHARE * all_views)
        # Under a part, every view that looks into an upright face reads a mirrored plane: those cells are left out.
        is_bare = masks.opened(reads_plane & (heights == 0), 1)
        for _ in range(raster.cells(FRINGE)):
            is_bare = _grown_into_fringe(is_bare, colour, plane_views)
        is_hidden = ~is_bare & masks.dilated(heights > 0, raster.cells(OCCLUSION_REACH))
        is_unexplained = masks.opened(~is_bare & (all_views > len(views) // 2), raster.cells(1))
        return cls(raster, colour, is_bare, is_hidden, is_unexplained)


def log_colour(rgb: Rgb) -> Array:
    """Convert each channel to `LOG_LEVELS`."""
    return np.asarray(cv2.LUT(rgb, LOG_LEVELS))


def _warped(view: Observation, raster: Raster) -> Array:
    """Warp a view's log colour and its pixels' states onto the raster."""
    on_plane = np.abs(raster.heights(view, view.depth)) < THICKNESS
    state = (OFF_PLANE + on_plane.view(np.uint8)) * ~view.obstacles
    return raster.from_image(view, cv2.merge([log_colour(view.rgb), state]), cv2.INTER_LINEAR)


def _exposure_offsets(warped: Array) -> Array:
    """Estimate how many levels brighter than the others each view is, as (views, 3)."""
    is_off_plane = np.repeat(warped[..., STATE:] != ON_PLANE, 3, axis=-1)
    colours = np.ma.masked_array(warped[..., :STATE].astype(np.float32), is_off_plane)
    offsets = np.zeros((len(warped), 1, 1, 3), np.float32)
    for _ in range(EXPOSURE_ROUNDS):
        mean_colour = (colours - offsets).mean(axis=0)
        differences = (colours - mean_colour).reshape(len(warped), 1, -1, 3)
        offsets = np.ma.median(differences, axis=2, keepdims=True).filled(0)  # type: ignore[no-untyped-call]
    return np.rint(offsets[:, 0, 0]).astype(np.int16)


@kernel
def _blend_row(warped: Array, row: int, offsets: Array, colour: Array, plane_views: Array, all_views: Array) -> None:
    """Give each cell of a row the median colour of its plane views, and their median deviation from that."""
    values = np.empty((3, len(warped)), np.int16)
    deviations = np.empty(len(warped), np.int16)
    for column in range(all_views.shape[1]):
        count = 0
        for view in range(len(warped)):
            all_views[row, column] += warped[view, row, column, STATE] != UNSEEN
            # Each view is written, and the next overwrites it unless it counts. That saves a branch.
            for channel in range(3):
                values[channel, count] = np.int16(warped[view, row, column, channel]) - offsets[view, channel]
            count += warped[view, row, column, STATE] == ON_PLANE
        if count < MIN_PLANE_VIEWS:
            continue
        for channel in range(3):
            colour[row, column, channel] = min(max(_median(values[channel], count), 0), 255)
        for index in range(count):
            deviation = 0
            for channel in range(3):
                deviation = max(deviation, abs(values[channel, index] - np.int16(colour[row, column, channel])))
            deviations[index] = deviation
        colour[row, column, SPREAD] = min(_median(deviations, count), 255)
        plane_views[row, column] = count


@kernel
def _median(values: Array, count: int) -> int:
    """Find the median of the first `count` values by bisecting -256 to 767. With no branches, this beats sorting."""
    median = -256
    for bit in range(9, -1, -1):
        trial = np.int16(median + (1 << bit))
        below = 0
        for index in range(count):
            below += values[index] < trial
        median += (2 * below < count) << bit
    return median


@kernel
def _grown_into_fringe(is_bare: Mask, colour: Array, plane_views: Array) -> Mask:
    """Grow the bare area by one cell, wherever its colour carries on and is the same from all sides."""
    grown = is_bare.copy()
    for row in range(1, len(grown) - 1):
        for column in range(1, grown.shape[1] - 1):
            if is_bare[row, column] or plane_views[row, column] < MIN_FRINGE_PLANE_VIEWS:
                continue
            if colour[row, column, SPREAD] > MAX_FRINGE_DIFFERENCE:
                continue
            for y, x in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                difference = 0.0
                for channel in range(3):
                    difference = max(difference, abs(float(colour[y, x, channel]) - colour[row, column, channel]))
                grown[row, column] |= is_bare[y, x] and difference <= MAX_FRINGE_DIFFERENCE
    return grown
