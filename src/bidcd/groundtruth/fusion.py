"""Algorithm 2, second half: integration into a truncated signed distance field (TSDF)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Self

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Points
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.geometry.isosurface import UNKNOWN, sparse_isosurface
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.projection import apply
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.lattice import MIN_DEPTH, Lattice, may_be_in_image, project_block
from bidcd.groundtruth.views import NOISE_GROWTH, Observation
from bidcd.parallel import kernel, parallel_map

# Lengths are in voxels.
MIN_TRUNCATION, MAX_TRUNCATION = 4.0, 10.0
SURFACE_MARGIN = 1.5  # around a reading: the voxels that a surface through it needs

TRUNCATION_GROWTH = 2 * NOISE_GROWTH  # far readings scatter widely, and cutting them off would bias the mean
# A reading votes for free space up to so many truncations in front of it. It may be a mirror image, so not further.
FREE_SPACE_REACH = 2.5
FREE_SPACE_WEIGHT = 0.3  # of such a vote, against one within the truncation
# A voxel is carved away if at least so many views see far through it, and so many for each view that measures it.
MIN_CARVING_VIEWS, CARVING_RATIO = 4, 2
MAX_PINHOLE_STEP = 0.01  # share of depth, between the readings on both sides of a one-pixel hole

MAX_VOXELS = 150_000_000
VIEWS_AT_ONCE = 16
BLOCKS_AT_ONCE = 256  # so many stay in the processor's cache from one view to the next
ALLOCATION_COLUMNS = 300  # about so many readings across an image decide which blocks exist
HASH_SLOTS = 4096

# The channels of a voxel's running sums.
CHANNELS = 4
WEIGHTED_DISTANCE, WEIGHT, MEASURING_VIEWS, CARVING_VIEWS = range(CHANNELS)
_OFFSETS = np.indices((SIDE,) * 3, np.float32).reshape(3, VOXELS)  # of the voxels in a block


@dataclass(frozen=True, eq=False)
class DistanceField:
    """Signed distances in voxels, negative inside. `UNKNOWN` marks the voxels that too few views measured."""

    blocks: Blocks
    distances: Array  # (blocks, SIDE, SIDE, SIDE)

    def overwritten_by(self, other: Self) -> Self:
        """Merge two fields. The other's values win wherever it knows any."""
        blocks = self.blocks | other.blocks
        distances = np.full((len(blocks), SIDE, SIDE, SIDE), UNKNOWN, np.float32)
        distances[blocks.find(self.blocks.coordinates)] = self.distances
        theirs = blocks.find(other.blocks.coordinates)
        distances[theirs] = np.where(other.distances == UNKNOWN, distances[theirs], other.distances)
        return type(self)(blocks, distances)

    def dilated(self) -> Self:
        """Extend the known values by one voxel on every side, which is what meshing takes off the rim of a surface."""
        distances = self.distances.copy()
        for axis, direction in product(range(3), (-1, 1)):
            # A view of `distances` whose second axis runs in this direction.
            slices = np.moveaxis(distances, 1 + axis, 1)[:, ::direction]
            next_blocks = self.blocks.find(self.blocks.coordinates + direction * np.eye(3, dtype=int)[axis])
            is_missing = next_blocks[:, None, None, None] < 0
            next_blocks_slice = np.where(is_missing, np.float32(UNKNOWN), slices[next_blocks, :1])
            neighbours = np.concatenate([slices[:, 1:], next_blocks_slice], axis=1)
            np.copyto(slices, neighbours, where=slices == UNKNOWN)
        return type(self)(self.blocks, distances)

    def mesh(self, lattice: Lattice) -> Mesh:
        """Extract the surface where the distance is zero, in metres in the base frame."""
        return sparse_isosurface(self.blocks, self.distances).moved(lattice.base_from_voxel.astype(np.float32))


class TsdfVolume:
    """Running means of the views' distances to their readings, in some blocks of a lattice. Near views count most."""

    def __init__(self, blocks: Blocks, lattice: Lattice) -> None:
        self.blocks = blocks
        self.lattice = lattice
        self._sums = np.zeros((len(blocks), CHANNELS, VOXELS), np.float32)

    @classmethod
    def around(cls, views: Iterable[Observation], lattice: Lattice, is_wanted: Callable[[Points], Array]) -> Self:
        """Allocate an empty volume for the surfaces in some views.

        `is_wanted` picks the blocks by their centres in the base frame.
        """

        def blocks_of(view: Observation) -> Blocks:
            touched = _touched_blocks(view.depth, view.intrinsics.rays, lattice.voxel_from_base @ view.pose)
            centres = transform_points(lattice.base_from_voxel, SIDE * (touched + 0.5))
            return Blocks.at(touched[is_wanted(centres)])

        blocks = Blocks.at(np.empty((0, 3)))
        for view_blocks in parallel_map(blocks_of, views):
            blocks |= view_blocks
            if len(blocks) * VOXELS > MAX_VOXELS:
                raise BidcdError(
                    f"The scene needs over {MAX_VOXELS:,} voxels of {1000 * lattice.voxel:g} mm. "
                    "Give a smaller workspace, or a larger groundtruth.voxel in the cell file."
                )
        return cls(blocks, lattice)

    def add(self, views: Sequence[Observation]) -> None:
        coordinates = self.blocks.coordinates
        voxels_per_metre = np.float32(1 / self.lattice.voxel)
        projections = [view.projection @ self.lattice.base_from_voxel for view in views]

        def add_to_batch(start: int) -> None:
            batch = slice(start, start + BLOCKS_AT_ONCE)
            for view, projection in zip(views, projections, strict=True):
                _add_view(coordinates[batch], projection, view.depth, voxels_per_metre, self._sums[batch])

        list(parallel_map(add_to_batch, range(0, len(coordinates), BLOCKS_AT_ONCE)))

    def field(self, min_views: int = 1, *, carves_free_space: bool = False) -> DistanceField:
        """Take the mean distances. Carving empties what most views see through, and so removes mirroring faces too."""
        weights = self._sums[:, WEIGHT]
        measuring_views = self._sums[:, MEASURING_VIEWS]  # not whole numbers, since a vote for free space counts less
        distances = np.full(weights.shape, UNKNOWN, np.float32)
        np.divide(self._sums[:, WEIGHTED_DISTANCE], weights, out=distances, where=measuring_views > min_views - 1)
        if carves_free_space:
            needed_views = np.maximum(CARVING_RATIO * measuring_views, MIN_CARVING_VIEWS)
            distances[self._sums[:, CARVING_VIEWS] >= needed_views] = MIN_TRUNCATION
        return DistanceField(self.blocks, distances.reshape(-1, SIDE, SIDE, SIDE)).dilated()


