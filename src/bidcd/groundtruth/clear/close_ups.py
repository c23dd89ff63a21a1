"""Square crops around a part, at the size that the segmenter takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask, Points
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.clear.consistency import doubtful_pixels
from bidcd.groundtruth.clear.viewpoints import MIN_FRAMES, spread_frames
from bidcd.learning.segment_anything import IMAGE_SIDE, ImageEmbedding, SegmentAnything
from bidcd.progress import Progress

CROP_SCALE = 1.25  # a crop's side, as a multiple of the longer side of the part's box
MIN_SIDE_PX = 96
MIN_SHARE_IN_VIEW = 0.6  # of the points, for a frame to be used


@dataclass(frozen=True, eq=False)
class CloseUp:
    """A crop, as the frame of a camera with a longer lens. Its depth holds only readings that other views confirm."""

    frame: Frame
    in_view: Mask  # false where the crop reaches past the image
    embedding: ImageEmbedding


@dataclass(frozen=True, eq=False)
class CloseUpSource:
    """Crops and encodes a recording's frames, which it reads one at a time."""

    thumbnails: Sequence[Frame]
    read_frame: Callable[[int], Frame]
    segmenter: SegmentAnything
    progress: Progress

    def around(self, points: Points, count: int) -> list[CloseUp]:
        """Make up to `count` close-ups of points in the base frame, from all sides.

        There are none if too few frames show the points.
        """
        showing = [thumbnail for thumbnail in self._confirmed_thumbnails if _has_in_view(thumbnail, points)]
        if len(showing) < MIN_FRAMES:
            return []
        chosen = spread_frames(showing, points.mean(axis=0), count)
        counted = self.progress(chosen, "Segmenting clear parts", len(chosen))
        return [self._close_up(thumbnail, points) for thumbnail in counted]

    @cached_property
    def _confirmed_thumbnails(self) -> list[Frame]:
        """The thumbnails without their doubtful readings."""
        masks = doubtful_pixels(self.thumbnails)
        return [frame.with_depth(frame.depth * ~mask) for frame, mask in zip(self.thumbnails, masks, strict=True)]

    def _close_up(self, thumbnail: Frame, points: Points) -> CloseUp:
        frame = self.read_frame(thumbnail.id)
        camera = frame.intrinsics
        zoomed = _zoomed_onto(pixels_of(points, frame), camera)
        rgb = _resampled(frame.rgb, camera, zoomed, cv2.INTER_CUBIC)
        in_view = _resampled(np.ones(camera.shape, np.uint8), camera, zoomed, cv2.INTER_NEAREST) > 0
        depth = _resampled(thumbnail.depth, thumbnail.intrinsics, zoomed, cv2.INTER_NEAREST)
        return CloseUp(Frame(frame.id, rgb, depth, zoomed, frame.pose), in_view, self.segmenter.embed(rgb))


def pixels_of(points: Points, frame: Frame) -> Array:
    """Project (N, 3) points of the base frame into a frame's image, as (N, 2) columns and rows."""
    return frame.intrinsics.project(transform_points(invert(frame.pose), points))


def _zoomed_onto(pixels: Array, camera: Intrinsics) -> Intrinsics:
    """Give the intrinsics of a square crop that is centred on some pixels and enlarged for the segmenter."""
    lower, upper = pixels.min(axis=0), pixels.max(axis=0)
    side = max(CROP_SCALE * float(np.max(upper - lower)), MIN_SIDE_PX)
    zoom = IMAGE_SIDE / side
    centre = (lower + upper) / 2
    cx, cy = (IMAGE_SIDE - 1) / 2 + zoom * ((camera.cx, camera.cy) - centre)
    return Intrinsics(IMAGE_SIDE, IMAGE_SIDE, zoom * camera.fx, zoom * camera.fy, cx, cy)


def _has_in_view(frame: Frame, points: Points) -> bool:
    in_camera = transform_points(invert(frame.pose), points)
    if in_camera[:, 2].min() <= 0:
        return False
    pixels = frame.intrinsics.project(in_camera)
    size = frame.intrinsics.width, frame.intrinsics.height
    is_in_image = np.all((pixels >= 0) & (pixels < size), axis=1)
    return bool(is_in_image.mean() >= MIN_SHARE_IN_VIEW)


def _resampled(image: Array, source: Intrinsics, target: Intrinsics, interpolation: int) -> Array:
    target_from_source = target.matrix @ np.linalg.inv(source.matrix)
    size = target.width, target.height
    return np.asarray(cv2.warpAffine(image, target_from_source[:2], size, flags=interpolation))
