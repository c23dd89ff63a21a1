"""Finding the volumes that no measured surface explains, and that are not merely black."""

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
from bidcd.groundtruth.clear.soundness import subsampled
from bidcd.groundtruth.clear.viewpoints import MIN_FRAMES, spread_frames, surround
from bidcd.groundtruth.clear.votes import depth_votes
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid

MAX_FRAMES = 32
VOXEL = 0.007
MAX_VOXELS = 300_000

# A voxel's score is the share of views whose depth fails there, less the share that soundly see through it.
REGION_SCORE = 0.2
CORE_SCORE = 0.25  # after taking off the share that a sound reading stops, as it does on and in opaque things
MIN_CORE_VOLUME = 8e-6  # m³
MIN_CORE_SHARE = 0.17  # of a region. One that sprawls over a bin's walls and heaps has a little core by chance
SURE_SCORE = 0.5  # a core of this score needs no such share
NEAR_PEAK = 0.7  # of a sprawling region's best scores: what is far below them is whatever the part stands against
MIN_CORE_HEIGHT = 0.015  # above the support. Lower down, flat metal parts fail in the same way
TALL = 0.045  # above most heaps of metal parts
TALL_STOP_WEIGHT = 0.5  # up there, a stop is as likely to be a clear part's lid or label
MIN_FREE_SURROUNDINGS = 0.5  # with less, depth fails everywhere, and says nothing about this place
SURROUNDINGS_VOXELS = 3
MIN_BRIGHTNESS = 0.55  # of its surroundings': depth fails on black parts too, but their silhouettes are plain to see
RING_RADIUS, RING_POINTS = 0.06, 32  # where the surroundings' brightness is taken
REACH = 0.025  # of a part beyond the voxels in which depth fails


@dataclass(frozen=True, eq=False)
class SuspectRegion:
    """A volume in which depth fails from all sides, as it does in a clear part. Points are in the base frame."""

    points: Points  # the centres of its voxels
    core: Points  # those that leave least doubt, the surest first
    footprint: Points  # its points, dropped onto the support

    @cached_property
    def extent(self) -> Points:
        """Points around all that the part may fill. Depth seldom fails on its top, or near what it stands on."""
        offsets = REACH * np.vstack([np.eye(3), -np.eye(3)])
        return np.vstack([(self.points[:, None] + offsets).reshape(-1, 3), self.footprint])

    @property
    def bounds(self) -> Workspace:
        """The box around its extent."""
        return Workspace.from_limits(np.column_stack([self.extent.min(axis=0), self.extent.max(axis=0)]))


def find_suspect_regions(
    frames: Sequence[Frame], base_from_support: Transform, bounds: Workspace
) -> list[SuspectRegion]:
    """The places within `bounds` and above the support that may hold clear parts. Thumbnails will do as frames."""
    if len(frames) < MIN_FRAMES:
        return []
    samples = [subsampled(frame) for frame in spread_frames(frames, bounds.centre, MAX_FRAMES)]
    grid = VoxelGrid.around(bounds.corners, base_from_support, margin=0, voxel=VOXEL, max_voxels=MAX_VOXELS)
    votes = depth_votes(samples, grid)
    score = votes.failing - votes.seeing_through
    stop_weights = np.interp(grid.heights, (MIN_CORE_HEIGHT, TALL), (1, TALL_STOP_WEIGHT))
    core_score = score - stop_weights * votes.stopped

    is_core = (core_score > CORE_SCORE) & (grid.heights > MIN_CORE_HEIGHT)
    labels, _ = ndimage.label(score > REGION_SCORE)
    core_volumes = np.bincount(labels[is_core]) * grid.voxel**3
    regions = []
    for label in np.flatnonzero(core_volumes >= MIN_CORE_VOLUME):
        inside = labels == label
        is_compact = is_core[inside].mean() >= MIN_CORE_SHARE
        sure_volume = np.sum(core_score[inside & is_core] > SURE_SCORE) * grid.voxel**3
        if not is_compact and sure_volume < MIN_CORE_VOLUME:
            continue
        if not _stands_in_free_space(inside, score):
            continue
        is_own_core = inside & is_core
        if not is_compact:
            is_own_core = _near_peak(is_own_core, core_score, int(MIN_CORE_VOLUME / grid.voxel**3))
            inside &= ndimage.maximum_filter(is_own_core, 2 * SURROUNDINGS_VOXELS + 1)
        points = grid.centres(inside)
        if surround(samples, points.mean(axis=0)):
            core = grid.centres(is_own_core)[np.argsort(-core_score[is_own_core])]
            dropped = transform_points(invert(base_from_support), points) * (1, 1, 0)
            regions.append(SuspectRegion(points, core, transform_points(base_from_support, dropped)))
    return [region for region in regions if not _is_black(region.core, samples)]


def _near_peak(is_core: Array, scores: Array, peak_voxels: int) -> Array:
    peak = np.sort(scores[is_core])[-max(peak_voxels, 1)]
    return np.asarray(is_core & (scores >= NEAR_PEAK * peak))


def _is_black(core: Points, frames: Sequence[Frame]) -> bool:
    angles = np.linspace(0, 2 * np.pi, RING_POINTS, endpoint=False)
    ring = RING_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    darker = brighter = 0
    for frame in frames:
        own, around = _brightness(core, frame), _brightness(core.mean(axis=0) + ring @ frame.pose[:3, :2].T, frame)
        if len(own) and len(around):
            is_darker = bool(np.median(own) < MIN_BRIGHTNESS * np.median(around))
            darker, brighter = darker + is_darker, brighter + (not is_darker)
    return darker > brighter


def _brightness(points: Points, frame: Frame) -> Array:
    """Of the pixels at those points that are in the image."""
    pixels = np.rint(pixels_of(points, frame)).astype(int)
    columns, rows = pixels[np.all((pixels >= 0) & (pixels < frame.depth.shape[::-1]), axis=1)].T
    return np.asarray(frame.rgb[rows, columns].mean(axis=1))


def _stands_in_free_space(inside: Array, score: Array) -> bool:
    surroundings = ndimage.maximum_filter(inside, 2 * SURROUNDINGS_VOXELS + 1) & ~inside
    return bool(np.sum(score[surroundings] < 0) > MIN_FREE_SURROUNDINGS * surroundings.sum())
