"""Algorithm 2, second half: integration into a truncated signed distance field (TSDF)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Self

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Points
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.geometry.isosurface import UNKNOWN
from bidcd.geometry.projection import apply
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.lattice import NEAR, Lattice, may_be_in_image, project_block
from bidcd.groundtruth.views import NOISE_GROWTH, Observation
from bidcd.parallel import kernel, parallel_map

# Lengths are in voxels.
MIN_TRUNCATION, MAX_TRUNCATION = 4.0, 10.0
SURFACE_MARGIN = 1.5  # around a reading: the voxels that a surface through it needs

TRUNCATION_GROWTH = 2 * NOISE_GROWTH  # far readings scatter widely, and cutting them off would bias the mean
CLEARING_REACH = 2.5  # truncations in front of a reading that it clears. Further on, it may be a mirror image
CLEARING_WEIGHT = 0.3
MIN_DENIALS, DENIALS_PER_VIEW = 4, 2  # views that see far through a voxel, for those that measure it to be wrong

MAX_VOXELS = 150_000_000
VIEWS_AT_ONCE = 16
BLOCKS_AT_ONCE = 256  # so many stay in the processor's cache from one view to the next
RECENT_BLOCKS = 4096

DISTANCE, WEIGHT, VIEWS, SEEING_THROUGH = range(4)
_OFFSETS = np.indices((SIDE,) * 3, np.float32).reshape(3, VOXELS)


@dataclass(frozen=True, eq=False)
class Field:
    """Signed distances in voxels, negative inside. `UNKNOWN` marks the voxels that too few views measured."""

    blocks: Blocks
    distances: Array

    def overwritten_by(self, other: Self) -> Self:
        """This field, with the other's values wherever that knows any."""
        blocks = self.blocks | other.blocks
        distances = np.full((len(blocks), SIDE, SIDE, SIDE), UNKNOWN, np.float32)
        distances[blocks.find(self.blocks.coordinates)] = self.distances
        theirs = blocks.find(other.blocks.coordinates)
        distances[theirs] = np.where(other.distances == UNKNOWN, distances[theirs], other.distances)
        return type(self)(blocks, distances)

    def widened(self) -> Self:
        """Known one voxel further on every side, which is what meshing takes off the rim of a surface."""
        distances = self.distances.copy()
        for axis, step in product(range(3), (-1, 1)):
            along = np.moveaxis(distances, 1 + axis, 1)[:, ::step]  # a view, in which the step goes up the second axis
            neighbours = self.blocks.find(self.blocks.coordinates + step * np.eye(3, dtype=int)[axis])
            beyond = np.where(neighbours[:, None, None, None] < 0, np.float32(UNKNOWN), along[neighbours, :1])
            np.copyto(along, np.concatenate([along[:, 1:], beyond], axis=1), where=along == UNKNOWN)
        return type(self)(self.blocks, distances)


class Volume:
    """Running means of the views' distances to their readings, in some blocks of a lattice. Near views count most."""

    def __init__(self, blocks: Blocks, lattice: Lattice) -> None:
        self.blocks, self.lattice = blocks, lattice
        self._sums = np.zeros((len(blocks), 4, VOXELS), np.float32)

    @classmethod
    def around(cls, views: Iterable[Observation], lattice: Lattice, is_wanted: Callable[[Points], Array]) -> Self:
        """An empty volume for the surfaces in some views. `is_wanted` is asked of block centres in the base frame."""

        def blocks_of(view: Observation) -> Blocks:
            touched = _touched_blocks(view.depth, view.intrinsics.rays, lattice.voxel_from_base @ view.pose)
            centres = transform_points(lattice.base_from_voxel, SIDE * (touched + 0.5))
            return Blocks.at(touched[is_wanted(centres)])

        blocks = Blocks.at(np.empty((0, 3)))
        for more in parallel_map(blocks_of, views):
            blocks |= more
            if len(blocks) * VOXELS > MAX_VOXELS:
                raise BidcdError(
                    f"The scene needs over {MAX_VOXELS:,} voxels of {1000 * lattice.voxel:g} mm. "
                    "Give a smaller workspace, or a larger groundtruth.voxel in the cell file."
                )
        return cls(blocks, lattice)

    def add(self, views: Sequence[Observation]) -> None:
        coordinates, voxels_per_metre = self.blocks.coordinates, np.float32(1 / self.lattice.voxel)
        projections = [view.projection @ self.lattice.base_from_voxel for view in views]

        def add_to_some(start: int) -> None:
            some = slice(start, start + BLOCKS_AT_ONCE)
            for view, projection in zip(views, projections, strict=True):
                _add_view(coordinates[some], projection, view.depth, voxels_per_metre, self._sums[some])

        list(parallel_map(add_to_some, range(0, len(coordinates), BLOCKS_AT_ONCE)))

    def field(self, min_views: int = 1, *, drops_strays: bool = False) -> Field:
        """`drops_strays` empties what most views see through. That takes away mirroring faces too."""
        weights = self._sums[:, WEIGHT]
        distances = np.full(weights.shape, UNKNOWN, np.float32)
        np.divide(self._sums[:, DISTANCE], weights, out=distances, where=self._sums[:, VIEWS] > min_views - 1)
        if drops_strays:
            needed = np.maximum(DENIALS_PER_VIEW * self._sums[:, VIEWS], MIN_DENIALS)
            distances[self._sums[:, SEEING_THROUGH] >= needed] = MIN_TRUNCATION
        return Field(self.blocks, distances.reshape(-1, SIDE, SIDE, SIDE)).widened()


