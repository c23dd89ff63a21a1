"""What the reconstruction keeps of every frame, a pose and a thumbnail, and what it fuses of one at full size."""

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
MIN_TOLERANCE = 0.002
NOISE_GROWTH = 0.01  # 1/m


@dataclass(frozen=True, eq=False)
class Thumbnail:
    intrinsics: Intrinsics
    rgb: Rgb
    depth: Depth

    @classmethod
    def of(cls, image: "Frame | Thumbnail", step: int) -> Self:
        """Shrink an image, so that each pixel stands for a block of about `step` pixels a side."""
        size = max(image.intrinsics.width // step, 1), max(image.intrinsics.height // step, 1)
        rgb = cv2.resize(image.rgb, size, interpolation=cv2.INTER_AREA)
        return cls(image.intrinsics.resized(*size), rgb, _block_means(image.depth, *size))

    def corrected(self, correction: DepthCorrection) -> Self:
        return replace(self, depth=correction.apply(self.depth, self.intrinsics))

    def within(self, mask: Mask) -> Self:
        return replace(self, depth=self.depth * mask)


@dataclass(frozen=True, eq=False)
class View:
    id: int
    camera: str
    intrinsics: Intrinsics  # of the full image
    kinematic_pose: Transform
    pose: Transform  # base_from_camera: the kinematic pose, until registration refines it
    depth_correction: DepthCorrection  # from the stored reading to the thumbnail's depth
    small: Thumbnail
    obstacles: Mask  # at thumbnail size: what is in view but not part of the scene

    @classmethod
    def of(cls, frame: Frame) -> Self:
        if not np.isfinite(frame.depth).all():
            raise BidcdError(f"Frame {frame.id} has NaN or infinite depth. Give 0 where there is no reading.")
        step = max(round(frame.intrinsics.width / THUMBNAIL_WIDTH), 1)
        small = Thumbnail.of(frame, step)
        no_obstacles = np.zeros(small.depth.shape, bool)
        pose = frame.pose
        return cls(frame.id, frame.camera, frame.intrinsics, pose, pose, frame.depth_correction, small, no_obstacles)

    def refined(self, pose: Transform, further: DepthCorrection = NO_CORRECTION) -> Self:
        """This view at a better pose, with a further correction of its depth."""
        if further == NO_CORRECTION:
            return replace(self, pose=pose)
        correction = self.depth_correction.then(further)
        return replace(self, pose=pose, depth_correction=correction, small=self.small.corrected(further))

    def corrected_depth(self, frame: Frame) -> Depth:
        """The depth of this view's frame at full size, corrected as the thumbnail's is."""
        return frame.corrected(self.depth_correction).depth

    def with_obstacles(self, mask: Mask) -> Self:
        return replace(self, obstacles=self.obstacles | mask)

    def points(self, step: int, farthest: float = np.inf, *, with_obstacles: bool = False) -> Points:
        """Every `step`th reading of the thumbnail, in the base frame."""
        every = np.s_[::step, ::step]
        depth = self.small.depth[every]
        kept = (depth > 0) & (depth < farthest)
        if not with_obstacles:
            kept &= ~self.obstacles[every]
        return transform_points(self.pose, self.small.intrinsics.rays[every][kept] * depth[kept, None])

    def enlarged(self, mask: Mask) -> Mask:
        """A thumbnail's mask at full size."""
        if not mask.any():
            return np.zeros(self.intrinsics.shape, bool)
        size = self.intrinsics.width, self.intrinsics.height
        return np.asarray(cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(bool))

    @property
    def small_frame(self) -> Frame:
        return Frame(self.id, self.small.rgb, self.small.depth, self.small.intrinsics, self.pose, self.camera)

    @property
    def small_projection(self) -> Array:
        return projection_matrix(self.small.intrinsics, self.pose)


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame as it is fused: at its refined pose, with corrected and filtered depth that has no obstacles."""

    intrinsics: Intrinsics
    pose: Transform
    rgb: Rgb
    depth: Depth
    obstacles: Mask

    @property
    def projection(self) -> Array:
        return projection_matrix(self.intrinsics, self.pose)


@kernel
def tolerance(depth: float) -> float:
    """How far from a surface a reading still agrees with it: 2 mm up to 0.45 m, then growing like stereo noise."""
    return max(MIN_TOLERANCE, NOISE_GROWTH * depth * depth)


def agrees(reading: Depth, surface: Depth, tolerances: float = 1.0) -> Mask:
    """Where a reading lies within so many times the `tolerance` of a surface."""
    reach = tolerances * np.maximum(MIN_TOLERANCE, NOISE_GROWTH * reading * reading)
    return np.asarray((reading > 0) & (np.abs(reading - surface) <= reach))


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` of the items, drawn at random: even steps could land on one camera or one side only."""
    drawn = np.random.default_rng(0).permutation(len(items))[:count]
    return [items[index] for index in sorted(drawn)]


@kernel
def _block_means(depth: Depth, width: int, height: int) -> Depth:
    """The mean of each block's readings; none for a block with few of them, or one that spans an edge."""
    means = np.zeros((height, width), np.float32)
    count, total, squares = np.empty((3, depth.shape[1]), np.float32)
    columns = np.arange(width + 1) * depth.shape[1] // width
    for row in range(height):
        top, bottom = row * depth.shape[0] // height, (row + 1) * depth.shape[0] // height
        count[:], total[:], squares[:] = 0, 0, 0
        for y in range(top, bottom):
            for x in range(depth.shape[1]):
                count[x] += depth[y, x] > 0
                total[x] += depth[y, x]
                squares[x] += depth[y, x] * depth[y, x]
        for column in range(width):
            readings = block_total = block_squares = 0.0
            for x in range(columns[column], columns[column + 1]):
                readings += count[x]
                block_total += total[x]
                block_squares += squares[x]
            if readings > MIN_BLOCK_SHARE * (bottom - top) * (columns[column + 1] - columns[column]):
                mean = block_total / readings
                if block_squares / readings - mean**2 < (MAX_BLOCK_SPREAD * mean / width) ** 2:
                    means[row, column] = mean
    return means
