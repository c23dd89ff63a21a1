"""The visual hull: the space that stays inside the silhouettes, joined with what depth measured."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask, Points
from bidcd.geometry.projection import apply, is_inside, project
from bidcd.geometry.transforms import transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.fusion import BLOCK_SIDE, Volume, unique_blocks
from bidcd.groundtruth.hull.grid import Grid
from bidcd.groundtruth.hull.silhouettes import STEPS_PER_PX, UNJUDGED
from bidcd.groundtruth.views import View
from bidcd.parallel import kernel, parallel_map

FAR = 4.0  # a signed distance that is as good as infinite
MIN_JUDGES = 1 / 6  # share of the views that must have a say on a voxel
VIEWS_PER_DISSENTER = 24  # one silhouette in so many may wrongly cut into a part
INSIDE_WEIGHT = 0.2  # in views: unmeasured space in the hull is solid, but one reading outweighs that
SLACK = 0.3  # how far outside the hull a measured surface may lie
BLOCKS_AT_ONCE = 256


@dataclass
class Carver:
    grid: Grid
    low_roof: Array
    high_roof: Array
    outlines: list[tuple[View, Array]] = field(default_factory=list)

    @classmethod
    def under(cls, grid: Grid, roof: Array) -> Self:
        """A roof is uncertain near its edges, so it is kept as a lower and an upper bound."""
        roof = cv2.blur(roof, (3, 3))
        return cls(grid, cv2.erode(roof, _square(grid.cells(1.8))), cv2.dilate(roof, _square(grid.cells(4.8))))

    def blocks(self, voxel: float, bounds: Workspace) -> Array:
        """The coordinates of the voxel blocks that may hold a part."""
        block = BLOCK_SIDE * voxel / self.grid.unit
        stride = max(self.grid.cells(block / 2), 1)
        ceiling = cv2.dilate(self.high_roof, _square(stride))[::stride, ::stride]
        heights = np.arange(-FAR, ceiling.max() + block, block / 2)
        rows, columns, levels = np.nonzero((ceiling[..., None] > 0) & (heights < ceiling[..., None] + block))
        cells = np.column_stack([stride * columns, stride * rows, heights[levels]])
        points = transform_points(self.grid.base_from_cell, cells)
        return unique_blocks(np.floor(points[bounds.contains(points)] / (BLOCK_SIDE * voxel)))

    def carve(self, volume: Volume) -> None:
        """Rewrite the watched blocks of a volume that has integrated every view."""
        blocks, unit, cell_from_base = volume.watched, self.grid.unit, self.grid.cell_from_base

        def carve_some(start: int) -> None:
            some = blocks[start : start + BLOCKS_AT_ONCE]
            points, measured, weight = volume.read(some)
            outside, is_judged = self._outside(points)
            args = measured / np.float32(unit), weight, outside, cell_from_base, self.low_roof, self.high_roof
            volume.write(some, _joined(points, *args) * np.float32(unit), is_judged)

        list(parallel_map(carve_some, range(0, len(blocks), BLOCKS_AT_ONCE)))

    def _outside(self, points: Points) -> tuple[Array, Mask]:
        """Each point's signed distance to the hull, and whether enough views could tell."""
        dissenters = -(-len(self.outlines) // VIEWS_PER_DISSENTER)
        largest, judges = np.full((len(points), dissenters + 1), -np.inf, np.float32), np.zeros(len(points), np.int32)
        for view, distances in self.outlines:
            scale = 1 / (STEPS_PER_PX * view.intrinsics.fx * self.grid.unit)
            _judge(points, view.projection, distances, scale, largest, judges)
        return np.maximum(largest[:, -1], -100), judges >= max(MIN_JUDGES * len(self.outlines), dissenters + 1)


def _square(radius: int) -> Array:
    return np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)


@kernel
def _judge(points: Points, projection: Array, distances: Array, scale: float, largest: Array, judges: Array) -> None:
    """Sort one more view's distance into each point's few largest."""
    for index in range(len(points)):
        u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
        steps = distances[int(v + 0.5), int(u + 0.5)] if is_inside(distances, u, v) else UNJUDGED
        if steps != UNJUDGED:
            judges[index] += 1
            distance = np.float32(steps * z * scale)
            for rank in range(largest.shape[1]):
                if distance > largest[index, rank]:
                    largest[index, rank], distance = distance, largest[index, rank]


@kernel
def _joined(
    points: Points, measured: Array, weight: Array, outside: Array, cell_from_base: Array, low: Array, high: Array
) -> Array:
    """Of signed distances, `max` is the intersection and `min` the union."""
    joined = np.empty(len(points), np.float32)
    for index in range(len(points)):
        x, y, height = apply(cell_from_base, points[index, 0], points[index, 1], points[index, 2])
        row, column = min(max(int(y + 0.5), 0), low.shape[0] - 1), min(max(int(x + 0.5), 0), low.shape[1] - 1)
        reading, views, hull = measured[index], weight[index], outside[index]
        not_seen_through = (views * reading - INSIDE_WEIGHT * FAR) / (views + INSIDE_WEIGHT)
        # Near the hull's walls the upper roof holds, so that rims survive; further in, the lower one.
        under_roof = min(height - low[row, column], max(height - high[row, column], -hull - FAR))
        part = max(hull, not_seen_through, under_roof)
        if views > 2:
            part = min(part, max(reading, hull - SLACK))
        # The plane goes on under the parts. Readings may bend it a little, which keeps washers.
        plane = max(min(reading, height + 1), height - 3) if views > 0 else height
        joined[index] = min(part, plane)
    return joined
