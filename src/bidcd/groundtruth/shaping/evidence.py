"""The shape network's input: what all the views say of each voxel, in terms that do not depend on their order.

channels.py lists what is gathered. Lengths are in voxels.
"""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Depth
from bidcd.geometry.blocks import SIDE, VOXELS, Blocks
from bidcd.groundtruth.hull.silhouettes import STEPS_PER_PX, UNJUDGED
from bidcd.groundtruth.lattice import SUPPORT_LEVEL, Lattice, may_be_in_image, project_block
from bidcd.groundtruth.shaping import channels, pixel_features
from bidcd.groundtruth.shaping.channels import INPUT_CHANNELS
from bidcd.groundtruth.shaping.layout import OFFSETS
from bidcd.groundtruth.shaping.pixel_features import MID_GREY, PixelFeatures
from bidcd.parallel import kernel, parallel_map

HIT_GAP = 1.5
NEAR_GAP = 4.0
JUST_HIDDEN_GAP = 12.0
PRIOR_VIEWS = 0.5  # of no gap, which pull a mean of few views towards 0

# The values that a channel gives as 1.
HULL_SCALE = 4.0
HEIGHT_SCALE = 24.0
VIEW_COUNT_SCALE = 32
BRIGHTNESS_SCALE = 128
BRIGHTNESS_DEVIATION_SCALE = 64
CONTRAST_SCALE = 128

FULL_SCALE = 127  # evidence is stored as int8, and this is 1
BLOCKS_AT_ONCE = 16
OUT_OF_IMAGE = pixel_features.BLOCKED << pixel_features.FLAGS_SHIFT  # features that count for nothing


def gather_evidence(views: Sequence[PixelFeatures], blocks: Blocks, lattice: Lattice) -> Array:
    """Compute (blocks, INPUT_CHANNELS, VOXELS) int8 evidence, with the voxels in the order of `OFFSETS`."""
    all_coordinates = blocks.coordinates
    projections = [features.view.projection @ lattice.base_from_voxel for features in views]
    voxels_per_metre = np.float32(1 / lattice.voxel)
    evidence = np.empty((len(blocks), INPUT_CHANNELS, VOXELS), np.int8)

    def gather_batch(start: int) -> None:
        batch = slice(start, start + BLOCKS_AT_ONCE)
        coordinates = all_coordinates[batch]
        sums = np.zeros((len(coordinates), INPUT_CHANNELS, VOXELS), np.float32)
        sums[:, [channels.STRICT_HULL, channels.ROBUST_HULL]] = -HULL_SCALE
        flat_sums = sums.reshape(len(coordinates), -1)
        for features, projection in zip(views, projections, strict=True):
            depth = features.view.depth
            radians_per_step = np.float32(1 / (STEPS_PER_PX * features.view.intrinsics.fx))
            _add_view(coordinates, projection, depth, features.packed, voxels_per_metre, radians_per_step, flat_sums)
        _normalise(coordinates, sums, evidence[batch])

    list(parallel_map(gather_batch, range(0, len(blocks), BLOCKS_AT_ONCE)))
    return evidence


@kernel
def _add_view(
    coordinates: Array,
    projection: Array,
    depth: Depth,
    packed: Array,
    voxels_per_metre: np.float32,
    radians_per_step: np.float32,
    sums: Array,
) -> None:
    """Look up the pixel of each voxel in some blocks, and add what it says to the blocks' sums."""
    pixels = np.empty(VOXELS, np.int32)
    voxel_depths = np.empty(VOXELS, np.float32)
    readings = np.empty(VOXELS, np.float32)
    features = np.empty(VOXELS, np.uint32)
    flat_depth, flat_features = depth.ravel(), packed.ravel()
    for block in range(len(coordinates)):
        if not may_be_in_image(projection, coordinates[block], depth.shape):
            continue
        project_block(projection, coordinates[block], OFFSETS, depth.shape, pixels, voxel_depths)
        for index in range(VOXELS):
            pixel = np.uint32(max(pixels[index], 0))
            readings[index] = flat_depth[pixel]
            features[index] = flat_features[pixel] if pixels[index] >= 0 else np.uint32(OUT_OF_IMAGE)
        _add_block(voxel_depths, readings, features, voxels_per_metre, radians_per_step, sums[block])