def integrate(views: Iterable[Observation], volumes: Sequence[Volume]) -> None:
    """Add every view to each volume. Only a few views are held at a time."""
    bridged = parallel_map(lambda view: replace(view, depth=_without_pinholes(view.depth)), views)
    while batch := list(islice(bridged, VIEWS_AT_ONCE)):
        for volume in volumes:
            volume.add(batch)


@kernel
def _add_view(coordinates: Array, projection: Array, depth: Depth, voxels_per_metre: np.float32, sums: Array) -> None:
    pixels = np.empty(VOXELS, np.int32)
    depths, readings = np.empty(VOXELS, np.float32), np.empty(VOXELS, np.float32)
    flat = depth.ravel()
    for block in range(len(coordinates)):
        if not may_be_in_image(projection, coordinates[block], depth.shape):
            continue
        project_block(projection, coordinates[block], _OFFSETS, depth.shape, pixels, depths)
        for index in range(VOXELS):
            readings[index] = flat[np.uint32(max(pixels[index], 0))] * np.float32(pixels[index] >= 0)
        _add_block(depths, readings, voxels_per_metre, sums[block].reshape(-1))


@kernel
def _add_block(depths: Array, readings: Array, voxels_per_metre: np.float32, sums: Array) -> None:
    """Conditions are factors of 0 or 1, and `sums` is flat, so that the loop compiles to vector instructions."""
    real = np.float32
    for voxel in range(VOXELS):
        noise = depths[voxel] * depths[voxel]  # in proportion to stereo's
        truncation = real(TRUNCATION_GROWTH) * noise * voxels_per_metre
        truncation = min(max(truncation, real(MIN_TRUNCATION)), real(MAX_TRUNCATION))
        distance = (readings[voxel] - depths[voxel]) * voxels_per_metre
        sees_through = real(distance >= real(CLEARING_REACH) * truncation)
        is_near = real((distance > -truncation) & (readings[voxel] > 0)) * (real(1) - sees_through)
        vote = is_near * (real(1) - real(1 - CLEARING_WEIGHT) * real(distance >= truncation))
        weight = vote / max(noise * noise, real(NEAR**4))
        sums[DISTANCE * VOXELS + voxel] += weight * min(distance, truncation)
        sums[WEIGHT * VOXELS + voxel] += weight
        sums[VIEWS * VOXELS + voxel] += vote
        sums[SEEING_THROUGH * VOXELS + voxel] += sees_through * real(readings[voxel] > 0)


@kernel
def _touched_blocks(depth: Depth, rays: Array, voxel_from_camera: Array) -> Array:
    """(N, 3), with few repeats: the blocks near the readings, of which about 300 across the image are looked at."""
    step = max(depth.shape[1] // 300, 1)
    found = np.empty((8 * (depth.shape[0] // step + 1) * (depth.shape[1] // step + 1), 3), np.int32)
    recent, count = np.full(RECENT_BLOCKS, -(2**62)), 0
    for row in range(0, depth.shape[0], step):
        for column in range(0, depth.shape[1], step):
            reading = depth[row, column]
            if reading == 0:
                continue
            point = apply(voxel_from_camera, rays[row, column, 0] * reading, rays[row, column, 1] * reading, reading)
            for x in _blocks_around(point[0]):
                for y in _blocks_around(point[1]):
                    for z in _blocks_around(point[2]):
                        key = x * 73856093 + y * 19349663 + z * 83492791
                        if recent[key % RECENT_BLOCKS] != key:
                            recent[key % RECENT_BLOCKS] = key
                            found[count, 0], found[count, 1], found[count, 2] = x, y, z
                            count += 1
    return found[:count]


@kernel
def _blocks_around(place: float) -> range:
    first, last = np.floor((place - SURFACE_MARGIN) / SIDE), np.floor((place + SURFACE_MARGIN + 1) / SIDE)
    return range(int(first), int(last) + 1)


@kernel
def _without_pinholes(depth: Depth) -> Depth:
    """Bridge one-pixel gaps in smooth surfaces. Each would leave voxels unmeasured, and tear the mesh there."""
    bridged = depth.copy()
    for y in range(1, depth.shape[0] - 1):
        for x in range(1, depth.shape[1] - 1):
            if depth[y, x] == 0:
                for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
                    before, after = depth[y - down, x - right], depth[y + down, x + right]
                    if abs(before - after) < 0.01 * min(before, after):
                        bridged[y, x] = (before + after) / 2
                        break
    return bridged
