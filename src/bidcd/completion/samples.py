"""Frames with their truth, on the grid that a network works on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from bidcd.completion.inputs import Feed
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb
from bidcd.learning.grid import network_shape, padded, subsample
from bidcd.learning.image_encoder import FEATURE_STRIDE, ImageEncoder
from bidcd.parallel import parallel_map
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

MEMORY_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
CACHE_BYTES = MEMORY_BYTES // 3 // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
AROUND_PARTS = 0.8  # of the windows
SEARCH_STEP = 4
IMAGES = "rgb", "depth", "truth", "is_part", "is_inferred"


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: Rgb
    depth: Depth
    truth: Depth
    is_part: Mask
    is_inferred: Mask  # ground truth that no view measured
    focal: float
    is_exact: bool  # the truth was rendered, not fused
    features: Array | None = None  # the encoder's, (C, h, w), if they are cached

    def window(self, top: int, left: int, rows: int, columns: int) -> Self:
        """A copy. Where it reaches past the image, there is neither depth nor truth."""

        def cut(image: Array) -> Array:
            part = image[top : top + rows, left : left + columns]
            if part.dtype == bool:
                return padded(part.view(np.uint8), rows, columns).view(bool)
            return padded(part, rows, columns, repeat_edge=image is self.rgb)

        return replace(self._changed(cut), features=self._features_in(top, left, rows, columns))

    def _features_in(self, *window: int) -> Array | None:
        if self.features is None:
            return None
        top, left, rows, columns = (side // FEATURE_STRIDE for side in window)
        part = self.features[:, top : top + rows, left : left + columns]
        return np.pad(part, ((0, 0), (0, rows - part.shape[1]), (0, columns - part.shape[2])))

    def flipped(self, axis: int) -> Self:
        features = None if self.features is None else np.flip(self.features, axis + 1)
        return replace(self._changed(lambda image: np.flip(image, axis).copy()), features=features)

    def _changed(self, change: Callable[[Array], Array]) -> Self:
        changed: dict[str, Any] = {name: change(getattr(self, name)) for name in IMAGES}
        return replace(self, **changed)

    def random_window(self, rows: int, columns: int, rng: Generator) -> Self:
        """Cut out a window, mostly around a part: in a whole image, much is bare table or has no truth."""
        size = np.array([rows, columns])
        has_truth = self.truth[::SEARCH_STEP, ::SEARCH_STEP] > 0
        on_parts = has_truth & self.is_part[::SEARCH_STEP, ::SEARCH_STEP]
        centres = SEARCH_STEP * np.argwhere(on_parts if on_parts.any() and rng.random() < AROUND_PARTS else has_truth)
        centre = centres[rng.integers(len(centres))] if len(centres) else np.zeros(2)
        room = np.maximum(np.subtract(self.depth.shape, size), 0)
        corner = np.clip(centre - size * rng.uniform(0.25, 0.75, 2), 0, room)
        alignment = 1 if self.features is None else FEATURE_STRIDE
        top, left = alignment * np.rint(corner / alignment).astype(int)
        return self.window(top, left, rows, columns)


class Samples:
    """The usable frames of some scenes. As many as fit the cache are decoded only once."""

    def __init__(self, scenes: Sequence[SceneFolder], feed: Feed, encoder: ImageEncoder | None = None) -> None:
        """With an `encoder`, each frame's features are made once too, which saves a CPU most of its time."""
        self._encoder = encoder
        self._frames = [(scene, frame_id) for scene in scenes for frame_id in scene.usable_ids]
        self._feed, self._cached_bytes = feed, 0
        self._cache: dict[int, Sample] = {}

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> Sample:
        if index in self._cache:
            return self._cache[index]
        sample = self._read(*self._frames[index])
        if self._cached_bytes < CACHE_BYTES:
            self._cache[index] = sample
            self._cached_bytes += sum(getattr(sample, name).nbytes for name in IMAGES)
            self._cached_bytes += 0 if sample.features is None else sample.features.nbytes
        return sample

    def fill_cache(self) -> None:
        """Decode frames now, so that processes which are forked later share them."""
        for _ in parallel_map(self.__getitem__, range(len(self))):
            if self._cached_bytes >= CACHE_BYTES:
                break

    def _read(self, scene: SceneFolder, frame_id: int) -> Sample:
        frame, layer = scene.frame(frame_id), scene.truth_layer(prefer_exact=False)
        step = self._feed.step_for(frame.intrinsics)
        depth = subsample(frame.depth, step)
        is_part, is_inferred = np.zeros((2, *depth.shape), bool)
        if (parts := scene.parts_mask(frame_id)) is not None:
            is_part = subsample(parts.view(np.uint8), step) > 0
        if layer is Layer.DEPTH_GT and scene.has(Layer.GT_SUPPORT, frame_id):
            is_inferred = subsample(scene.read(Layer.GT_SUPPORT, frame_id), step) == 0
        truth = subsample(scene.read(layer, frame_id), step)
        rgb, focal = self._feed.colour_on_grid(frame.rgb, step), frame.intrinsics.fx / step
        features = None
        if self._encoder:
            whole_patches = padded(rgb, *network_shape(rgb), repeat_edge=True)
            features = self._encoder(np.ascontiguousarray(whole_patches.transpose(2, 0, 1))).astype(np.half)
        return Sample(rgb, depth, truth, is_part, is_inferred, focal, layer is Layer.DEPTH_TRUE, features)
