"""Frames with their truth, on the grid that a network works on."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.completion.inputs import Feed
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.geometry.frame import Frame
from bidcd.learning.grid import network_shape, padded, subsample
from bidcd.learning.image_encoder import FEATURE_STRIDE, ImageEncoder
from bidcd.parallel import parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer, TruthSource

MEMORY_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
LOCAL_PROCESSES = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # that torchrun started on this computer
CACHE_BYTES = MEMORY_BYTES // 3 // LOCAL_PROCESSES
PART_WINDOW_SHARE = 0.8  # the other windows lie around any pixel that has truth
ANCHOR_STRIDE_PX = 4
MAX_VARIANTS = 12  # of one frame, rolled and zoomed
MAX_ZOOM = 1.25
MAX_ROLL_DEG = 15
IMAGES = "rgb", "depth", "truth", "is_part", "is_inferred"


@dataclass(frozen=True, eq=False)
class Sample:
    """A frame's colour, raw depth and truth on the same pixels. Depth is in metres, with 0 for none."""

    rgb: Rgb
    depth: Depth
    truth: Depth
    is_part: Mask
    is_inferred: Mask  # ground truth that neither a view nor a CAD model gave
    focal: float  # in pixels
    is_exact: bool  # the truth was rendered, not fused
    features: Array | None = None  # the encoder's, (C, h, w), if they are cached

    def window(self, top: int, left: int, rows: int, columns: int) -> Self:
        """Copy a window. Where it reaches past the image, there is neither depth nor truth."""

        def cut(image: Array) -> Array:
            inside = image[top : top + rows, left : left + columns]
            return padded(inside, rows, columns, repeat_edge=image is self.rgb)

        return replace(self._changed(cut), features=self._features_in(top, left, rows, columns))

    def _features_in(self, *window: int) -> Array | None:
        if self.features is None:
            return None
        top, left, rows, columns = (side // FEATURE_STRIDE for side in window)
        inside = self.features[:, top : top + rows, left : left + columns]
        missing_rows, missing_columns = rows - inside.shape[1], columns - inside.shape[2]
        return np.pad(inside, ((0, 0), (0, missing_rows), (0, missing_columns)))

    def flipped(self, axis: int) -> Self:
        features = None if self.features is None else np.flip(self.features, axis + 1)
        return replace(self._changed(lambda image: np.flip(image, axis).copy()), features=features)

    def on_grid(self, feed: Feed, step: float) -> Self:
        def resample(image: Array) -> Array:
            return feed.colour_on_grid(image, step) if image is self.rgb else subsample(image, step)

        return replace(self._changed(resample), focal=self.focal / step)

    def rolled_and_zoomed(self, rng: Generator) -> Self:
        """Show the scene as a camera would that is turned about its axis and has another lens. Depth stays true."""
        rows, columns = self.depth.shape
        zoom = MAX_ZOOM ** rng.uniform(-1, 1)
        roll_deg = rng.uniform(-MAX_ROLL_DEG, MAX_ROLL_DEG)
        matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), roll_deg, zoom)

        def warp(image: Array) -> Array:
            border = cv2.BORDER_REPLICATE if image is self.rgb else cv2.BORDER_CONSTANT
            return np.asarray(
                cv2.warpAffine(image, matrix, (columns, rows), flags=cv2.INTER_NEAREST, borderMode=border)
            )

        return replace(self._changed(warp), focal=self.focal * zoom)

    def _changed(self, change: Callable[[Array], Array]) -> Self:
        """Apply a change to every image. It gets masks as bytes, which is how OpenCV takes them."""
        changed: dict[str, Any] = {}
        for name in IMAGES:
            image = getattr(self, name)
            changed[name] = change(image.view(np.uint8)).view(bool) if image.dtype == bool else change(image)
        return replace(self, **changed)

    def random_window(self, rows: int, columns: int, rng: Generator) -> Self:
        """Cut out a window, mostly around a part: in a whole image, much is bare table or has no truth."""
        size = np.array([rows, columns])
        anchor = self._random_anchor(rng)
        anchor_in_window = size * rng.uniform(0.25, 0.75, 2)
        last_corner = np.maximum(np.subtract(self.depth.shape, size), 0)
        corner = np.clip(anchor - anchor_in_window, 0, last_corner)
        alignment = 1 if self.features is None else FEATURE_STRIDE
        top, left = alignment * np.rint(corner / alignment).astype(int)
        return self.window(top, left, rows, columns)

    def _random_anchor(self, rng: Generator) -> Array:
        """Draw the row and column of a pixel that has truth."""
        candidates = self.truth[::ANCHOR_STRIDE_PX, ::ANCHOR_STRIDE_PX] > 0
        on_parts = candidates & self.is_part[::ANCHOR_STRIDE_PX, ::ANCHOR_STRIDE_PX]
        if on_parts.any() and rng.random() < PART_WINDOW_SHARE:
            candidates = on_parts
        pixels = ANCHOR_STRIDE_PX * np.argwhere(candidates)
        return np.asarray(pixels[rng.integers(len(pixels))]) if len(pixels) else np.zeros(2)

    @property
    def nbytes(self) -> int:
        arrays = [getattr(self, name) for name in (*IMAGES, "features")]
        return sum(array.nbytes for array in arrays if array is not None)


