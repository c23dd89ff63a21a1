"""Frames as the pipeline holds them: a thumbnail in memory, and the full images on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.projection import projection_matrix
from bidcd.geometry.transforms import transform_points

THUMBNAIL_WIDTH = 320
SAMPLE_STEP = 5  # between the pixels that quality is measured on


@dataclass
class Thumbnail:
    intrinsics: Intrinsics
    rgb: Rgb
    depth: Depth

    @classmethod
    def of(cls, intrinsics: Intrinsics, rgb: Rgb, depth: Depth, step: int) -> Self:
        size = max(intrinsics.width // step, 1), max(intrinsics.height // step, 1)
        return cls(intrinsics.resized(*size), shrink(rgb, size), shrink_depth(depth, size))

    def halved(self) -> Self:
        return self.of(self.intrinsics, self.rgb, self.depth, 2)

    @property
    def size(self) -> tuple[int, int]:
        return self.intrinsics.width, self.intrinsics.height


def shrink(image: Array, size: tuple[int, int]) -> Array:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def shrink_depth(depth: Depth, size: tuple[int, int]) -> Depth:
    """The mean of each block's readings; none for a block with few of them, or one that spans an edge."""
    share = shrink((depth > 0).astype(np.float32), size)
    mean, mean_square = (shrink(values, size) / np.maximum(share, 1e-6) for values in (depth, depth * depth))
    steepest = 2.5 / size[0] * mean
    return np.where((share > 0.24) & (mean_square - mean**2 < steepest**2), mean, 0).astype(np.float32)


class View:
    """One frame on its way through the pipeline. `depth` and `pose` improve from stage to stage."""

    def __init__(self, frame: Frame, spool: Path) -> None:
        self.id, self.camera, self.intrinsics = frame.id, frame.camera, frame.intrinsics
        self.kinematic_pose: Transform = frame.pose
        self.pose: Transform = frame.pose
        self._spool = spool
        depth = frame.depth
        step = max(round(frame.intrinsics.width / THUMBNAIL_WIDTH), 1)
        self.small = Thumbnail.of(frame.intrinsics, frame.rgb, depth, step)
        self.obstacles: Mask = np.zeros(self.small.depth.shape, bool)  # at thumbnail size
        self.raw_sample: Depth = depth[::SAMPLE_STEP, ::SAMPLE_STEP].copy()
        self._file("rgb").write_bytes(frame.rgb.tobytes())
        self._store_depth(depth)

    def rgb(self) -> Rgb:
        return np.fromfile(self._file("rgb"), np.uint8).reshape(*self.intrinsics.shape, 3)

    def depth(self) -> Depth:
        return np.fromfile(self._file("depth"), np.float32).reshape(self.intrinsics.shape)

    def scene_depth(self) -> Depth:
        """Without the obstacles."""
        return np.asarray(self.depth() * ~self.enlarged(self.obstacles))

    def drop_readings(self, mask: Mask) -> None:
        """The thumbnail keeps them, as a record of what the sensor said."""
        self._store_depth(self.depth() * ~mask)

    def set_depth(self, depth: Depth) -> None:
        self._store_depth(depth)
        self.small.depth = shrink_depth(depth, self.small.size)

    def points(self, step: int, farthest: float = np.inf, *, with_obstacles: bool = False) -> Points:
        """Every `step`th reading of the thumbnail, in the base frame."""
        depth = (self.small.depth if with_obstacles else self.small.depth * ~self.obstacles)[::step, ::step]
        kept = (depth > 0) & (depth < farthest)
        return transform_points(self.pose, self.small.intrinsics.rays[::step, ::step][kept] * depth[kept, None])

    def enlarged(self, mask: Mask) -> Mask:
        """A thumbnail's mask at full size."""
        size = self.intrinsics.width, self.intrinsics.height
        return np.asarray(cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST).view(bool))

    @property
    def projection(self) -> Array:
        return projection_matrix(self.intrinsics, self.pose)

    @property
    def small_projection(self) -> Array:
        return projection_matrix(self.small.intrinsics, self.pose)

    def _store_depth(self, depth: Depth) -> None:
        """Not with np.save, which would not say that the disk is full."""
        self._file("depth").write_bytes(np.ascontiguousarray(depth, np.float32).data)

    def _file(self, name: str) -> Path:
        return self._spool / f"{self.id}-{name}"


def spread(views: Sequence[View], count: int) -> list[View]:
    """Up to `count` of the views, drawn at random: even steps could land on one camera or one side only."""
    return [views[index] for index in sorted(np.random.default_rng(0).permutation(len(views))[:count])]