@kernel
def _add_block(
    voxel_depths: Array,
    readings: Array,
    features: Array,
    voxels_per_metre: np.float32,
    radians_per_step: np.float32,
    sums: Array,
) -> None:
    """Add one view to one block's sums.

    Conditions are factors of 0 or 1, and `sums` is flat, so that the loop compiles to vector instructions.
    """
    f32 = np.float32
    for voxel in range(VOXELS):
        flags = np.uint8(features[voxel] >> pixel_features.FLAGS_SHIFT)
        in_view = f32(flags & pixel_features.BLOCKED == 0)
        at_edge = f32(flags & pixel_features.AT_DEPTH_EDGE != 0)
        off_edge = f32(1) - at_edge
        measured = in_view * f32(readings[voxel] > 0)
        mirrored = measured * f32(flags & pixel_features.MIRRORED != 0)
        trusted = measured - mirrored

        gap = (readings[voxel] - voxel_depths[voxel]) * voxels_per_metre
        within_near_gap = f32(abs(gap) < f32(NEAR_GAP))
        past_hit_gap = f32(gap >= f32(HIT_GAP))
        near = trusted * within_near_gap
        hit = trusted * f32(abs(gap) < f32(HIT_GAP))
        hidden = measured * f32(gap <= f32(-NEAR_GAP))
        sums[channels.VIEW_COUNT * VOXELS + voxel] += in_view
        sums[channels.NEAR * VOXELS + voxel] += near
        sums[channels.NEAR_OFF_EDGE * VOXELS + voxel] += near * off_edge
        sums[channels.NEAR_MIRRORED * VOXELS + voxel] += mirrored * within_near_gap
        sums[channels.HIT * VOXELS + voxel] += hit
        sums[channels.FREE * VOXELS + voxel] += trusted * f32(gap >= f32(NEAR_GAP))
        sums[channels.FREE_OFF_EDGE * VOXELS + voxel] += trusted * past_hit_gap * off_edge
        sums[channels.FREE_MIRRORED * VOXELS + voxel] += mirrored * past_hit_gap
        sums[channels.JUST_HIDDEN * VOXELS + voxel] += hidden * f32(gap > f32(-JUST_HIDDEN_GAP))
        sums[channels.HOLE * VOXELS + voxel] += in_view - measured
        sums[channels.MEAN_NEAR_GAP * VOXELS + voxel] += near * gap
        sums[channels.MEAN_NEAR_GAP_OFF_EDGE * VOXELS + voxel] += near * off_edge * gap
        sums[channels.MEAN_HIT_GAP * VOXELS + voxel] += hit * gap

        unhidden = in_view - hidden
        brightness = f32(np.uint8(features[voxel] >> pixel_features.BRIGHTNESS_SHIFT)) - f32(MID_GREY)
        contrast = f32(np.uint8(features[voxel] >> pixel_features.CONTRAST_SHIFT))
        sums[channels.UNHIDDEN * VOXELS + voxel] += unhidden
        sums[channels.MEAN_BRIGHTNESS * VOXELS + voxel] += unhidden * brightness
        sums[channels.BRIGHTNESS_DEVIATION * VOXELS + voxel] += unhidden * brightness * brightness
        sums[channels.MEAN_CONTRAST * VOXELS + voxel] += unhidden * contrast
        sums[channels.CONTRAST_AT_EDGES * VOXELS + voxel] += unhidden * at_edge * contrast

        # The two hulls are the largest and the second largest distance outside any view's silhouette.
        steps = f32(np.int8(features[voxel] >> pixel_features.SILHOUETTE_SHIFT))
        is_judged = (in_view > 0) & (steps != f32(UNJUDGED))
        outside = steps * radians_per_step * voxel_depths[voxel] * voxels_per_metre if is_judged else f32(-HULL_SCALE)
        largest = sums[channels.STRICT_HULL * VOXELS + voxel]
        second_largest = sums[channels.ROBUST_HULL * VOXELS + voxel]
        sums[channels.OUTSIDE_SILHOUETTE * VOXELS + voxel] += f32(outside > 0)
        sums[channels.INSIDE_SILHOUETTE * VOXELS + voxel] += f32(is_judged & (outside < 0))
        sums[channels.ROBUST_HULL * VOXELS + voxel] = max(second_largest, min(largest, outside))
        sums[channels.STRICT_HULL * VOXELS + voxel] = max(largest, outside)