class Samples:
    """The usable frames of some scenes. As many as fit the cache are decoded only once."""

    def __init__(
        self, scenes: Sequence[SceneFolder], feed: Feed, encoder: ImageEncoder | None = None, at_least: int = 0
    ) -> None:
        """List the frames, without reading them.

        With an `encoder`, each frame's features are made once too, which saves a CPU most of its time.
        To make `at_least` that many samples of a few frames, each is also seen rolled and zoomed.
        """
        frames = [(scene, frame_id) for scene in scenes for frame_id in scene.usable_ids]
        variants = math.ceil(at_least / len(frames)) if 0 < len(frames) < at_least else 1
        self.frame_count = len(frames)
        self._frames = [(*frame, variant) for variant in range(min(variants, MAX_VARIANTS)) for frame in frames]
        self._feed, self._encoder = feed, encoder
        self._cache: dict[int, Sample] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        sample = self._read(*self._frames[index])
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = sample
            self._cached_bytes += sample.nbytes
        return sample

    def fill_cache(self) -> None:
        """Decode frames now, so that processes which are forked later share them."""
        for _ in parallel_map(self.__getitem__, range(len(self))):
            if self._cached_bytes >= CACHE_BYTES:
                break

    def _read(self, scene: SceneFolder, frame_id: int, variant: int) -> Sample:
        frame = scene.frame(frame_id)
        whole = _whole_sample(scene, frame)
        if variant:
            whole = whole.rolled_and_zoomed(np.random.default_rng([frame_id, variant]))
        sample = whole.on_grid(self._feed, self._feed.step_for(frame.intrinsics))
        if not self._encoder:
            return sample
        whole_patches = padded(sample.rgb, *network_shape(sample.rgb), repeat_edge=True)
        features = self._encoder(np.ascontiguousarray(whole_patches.transpose(2, 0, 1)))
        return replace(sample, features=features.astype(np.half))


def _whole_sample(scene: SceneFolder, frame: Frame) -> Sample:
    layer = scene.truth_layer(prefer_exact=False)
    is_part, is_inferred = np.zeros((2, *frame.depth.shape), bool)
    if (parts := scene.parts_mask(frame.id)) is not None:
        is_part = parts
    truth = scene.read(layer, frame.id)
    is_exact = layer is Layer.DEPTH_TRUE
    if not is_exact:
        is_inferred = scene.truth_source(frame.id) == TruthSource.INFERRED
    return Sample(frame.rgb, frame.depth, truth, is_part, is_inferred, frame.intrinsics.fx, is_exact)