def integrate(views: Iterable[Observation], volumes: Sequence[TsdfVolume]) -> None:
    """Add every view to each volume. Only a few views are held at a time."""
    bridged = parallel_map(lambda view: replace(view, depth=_without_pinholes(view.depth)), views)
    while batch := list(islice(bridged, VIEWS_AT_ONCE)):
        for volume in volumes:
            volume.add(batch)


@kernel
def _add_view(coordinates: Array, projection: Array, depth: Depth, voxels_per_metre: np.float32, sums: Array) -> None:
    pixels = np.empty(VOXELS, np.int32)
    voxel_depths = np.empty(VOXELS, np.float32)
    readings = np.empty(VOXELS, np.float32)
    flat_depth = depth.ravel()
    for block in range(len(coordinates)):
        if not may_be_in_image(projection, coordinates[block], depth.shape):
            continue
        project_block(projection, coordinates[block], _OFFSETS, depth.shape, pixels, voxel_depths)
        for index in range(VOXELS):
            is_in_image = np.float32(pixels[index] >= 0)
            readings[index] = flat_depth[np.uint32(max(pixels[index], 0))] * is_in_image
        _add_to_block(voxel_depths, readings, voxels_per_metre, sums[block].reshape(-1))


@kernel
def _add_to_block(voxel_depths: Array, readings: Array, voxels_per_metre: np.float32, sums: Array) -> None:
    """Update one block's sums with the readings at the pixels of its voxels.

    Conditions are factors of 0 or 1, and `sums` is flat, so that the loop compiles to vector instructions.
    """
    f32 = np.float32
    for voxel in range(VOXELS):
        noise = voxel_depths[voxel] * voxel_depths[voxel]  # in proportion to stereo's
        truncation = f32(TRUNCATION_GROWTH) * noise * voxels_per_metre
        truncation = min(max(truncation, f32(MIN_TRUNCATION)), f32(MAX_TRUNCATION))
        distance = (readings[voxel] - voxel_depths[voxel]) * voxels_per_metre

        has_reading = readings[voxel] > 0
        is_free = f32(distance >= truncation)
        is_far_in_front = f32(distance >= f32(FREE_SPACE_REACH) * truncation)
        is_near = f32((distance > -truncation) & has_reading) * (f32(1) - is_far_in_front)
        vote = is_near * (f32(1) - f32(1 - FREE_SPACE_WEIGHT) * is_free)
        weight = vote / max(noise * noise, f32(MIN_DEPTH**4))  # the inverse variance

        sums[WEIGHTED_DISTANCE * VOXELS + voxel] += weight * min(distance, truncation)
        sums[WEIGHT * VOXELS + voxel] += weight
        sums[MEASURING_VIEWS * VOXELS + voxel] += vote
        sums[CARVING_VIEWS * VOXELS + voxel] += is_far_in_front * f32(has_reading)


@kernel
def _touched_blocks(depth: Depth, rays: Array, voxel_from_camera: Array) -> Array:
    """List the (N, 3) coordinates of the blocks near a view's readings. A small hash table drops most repeats."""
    height, width = depth.shape
    step = max(width // ALLOCATION_COLUMNS, 1)
    max_readings = (height // step + 1) * (width // step + 1)
    found = np.empty((8 * max_readings, 3), np.int32)  # a reading is near two blocks at most on each axis
    count = 0
    recent_keys = np.full(HASH_SLOTS, -(2**62))
    for row in range(0, height, step):
        for column in range(0, width, step):
            reading = depth[row, column]
            if reading == 0:
                continue
            point = apply(voxel_from_camera, rays[row, column, 0] * reading, rays[row, column, 1] * reading, reading)
            for x in _blocks_around(point[0]):
                for y in _blocks_around(point[1]):
                    for z in _blocks_around(point[2]):
                        key = x * 73856093 + y * 19349663 + z * 83492791  # the usual factors of a spatial hash
                        if recent_keys[key % HASH_SLOTS] != key:
                            recent_keys[key % HASH_SLOTS] = key
                            found[count, 0], found[count, 1], found[count, 2] = x, y, z
                            count += 1
    return found[:count]


@kernel
def _blocks_around(voxel_coordinate: float) -> range:
    first = np.floor((voxel_coordinate - SURFACE_MARGIN) / SIDE)
    last = np.floor((voxel_coordinate + SURFACE_MARGIN + 1) / SIDE)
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
                    if abs(before - after) < MAX_PINHOLE_STEP * min(before, after):
                        bridged[y, x] = (before + after) / 2
                        break
    return bridged
