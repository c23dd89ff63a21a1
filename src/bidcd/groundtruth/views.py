"""The two forms that a frame takes: a small `View` that is kept throughout, and an `Observation` that is fused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import cv2
import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Depth, Mask, Points, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import projection_matrix
from bidcd.geometry.transforms import transform_points
from bidcd.parallel import kernel

Item = TypeVar("Item")

THUMBNAIL_WIDTH = 320
MIN_BLOCK_SHARE = 0.24  # of a block's pixels that must have a reading
MAX_BLOCK_SPREAD = 2.5  # standard deviation of a block's readings, in depths per thumbnail width
MIN_TOLERANCE = 0.002  # metres
NOISE_GROWTH = 0.01  # 1/m: times depth squared, this is how far stereo readings scatter


@dataclass(frozen=True, eq=False)
class Thumbnail:
    intrinsics: Intrinsics
    rgb: Rgb
    depth: Depth

    @classmethod
    def of(cls, image: "Frame | Thumbnail", step: int) -> Self:
        """Shrink an image, so that each pixel stands for a block of about `step` pixels a side."""
        width = max(image.intrinsics.width // step, 1)
        height = max(image.intrinsics.height // step, 1)
        rgb = cv2.resize(image.rgb, (width, height), interpolation=cv2.INTER_AREA)
        return cls(image.intrinsics.resized(width, height), rgb, _block_means(image.depth, width, height))

    def corrected(self, correction: DepthCorrection) -> Self:
        return replace(self, depth=correction.apply(self.depth, self.intrinsics))

    def masked(self, mask: Mask) -> Self:
        """Keep only the depth inside a mask."""
        return replace(self, depth=self.depth * mask)


@dataclass(frozen=True, eq=False)
class View:
    """What is kept of every frame: its pose, a thumbnail, and what has been learnt about them so far."""

    id: int
    camera: str
    intrinsics: Intrinsics  # of the full image
    kinematic_pose: Transform  # base_from_camera, as the robot reported it
    pose: Transform  # base_from_camera: the kinematic pose, until registration refines it
    depth_correction: DepthCorrection  # from the stored reading to the thumbnail's depth
    thumbnail: Thumbnail
    obstacles: Mask  # at thumbnail size: what is in view but not part of the scene

    @classmethod
    def of(cls, frame: Frame) -> Self:
        if not np.isfinite(frame.depth).all():
            raise BidcdError(f"Frame {frame.id} has NaN or infinite depth. Give 0 where there is no reading.")
        step = max(round(frame.intrinsics.width / THUMBNAIL_WIDTH), 1)
        thumbnail = Thumbnail.of(frame, step)
        return cls(
            id=frame.id,
            camera=frame.camera,
            intrinsics=frame.intrinsics,
            kinematic_pose=frame.pose,
            pose=frame.pose,
            depth_correction=frame.depth_correction,
            thumbnail=thumbnail,
            obstacles=np.zeros(thumbnail.depth.shape, bool),
        )

    def refined(self, pose: Transform, further_correction: DepthCorrection = NO_CORRECTION) -> Self:
        """Return this view at a better pose, with a further correction of its depth."""
        if further_correction == NO_CORRECTION:
            return replace(self, pose=pose)
        correction = self.depth_correction.then(further_correction)
        thumbnail = self.thumbnail.corrected(further_correction)
        return replace(self, pose=pose, depth_correction=correction, thumbnail=thumbnail)

    def corrected_depth(self, frame: Frame) -> Depth:
        """Correct the full-size depth of this view's frame as the thumbnail's is corrected."""
        return frame.corrected(self.depth_correction).depth

    def with_obstacles(self, mask: Mask) -> Self:
        return replace(self, obstacles=self.obstacles | mask)

    def points(self, step: int, max_depth: float = np.inf, *, with_obstacles: bool = False) -> Points:
        """Turn every `step`th row and column of the thumbnail's readings into (N, 3) points in the base frame."""
        grid = np.s_[::step, ::step]
        depth = self.thumbnail.depth[grid]
        rays = self.thumbnail.intrinsics.rays[grid]
        is_kept = (depth > 0) & (depth < max_depth)
        if not with_obstacles:
            is_kept &= ~self.obstacles[grid]
        return transform_points(self.pose, rays[is_kept] * depth[is_kept, None])

    def enlarged(self, mask: Mask) -> Mask:
        """Scale a mask from the thumbnail's size up to the frame's."""
        if not mask.any():
            return np.zeros(self.intrinsics.shape, bool)
        size = self.intrinsics.width, self.intrinsics.height
        return np.asarray(cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(bool))

    @property
    def thumbnail_frame(self) -> Frame:
        thumbnail = self.thumbnail
        return Frame(self.id, thumbnail.rgb, thumbnail.depth, thumbnail.intrinsics, self.pose, self.camera)

    @property
    def thumbnail_projection(self) -> Array:
        """The (3, 4) matrix from the base frame to the thumbnail's pixels."""
        return projection_matrix(self.thumbnail.intrinsics, self.pose)


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame as it is fused: at its refined pose, with corrected and filtered depth that has no obstacles."""

    intrinsics: Intrinsics
    pose: Transform  # base_from_camera
    rgb: Rgb
    depth: Depth
    obstacles: Mask

    @property
    def projection(self) -> Array:
        """The (3, 4) matrix from the base frame to pixels."""
        return projection_matrix(self.intrinsics, self.pose)


@kernel
def tolerance(depth: float) -> float:
    """Give the metres by which a reading may miss a surface: 2 mm up to 0.45 m, then growing like stereo noise."""
    return max(MIN_TOLERANCE, NOISE_GROWTH * depth * depth)


def agrees(reading: Depth, surface: Depth, tolerances: float = 1.0) -> Mask:
    """Mark the readings that lie within so many times the `tolerance` of a surface's depth."""
    max_difference = tolerances * np.maximum(MIN_TOLERANCE, NOISE_GROWTH * reading * reading)
    return np.asarray((reading > 0) & (np.abs(reading - surface) <= max_difference))


def random_subset(items: Sequence[Item], count: int) -> list[Item]:
    """Draw up to `count` items with a fixed seed, and keep their order. Even steps could all land on one camera."""
    drawn = np.random.default_rng(0).permutation(len(items))[:count]
    return [items[index] for index in sorted(drawn)]


@kernel
def _block_means(depth: Depth, width: int, height: int) -> Depth:
    """Shrink depth to the mean of each block's readings. A block with few, or one that spans an edge, gets a hole."""
    full_height, full_width = depth.shape
    means = np.zeros((height, width), np.float32)
    column_counts, column_sums, column_squares = np.empty((3, full_width), np.float32)
    block_starts = np.arange(width + 1) * full_width // width
    for row in range(height):
        top, bottom = row * full_height // height, (row + 1) * full_height // height
        column_counts[:], column_sums[:], column_squares[:] = 0, 0, 0
        for y in range(top, bottom):
            for x in range(full_width):
                column_counts[x] += depth[y, x] > 0
                column_sums[x] += depth[y, x]
                column_squares[x] += depth[y, x] * depth[y, x]

        for column in range(width):
            left, right = block_starts[column], block_starts[column + 1]
            count = total = squares = 0.0
            for x in range(left, right):
                count += column_counts[x]
                total += column_sums[x]
                squares += column_squares[x]
            if count > MIN_BLOCK_SHARE * (bottom - top) * (right - left):
                mean = total / count
                variance = squares / count - mean**2
                if variance < (MAX_BLOCK_SPREAD * mean / width) ** 2:
                    means[row, column] = mean
    return means
