"""Finding the volumes that no measured surface explains, and that are not merely black.

A voxel's score is the share of views whose depth fails there, less the share that see through it with a confirmed
reading. Its core score also subtracts the share whose reading stops at or before it, as on and in opaque things.
Lengths are metres.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import invert, transform_points
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.clear.close_ups import pixels_of
from bidcd.groundtruth.clear.consistency import subsampled
from bidcd.groundtruth.clear.viewpoints import MIN_FRAMES, is_surrounded, spread_frames
from bidcd.groundtruth.clear.votes import depth_votes
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid

MAX_FRAMES = 32
VOXEL = 0.007
MAX_VOXELS = 300_000

MIN_REGION_SCORE = 0.2
MIN_CORE_SCORE = 0.25
MIN_CORE_VOLUME = 8e-6  # m³
MIN_CORE_HEIGHT = 0.015  # above the support. Lower down, flat metal parts fail in the same way
HEAP_HEIGHT = 0.045  # most heaps of metal parts are lower
STOP_WEIGHT_ABOVE_HEAPS = 0.5  # up there, a stop is as likely to be a clear part's lid or label

# A region that sprawls over a bin's walls and heaps has a little core by chance, so more is asked of it.
MIN_CORE_SHARE = 0.17  # of a region, for it to count as compact
SURE_CORE_SCORE = 0.5  # which a sprawling region must reach
MIN_SHARE_OF_PEAK = 0.7  # what scores lower in a sprawling region is whatever the part stands against

SURROUNDINGS_VOXELS = 3
MIN_FREE_SURROUNDINGS = 0.5  # with a smaller share, depth fails everywhere and says nothing about this place

# Depth fails on black parts too, but their silhouettes are plain to see.
MIN_BRIGHTNESS = 0.55  # as a share of the brightness on a ring around the region
RING_RADIUS = 0.06
RING_POINTS = 32

PART_REACH = 0.025  # how far a part may reach beyond the voxels in which depth fails


@dataclass(frozen=True, eq=False)
class SuspectRegion:
    """A volume in which depth fails from all sides, as it does in a clear part. Points are in the base frame."""

    points: Points  # the centres of its voxels
    core: Points  # those that leave least doubt, the surest first
    footprint: Points  # its points, dropped onto the support

    @cached_property
    def extent(self) -> Points:
        """Points around all that the part may fill. Depth seldom fails on its top, or near what it stands on."""
        offsets = PART_REACH * np.vstack([np.eye(3), -np.eye(3)])
        shifted = (self.points[:, None] + offsets).reshape(-1, 3)
        return np.vstack([shifted, self.footprint])

    @property
    def bounds(self) -> Workspace:
        """The box around its extent."""
        return Workspace.from_limits(np.column_stack([self.extent.min(axis=0), self.extent.max(axis=0)]))


def find_suspect_regions(
    frames: Sequence[Frame], base_from_support: Transform, bounds: Workspace
) -> list[SuspectRegion]:
    """Find the places within `bounds` and above the support that may hold clear parts. Thumbnails will do as frames."""
    if len(frames) < MIN_FRAMES:
        return []
    samples = [subsampled(frame) for frame in spread_frames(frames, bounds.centre, MAX_FRAMES)]
    grid = VoxelGrid.around(bounds.corners, base_from_support, margin=0, voxel=VOXEL, max_voxels=MAX_VOXELS)
    votes = depth_votes(samples, grid)
    score = votes.failing - votes.seeing_through
    stop_weights = np.interp(grid.heights, (MIN_CORE_HEIGHT, HEAP_HEIGHT), (1, STOP_WEIGHT_ABOVE_HEAPS))
    core_score = score - stop_weights * votes.stopped

    is_core = (core_score > MIN_CORE_SCORE) & (grid.heights > MIN_CORE_HEIGHT)
    labels, _ = ndimage.label(score > MIN_REGION_SCORE)
    core_volumes = np.bincount(labels[is_core]) * grid.voxel**3
    regions = []
    for label in np.flatnonzero(core_volumes >= MIN_CORE_VOLUME):
        inside = labels == label
        if not _stands_in_free_space(inside, score):
            continue
        region = _region_of(inside, inside & is_core, core_score, grid)
        if region and is_surrounded(region.points.mean(axis=0), samples) and not _is_black(region.core, samples):
            regions.append(region)
    return regions


def _region_of(inside: Array, is_core: Array, core_score: Array, grid: VoxelGrid) -> SuspectRegion | None:
    """Make a region of connected voxels. A sprawling one is cut down to its peak, or dropped if that is weak."""
    is_compact = is_core[inside].mean() >= MIN_CORE_SHARE
    if not is_compact:
        sure_volume = np.sum(core_score[is_core] > SURE_CORE_SCORE) * grid.voxel**3
        if sure_volume < MIN_CORE_VOLUME:
            return None
        peak_voxels = max(int(MIN_CORE_VOLUME / grid.voxel**3), 1)
        peak_score = np.sort(core_score[is_core])[-peak_voxels]
        is_core = is_core & (core_score >= MIN_SHARE_OF_PEAK * peak_score)
        inside = inside & _with_surroundings(is_core)

    points = grid.centres(inside)
    core = grid.centres(is_core)[np.argsort(-core_score[is_core])]
    on_support = transform_points(invert(grid.base_from_support), points) * (1, 1, 0)
    return SuspectRegion(points, core, footprint=transform_points(grid.base_from_support, on_support))


def _stands_in_free_space(inside: Array, score: Array) -> bool:
    surroundings = _with_surroundings(inside) & ~inside
    return bool(np.sum(score[surroundings] < 0) > MIN_FREE_SURROUNDINGS * surroundings.sum())


def _with_surroundings(voxels: Array) -> Array:
    return np.asarray(ndimage.maximum_filter(voxels, 2 * SURROUNDINGS_VOXELS + 1))


def _is_black(core: Points, frames: Sequence[Frame]) -> bool:
    """Tell whether most frames show the core much darker than a ring around it."""
    angles = np.linspace(0, 2 * np.pi, RING_POINTS, endpoint=False)
    circle = RING_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    is_darker = []
    for frame in frames:
        image_axes = frame.pose[:3, :2].T
        in_core = _brightness(core, frame)
        on_ring = _brightness(core.mean(axis=0) + circle @ image_axes, frame)
        if len(in_core) and len(on_ring):
            is_darker.append(np.median(in_core) < MIN_BRIGHTNESS * np.median(on_ring))
    return bool(np.count_nonzero(is_darker) > len(is_darker) / 2)


def _brightness(points: Points, frame: Frame) -> Array:
    """Sample the brightness at those of the points that are in the image."""
    pixels = np.rint(pixels_of(points, frame)).astype(int)
    is_in_image = np.all((pixels >= 0) & (pixels < frame.depth.shape[::-1]), axis=1)
    columns, rows = pixels[is_in_image].T
    return np.asarray(frame.rgb[rows, columns].mean(axis=1))
