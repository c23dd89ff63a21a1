"""What the views' depth says about each voxel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array, Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import is_inside, project
from bidcd.groundtruth.clear.consistency import TOLERANCE, doubtful_pixels
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid
from bidcd.parallel import kernel

QUORUM = 0.6  # of the frames: votes are divided by at least this many, so a voxel that few frames see scores low
BLIND_SUPPORT_SHARE = 0.8  # of the views: where this many fail on the support itself, it is dark or glossy
SMOOTHING_VOXELS = 3

ABSTAINS, CONFIRMED, DOUBTFUL = range(3)  # a pixel's state
IN_VIEW, FAILS, SEES_THROUGH, STOPS = range(4)  # what is counted at each voxel


@dataclass(frozen=True, eq=False)
class DepthVotes:
    """For each voxel, the share of views that gave each vote, smoothed over the neighbouring voxels."""

    failing: Array  # no reading, or a doubtful one that reaches the voxel
    seeing_through: Array  # a confirmed reading behind it
    stopped: Array  # a confirmed reading at it or in front of it


def depth_votes(frames: Sequence[Frame], grid: VoxelGrid) -> DepthVotes:
    """Count the votes of up to 255 frames."""
    states = [_pixel_states(frame, mask) for frame, mask in zip(frames, doubtful_pixels(frames), strict=True)]
    _abstain_on_blind_support(frames, states, grid)
    counts = np.zeros((4, *grid.shape), np.uint8)
    for frame, state in zip(frames, states, strict=True):
        _vote(grid.projection(frame), frame.depth, state, counts)
    voters = np.maximum(counts[IN_VIEW], QUORUM * len(frames), dtype=np.float32)

    def share(vote: int) -> Array:
        return np.asarray(ndimage.uniform_filter(counts[vote] / voters, SMOOTHING_VOXELS))

    return DepthVotes(failing=share(FAILS), seeing_through=share(SEES_THROUGH), stopped=share(STOPS))


def _pixel_states(frame: Frame, doubtful: Mask) -> Array:
    # A stereo camera has no depth along one side of its image, whatever is there.
    has_reading = frame.depth > 0
    from_left = np.logical_or.accumulate(has_reading, axis=1)
    from_right = np.logical_or.accumulate(has_reading[:, ::-1], axis=1)[:, ::-1]
    states = np.where(doubtful, DOUBTFUL, CONFIRMED).astype(np.uint8)
    states[~(from_left & from_right)] = ABSTAINS
    return states


def _abstain_on_blind_support(frames: Sequence[Frame], states: Sequence[Array], grid: VoxelGrid) -> None:
    """Make pixels abstain that fail on a dark or glossy patch of the support. They would vote for a cone above it."""
    on_support = [grid.onto_support(frame, state) for frame, state in zip(frames, states, strict=True)]
    failing = np.sum(np.equal(on_support, DOUBTFUL), axis=0)
    voting = np.sum(np.not_equal(on_support, ABSTAINS), axis=0)
    is_blind = ndimage.binary_dilation(failing > BLIND_SUPPORT_SHARE * voting)
    for frame, state in zip(frames, states, strict=True):
        sees_blind_support = grid.from_support(frame, is_blind.astype(np.uint8)) > 0
        state[sees_blind_support & (state == DOUBTFUL)] = ABSTAINS


@kernel
def _vote(projection: Array, depth: Depth, states: Array, counts: Array) -> None:
    """Add one view's vote to each voxel's counts."""
    for x in range(counts.shape[1]):
        for y in range(counts.shape[2]):
            for z in range(counts.shape[3]):
                u, v, distance = project(projection, x, y, z)
                if not is_inside(depth, u, v):
                    continue
                row, column = int(v + 0.5), int(u + 0.5)
                state = states[row, column]
                reading = depth[row, column]
                counts[IN_VIEW, x, y, z] += state != ABSTAINS
                if state == CONFIRMED:
                    vote = SEES_THROUGH if reading > distance * (1 + TOLERANCE) else STOPS
                    counts[vote, x, y, z] += 1
                elif state == DOUBTFUL and (reading == 0 or reading > distance * (1 - TOLERANCE)):
                    counts[FAILS, x, y, z] += 1
