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
from bidcd.groundtruth.clear.soundness import doubtful_pixels
from bidcd.groundtruth.clear.viewpoints import MIN_FRAMES, spread_frames
from bidcd.learning.segment_anything import IMAGE_SIDE, ImageEmbedding, SegmentAnything
from bidcd.progress import Progress

CONTEXT = 1.25  # a crop's side, in lengths of what it is around
MIN_SIDE_PX = 96
MIN_SHARE_IN_VIEW = 0.6


@dataclass(frozen=True, eq=False)
class CloseUp:
    """A crop, as the frame of a camera with a longer lens. Its depth holds only the sound readings."""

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
        """Up to `count` close-ups of some points of the base frame from all sides; none if too few frames show them."""
        showing = [frame for frame in self._sound_thumbnails if _has_in_view(frame, points)]
        if len(showing) < MIN_FRAMES:
            return []
        chosen = spread_frames(showing, points.mean(axis=0), count)
        counted = self.progress(chosen, "Segmenting clear parts", len(chosen))
        return [self._close_up(frame, points) for frame in counted]

    @cached_property
    def _sound_thumbnails(self) -> list[Frame]:
        masks = doubtful_pixels(self.thumbnails)
        return [frame.with_depth(frame.depth * ~mask) for frame, mask in zip(self.thumbnails, masks, strict=True)]

    def _close_up(self, sound: Frame, points: Points) -> CloseUp:
        frame = self.read_frame(sound.id)
        camera = frame.intrinsics
        pixels = pixels_of(points, frame)
        lower, upper = pixels.min(axis=0), pixels.max(axis=0)
        zoom = IMAGE_SIDE / max(CONTEXT * float(np.max(upper - lower)), MIN_SIDE_PX)
        cx, cy = (IMAGE_SIDE - 1) / 2 + zoom * ((camera.cx, camera.cy) - (lower + upper) / 2)
        lens = Intrinsics(IMAGE_SIDE, IMAGE_SIDE, zoom * camera.fx, zoom * camera.fy, cx, cy)

        rgb = _resampled(frame.rgb, camera, lens, cv2.INTER_CUBIC)
        in_view = _resampled(np.ones(camera.shape, np.uint8), camera, lens, cv2.INTER_NEAREST) > 0
        depth = _resampled(sound.depth, sound.intrinsics, lens, cv2.INTER_NEAREST)
        return CloseUp(Frame(frame.id, rgb, depth, lens, frame.pose), in_view, self.segmenter.embed(rgb))


def pixels_of(points: Points, frame: Frame) -> Array:
    """Where points of the base frame appear in a frame."""
    return frame.intrinsics.project(transform_points(invert(frame.pose), points))


def _has_in_view(frame: Frame, points: Points) -> bool:
    if transform_points(invert(frame.pose), points)[:, 2].min() <= 0:
        return False
    pixels = pixels_of(points, frame)
    size = frame.intrinsics.width, frame.intrinsics.height
    return bool(np.all((pixels >= 0) & (pixels < size), axis=1).mean() >= MIN_SHARE_IN_VIEW)


def _resampled(image: Array, source: Intrinsics, target: Intrinsics, interpolation: int) -> Array:
    target_from_source = target.matrix @ np.linalg.inv(source.matrix)
    size = target.width, target.height
    return np.asarray(cv2.warpAffine(image, target_from_source[:2], size, flags=interpolation))
