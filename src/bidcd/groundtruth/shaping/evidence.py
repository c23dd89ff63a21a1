"""The shape network's input: what all the views say of each voxel, in terms that do not depend on their order."""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.groundtruth.hull.silhouettes import STEPS_PER_PX, UNJUDGED
from bidcd.groundtruth.lattice import SUPPORT_LEVEL, Lattice, may_be_in_image, project_block
from bidcd.groundtruth.shaping.cues import BRIGHTNESS, CONTRAST, FLAGS, IN_THE_WAY, MIRRORED, ON_RIM, OUTLINE, Cues
from bidcd.parallel import kernel, parallel_map

# The channels. A gap is how many voxels a view's reading lies behind the voxel.
(
    # Shares of the views that have the voxel in their image:
    NEAR,  # the gap is within BAND
    NEAR_OFF_RIM,
    NEAR_MIRRORED,
    HIT,  # the gap is within CLOSE
    FREE,  # the gap is over BAND
    FREE_OFF_RIM,  # the gap is over CLOSE
    FREE_MIRRORED,
    JUST_HIDDEN,
    HOLE,
    OUTSIDE_OUTLINE,
    INSIDE_OUTLINE,
    # Mean gaps, of the views in the first, second and fourth share:
    GAP,
    GAP_OFF_RIM,
    CLOSE_GAP,
    # Over the views that nothing hides it from:
    MEAN_BRIGHTNESS,
    BRIGHTNESS_SPREAD,
    MEAN_CONTRAST,
    RIM_CONTRAST,
    UNHIDDEN,
    # The signed distance to the visual hull, and to the hull that one view's silhouette cannot cut into:
    STRICT_HULL,
    HULL,
    VIEWS,
    HEIGHT,
    LOW_HEIGHT,
) = range(24)
CHANNELS = LOW_HEIGHT + 1

# Lengths are in voxels.
CLOSE, BAND, HIDDEN_REACH, HULL_REACH, HEIGHT_REACH = 1.5, 4.0, 12.0, 4.0, 24.0
MAX_VIEWS = 32
FULL_SCALE = 127  # evidence is stored as int8, and this is 1
BLOCKS_AT_ONCE = 16

# The network works on cells of 2 × 2 × 2 voxels. A block's voxels are listed by their place in the cell, then by cell.
HALF = SIDE // 2
_IN_CELL, _CELL = np.indices((2, 2, 2, HALF, HALF, HALF)).reshape(2, 3, VOXELS)
OFFSETS = (2 * _CELL + _IN_CELL).astype(np.float32)


def gather_evidence(cues: Sequence[Cues], blocks: Blocks, lattice: Lattice) -> Array:
    """(blocks, CHANNELS, VOXELS) int8, with the voxels in the order of `OFFSETS`."""
    coordinates = blocks.coordinates
    projections = [one.view.projection @ lattice.base_from_voxel for one in cues]
    evidence = np.empty((len(blocks), CHANNELS, VOXELS), np.int8)

    def gather_some(start: int) -> None:
        some = coordinates[start : start + BLOCKS_AT_ONCE]
        sums = np.zeros((len(some), CHANNELS, VOXELS), np.float32)
        sums[:, [STRICT_HULL, HULL]] = -HULL_REACH
        for one, projection in zip(cues, projections, strict=True):
            scales = np.float32(1 / lattice.voxel), np.float32(1 / (STEPS_PER_PX * one.view.intrinsics.fx))
            _add_view(some, projection, one.view.depth, one.packed, *scales, sums.reshape(len(some), -1))
        _normalise(some, sums, evidence[start : start + BLOCKS_AT_ONCE])

    list(parallel_map(gather_some, range(0, len(blocks), BLOCKS_AT_ONCE)))
    return evidence


def in_block_order(values: Array) -> Array:
    """From (blocks, VOXELS) in the order of `OFFSETS` to (blocks, SIDE, SIDE, SIDE)."""
    return values.reshape(-1, 2, 2, 2, HALF, HALF, HALF).transpose(0, 4, 1, 5, 2, 6, 3).reshape(-1, SIDE, SIDE, SIDE)


@kernel
def _add_view(
    coordinates: Array,
    projection: Array,
    depth: Depth,
    packed: Array,
    per_metre: np.float32,
    step_angle: np.float32,
    sums: Array,
) -> None:
    pixels, cues = np.empty(VOXELS, np.int32), np.empty(VOXELS, np.uint32)
    depths, readings = np.empty(VOXELS, np.float32), np.empty(VOXELS, np.float32)
    flat_depth, flat_cues = depth.ravel(), packed.ravel()
    for block in range(len(coordinates)):
        if not may_be_in_image(projection, coordinates[block], depth.shape):
            continue
        project_block(projection, coordinates[block], OFFSETS, depth.shape, pixels, depths)
        for index in range(VOXELS):
            pixel = np.uint32(max(pixels[index], 0))
            readings[index] = flat_depth[pixel]
            cues[index] = flat_cues[pixel] if pixels[index] >= 0 else np.uint32(IN_THE_WAY << 8 * FLAGS)
        _add_block(depths, readings, cues, per_metre, step_angle, sums[block])


