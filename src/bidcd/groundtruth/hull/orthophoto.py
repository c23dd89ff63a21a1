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

MIN_WITNESSES = 3
MIN_WITNESS_SHARE = 0.2  # of the views that have the cell in their image
FRINGE = 3.0  # how far stereo may widen a part over the bare surface
FRINGE_STEP = 4  # levels between neighbouring cells that still look like one surface
NEAR = 4.0

# Log brightness, about 1% a level, in which a change of exposure is a shift.
LEVELS = np.rint(97 * np.log1p(np.arange(256) / 20)).astype(np.uint8)

UNSEEN, OTHER, ON_PLANE = 0, 1, 2


@dataclass(frozen=True)
class Orthophoto:
    raster: Raster
    look: Array  # (rows, columns, 4) uint8: three `LEVELS`, and how much they vary between views
    is_bare: Mask
    is_hidden: Mask  # under a part, or so close to one that no view sees the plane
    is_unexplained: Mask  # in most views' images, yet not bare

    @classmethod
    def of(cls, views: Sequence[Observation], raster: Raster, roof: Array) -> Self:
        stack = np.stack(list(parallel_map(lambda view: _seen_by(view, raster), views)))
        offsets = _exposures(stack[:, ::8, ::8])
        look, (witnesses, seen) = np.zeros(stack.shape[1:], np.uint8), np.zeros((2, *stack.shape[1:3]), np.uint8)
        list(parallel_map(lambda row: _vote(stack, row, offsets, look, witnesses, seen), range(len(look))))
        # Under a part, every view that looks into an upright face reads a mirrored plane: those cells are left out.
        is_bare = masks.opened((witnesses >= np.maximum(MIN_WITNESSES, MIN_WITNESS_SHARE * seen)) & (roof == 0), 1)
        for _ in range(raster.cells(FRINGE)):
            is_bare = _grown(is_bare, look, witnesses)
        is_hidden = ~is_bare & masks.dilated(roof > 0, raster.cells(NEAR))
        is_unexplained = masks.opened(~is_bare & (seen > len(views) // 2), raster.cells(1))
        return cls(raster, look, is_bare, is_hidden, is_unexplained)


def levels(rgb: Rgb) -> Array:
    return np.asarray(cv2.LUT(rgb, LEVELS))


def _seen_by(view: Observation, raster: Raster) -> Array:
    """Three levels and what the depth says, by cell."""
    on_plane = np.abs(raster.heights(view, view.depth)) < THICKNESS
    reading = (OTHER + on_plane.view(np.uint8)) * ~view.obstacles
    return raster.from_image(view, cv2.merge([levels(view.rgb), reading]), cv2.INTER_LINEAR)


def _exposures(stack: Array) -> Array:
    """(views, 3): how much brighter than the others each view is."""
    seen = np.ma.masked_array(stack[..., :3].astype(np.float32), np.repeat(stack[..., 3:] != ON_PLANE, 3, axis=-1))
    offsets = np.zeros((len(stack), 1, 1, 3), np.float32)
    for _ in range(2):
        differences = (seen - (seen - offsets).mean(axis=0)).reshape(len(stack), 1, -1, 3)
        offsets = np.ma.median(differences, axis=2, keepdims=True).filled(0)  # type: ignore[no-untyped-call]
    return np.rint(offsets[:, 0, 0]).astype(np.int16)


@kernel
def _vote(stack: Array, row: int, offsets: Array, look: Array, witnesses: Array, seen: Array) -> None:
    """A cell's colour is the median over its witnesses, the views that read the plane there."""
    values = np.empty((3, len(stack)), np.int16)
    for column in range(seen.shape[1]):
        count = 0
        for view in range(len(stack)):
            seen[row, column] += stack[view, row, column, 3] != UNSEEN
            for channel in range(3):
                values[channel, count] = np.int16(stack[view, row, column, channel]) - offsets[view, channel]
            count += stack[view, row, column, 3] == ON_PLANE
        if count < MIN_WITNESSES:
            continue
        for channel in range(3):
            look[row, column, channel] = min(max(_middle(values[channel], count), 0), 255)
        for index in range(count):
            unlike = 0
            for channel in range(3):
                unlike = max(unlike, abs(values[channel, index] - np.int16(look[row, column, channel])))
            values[0, index] = unlike
        look[row, column, 3] = min(_middle(values[0], count), 255)
        witnesses[row, column] = count


@kernel
def _middle(values: Array, count: int) -> int:
    """The median of the first few, by bisecting their range: no branches, so far quicker than sorting."""
    level = -256
    for bit in range(9, -1, -1):
        below, trial = 0, np.int16(level + (1 << bit))
        for index in range(count):
            below += values[index] < trial
        level += (2 * below < count) << bit
    return level


@kernel
def _grown(is_bare: Mask, look: Array, witnesses: Array) -> Mask:
    """One cell further, wherever the colour carries on and is the same from all sides."""
    grown = is_bare.copy()
    for row in range(1, len(grown) - 1):
        for column in range(1, grown.shape[1] - 1):
            if is_bare[row, column] or witnesses[row, column] < 5 or look[row, column, 3] > FRINGE_STEP:
                continue
            for y, x in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                unlike = 0
                for channel in range(3):
                    unlike = max(unlike, abs(look[y, x, channel] - 0.0 - look[row, column, channel]))
                grown[row, column] |= is_bare[y, x] and unlike <= FRINGE_STEP
    return grown