@kernel
def _normalise(coordinates: Array, sums: Array, evidence: Array) -> None:
    """Turn sums over the views into values from -1 to 1, and store them as int8."""
    values = np.empty((INPUT_CHANNELS, VOXELS), np.float32)
    for block in range(len(coordinates)):
        total = sums[block]
        for voxel in range(VOXELS):
            views = max(total[channels.VIEW_COUNT, voxel], 1)
            for share in range(channels.NEAR, channels.INSIDE_SILHOUETTE + 1):
                values[share, voxel] = np.sqrt(total[share, voxel] / views)  # the first few views matter most

            near = total[channels.NEAR, voxel] + PRIOR_VIEWS
            near_off_edge = total[channels.NEAR_OFF_EDGE, voxel] + PRIOR_VIEWS
            hits = total[channels.HIT, voxel] + PRIOR_VIEWS
            gap_off_edge = total[channels.MEAN_NEAR_GAP_OFF_EDGE, voxel] / near_off_edge
            values[channels.MEAN_NEAR_GAP, voxel] = total[channels.MEAN_NEAR_GAP, voxel] / near / NEAR_GAP
            values[channels.MEAN_NEAR_GAP_OFF_EDGE, voxel] = gap_off_edge / NEAR_GAP
            values[channels.MEAN_HIT_GAP, voxel] = total[channels.MEAN_HIT_GAP, voxel] / hits / HIT_GAP

            unhidden = max(total[channels.UNHIDDEN, voxel], 1)
            brightness = total[channels.MEAN_BRIGHTNESS, voxel] / unhidden
            variance = max(total[channels.BRIGHTNESS_DEVIATION, voxel] / unhidden - brightness**2, 0)
            contrast = total[channels.MEAN_CONTRAST, voxel] / unhidden
            contrast_at_edges = total[channels.CONTRAST_AT_EDGES, voxel] / unhidden
            values[channels.MEAN_BRIGHTNESS, voxel] = brightness / BRIGHTNESS_SCALE
            values[channels.BRIGHTNESS_DEVIATION, voxel] = np.sqrt(variance) / BRIGHTNESS_DEVIATION_SCALE
            values[channels.MEAN_CONTRAST, voxel] = np.sqrt(contrast / CONTRAST_SCALE)
            values[channels.CONTRAST_AT_EDGES, voxel] = np.sqrt(contrast_at_edges / CONTRAST_SCALE)
            values[channels.UNHIDDEN, voxel] = total[channels.UNHIDDEN, voxel] / views

            height = SIDE * coordinates[block, 2] + OFFSETS[2, voxel] - SUPPORT_LEVEL
            values[channels.STRICT_HULL, voxel] = total[channels.STRICT_HULL, voxel] / HULL_SCALE
            values[channels.ROBUST_HULL, voxel] = total[channels.ROBUST_HULL, voxel] / HULL_SCALE
            values[channels.VIEW_COUNT, voxel] = total[channels.VIEW_COUNT, voxel] / VIEW_COUNT_SCALE
            values[channels.HEIGHT, voxel] = height / HEIGHT_SCALE
            values[channels.FINE_HEIGHT, voxel] = height / NEAR_GAP
        for channel in range(INPUT_CHANNELS):
            for voxel in range(VOXELS):
                evidence[block, channel, voxel] = np.rint(FULL_SCALE * min(max(values[channel, voxel], -1), 1))