@kernel
def _add_block(
    depths: Array, readings: Array, cues: Array, per_metre: np.float32, step_angle: np.float32, sums: Array
) -> None:
    """Conditions are factors of 0 or 1, and `sums` is flat, so that the loop compiles to vector instructions."""
    one, real = np.float32(1), np.float32
    for voxel in range(VOXELS):
        flags = np.uint8(cues[voxel] >> 8 * FLAGS)
        in_view = real(flags & IN_THE_WAY == 0)
        on_rim, mirrored = real(flags & ON_RIM != 0), real(flags & MIRRORED != 0)
        measured = in_view * real(readings[voxel] > 0)
        trusted = measured * (one - mirrored)
        gap = (readings[voxel] - depths[voxel]) * per_metre
        in_band = real(abs(gap) < real(BAND))
        near, hit = trusted * in_band, trusted * real(abs(gap) < real(CLOSE))
        in_front = real(gap >= real(CLOSE))
        sums[VIEWS * VOXELS + voxel] += in_view
        sums[NEAR * VOXELS + voxel] += near
        sums[NEAR_OFF_RIM * VOXELS + voxel] += near * (one - on_rim)
        sums[NEAR_MIRRORED * VOXELS + voxel] += measured * mirrored * in_band
        sums[HIT * VOXELS + voxel] += hit
        sums[FREE * VOXELS + voxel] += trusted * real(gap >= real(BAND))
        sums[FREE_OFF_RIM * VOXELS + voxel] += trusted * in_front * (one - on_rim)
        sums[FREE_MIRRORED * VOXELS + voxel] += measured * mirrored * in_front
        sums[JUST_HIDDEN * VOXELS + voxel] += measured * real((gap <= real(-BAND)) & (gap > real(-HIDDEN_REACH)))
        sums[HOLE * VOXELS + voxel] += in_view - measured
        sums[GAP * VOXELS + voxel] += near * gap
        sums[GAP_OFF_RIM * VOXELS + voxel] += near * (one - on_rim) * gap
        sums[CLOSE_GAP * VOXELS + voxel] += hit * gap

        unhidden = in_view - measured * real(gap <= real(-BAND))
        brightness = real(np.uint8(cues[voxel] >> 8 * BRIGHTNESS)) - real(128)
        contrast = real(np.uint8(cues[voxel] >> 8 * CONTRAST))
        sums[UNHIDDEN * VOXELS + voxel] += unhidden
        sums[MEAN_BRIGHTNESS * VOXELS + voxel] += unhidden * brightness
        sums[BRIGHTNESS_SPREAD * VOXELS + voxel] += unhidden * brightness * brightness
        sums[MEAN_CONTRAST * VOXELS + voxel] += unhidden * contrast
        sums[RIM_CONTRAST * VOXELS + voxel] += unhidden * on_rim * contrast

        steps = real(np.int8(cues[voxel] >> 8 * OUTLINE))
        is_judged = (in_view > 0) & (steps != real(UNJUDGED))
        outside = steps * step_angle * depths[voxel] * per_metre if is_judged else real(-HULL_REACH)
        largest = sums[STRICT_HULL * VOXELS + voxel]
        sums[OUTSIDE_OUTLINE * VOXELS + voxel] += real(outside > 0)
        sums[INSIDE_OUTLINE * VOXELS + voxel] += real(is_judged & (outside < 0))
        sums[HULL * VOXELS + voxel] = max(sums[HULL * VOXELS + voxel], min(largest, outside))
        sums[STRICT_HULL * VOXELS + voxel] = max(largest, outside)


@kernel
def _normalise(coordinates: Array, sums: Array, evidence: Array) -> None:
    """From sums over the views to values from -1 to 1."""
    values = np.empty((CHANNELS, VOXELS), np.float32)
    for block in range(len(coordinates)):
        total = sums[block]
        for voxel in range(VOXELS):
            views, unhidden = max(total[VIEWS, voxel], 1), max(total[UNHIDDEN, voxel], 1)
            for share in range(NEAR, INSIDE_OUTLINE + 1):
                values[share, voxel] = np.sqrt(total[share, voxel] / views)  # the first few views matter most
            values[GAP, voxel] = total[GAP, voxel] / (total[NEAR, voxel] + 0.5) / BAND
            values[GAP_OFF_RIM, voxel] = total[GAP_OFF_RIM, voxel] / (total[NEAR_OFF_RIM, voxel] + 0.5) / BAND
            values[CLOSE_GAP, voxel] = total[CLOSE_GAP, voxel] / (total[HIT, voxel] + 0.5) / CLOSE

            mean = total[MEAN_BRIGHTNESS, voxel] / unhidden
            values[MEAN_BRIGHTNESS, voxel] = mean / 128
            values[BRIGHTNESS_SPREAD, voxel] = (
                np.sqrt(max(total[BRIGHTNESS_SPREAD, voxel] / unhidden - mean**2, 0)) / 64
            )
            values[MEAN_CONTRAST, voxel] = np.sqrt(total[MEAN_CONTRAST, voxel] / unhidden / 128)
            values[RIM_CONTRAST, voxel] = np.sqrt(total[RIM_CONTRAST, voxel] / unhidden / 128)
            values[UNHIDDEN, voxel] = total[UNHIDDEN, voxel] / views

            height = SIDE * coordinates[block, 2] + OFFSETS[2, voxel] - SUPPORT_LEVEL
            values[STRICT_HULL, voxel] = total[STRICT_HULL, voxel] / HULL_REACH
            values[HULL, voxel] = total[HULL, voxel] / HULL_REACH
            values[VIEWS, voxel] = total[VIEWS, voxel] / MAX_VIEWS
            values[HEIGHT, voxel] = height / HEIGHT_REACH
            values[LOW_HEIGHT, voxel] = height / BAND
        for channel in range(CHANNELS):
            for voxel in range(VOXELS):
                evidence[block, channel, voxel] = np.rint(FULL_SCALE * min(max(values[channel, voxel], -1), 1))
