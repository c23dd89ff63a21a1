"""Reading the frames and layers of a scene, as they are stored."""

import copy
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.sampling import sample_evenly
from bidcd.scenes import images
from bidcd.scenes.camera_records import CameraRecord, read_records
from bidcd.scenes.layout import TRUE_CAMERAS_FILE, VISIBLE_MASKS, Layer, TruthSource, image_name, instance_mask_name


class StoredFrames:
    """The camera records and the images of a scene. Images are read on demand. `SceneFolder` adds scene.json."""

    def __init__(self, path: Path, records: dict[int, CameraRecord]) -> None:
        self.path = path
        self.records = records
        self._files: dict[Layer, dict[int, Path]] = {}
        # By frame, the path and the shape of the image that was read first. Its other images must match that.
        self._first_images: dict[int, tuple[Path, tuple[int, ...]]] = {}

    def __len__(self) -> int:
        return len(self.records)

    @property
    def ids(self) -> list[int]:
        return list(self.records)

    @property
    def cameras(self) -> dict[int, str]:
        """Each frame's camera, by id."""
        return {frame_id: record.camera for frame_id, record in self.records.items()}

    def spread_ids(self, count: int) -> list[int]:
        """Choose up to `count` frames from first to last, shared among the cameras."""
        return sample_evenly(self.cameras, count)

    def renumbered(self, old_ids: Mapping[int, int]) -> Self:
        """Return a view of some of the frames under other ids. `old_ids` has each one's present id, by its new one."""

        def by_new_id(by_old_id: Mapping[int, Any]) -> dict[int, Any]:
            return {new_id: by_old_id[old_id] for new_id, old_id in old_ids.items() if old_id in by_old_id}

        view = copy.copy(self)
        view.records = by_new_id(self.records)
        view.true_poses = by_new_id(self.true_poses)
        view._files = {layer: by_new_id(self.files(layer)) for layer in Layer}
        view._first_images = {}
        return view

    # Images

    def stored_frame(self, frame_id: int, depth_layer: Layer = Layer.DEPTH) -> Frame:
        """Read a frame whose depth is that layer, with no correction."""
        rgb = self.read(Layer.RGB, frame_id)
        depth = self.read(depth_layer, frame_id)
        record = self.records[frame_id]
        height, width = rgb.shape[:2]
        intrinsics = Intrinsics.from_matrix(record.matrix, width, height)
        return Frame(frame_id, rgb, depth, intrinsics, record.base_from_camera, record.camera, record.stamp_ns)

    def has(self, layer: Layer, frame_id: int | None = None) -> bool:
        """Say whether the layer has that frame's image, or any image if no frame is given."""
        files = self.files(layer)
        return bool(files) if frame_id is None else frame_id in files

    def require(self, layer: Layer, frame_id: int) -> None:
        if not self.has(layer, frame_id):
            raise BidcdError(f"{self.path / image_name(layer, frame_id)} is missing.")

    def read(self, layer: Layer, frame_id: int) -> Array:
        """Read an image as it is stored: depth layers as float32 metres, masks as bool, colour as RGB."""
        self.require(layer, frame_id)
        path = self.files(layer)[frame_id]
        image = self._decode(layer, path, frame_id)
        height, width = image.shape[:2]
        first_path, (first_height, first_width) = self._first_images.setdefault(frame_id, (path, (height, width)))
        if (height, width) != (first_height, first_width):
            raise BidcdError(
                f"{path} is {width}×{height}, but {first_path} is {first_width}×{first_height}. "
                "All of a frame's images must be aligned to colour."
            )
        return image

    def files(self, layer: Layer) -> dict[int, Path]:
        """Find a layer's images, by frame id."""
        if layer not in self._files:
            self._files[layer] = images.numbered_images(self.path / layer)
        return self._files[layer]

    def _decode(self, layer: Layer, path: Path, frame_id: int) -> Array:
        return images.read(layer, path, self.records[frame_id].mm_per_unit)

    # The truth

    @property
    def truth(self) -> Self | None:
        """This scene if it has exact depth, and otherwise None."""
        return self if self.has(Layer.DEPTH_TRUE) else None

    @cached_property
    def true_poses(self) -> dict[int, Transform | None]:
        """The exact `base_from_camera` of each frame. It is empty unless the truth is known."""
        path = self.path / TRUE_CAMERAS_FILE
        records = read_records(path) if path.is_file() else {}
        return {frame_id: record.base_from_camera for frame_id, record in records.items()}

    def truth_layer(self, *, prefer_exact: bool) -> Layer:
        """Choose between depth_true and depth_gt. A fused simulation has both."""
        layers = (Layer.DEPTH_TRUE, Layer.DEPTH_GT) if prefer_exact else (Layer.DEPTH_GT, Layer.DEPTH_TRUE)
        for layer in layers:
            if self.has(layer):
                return layer
        raise BidcdError(f"{self.path} has neither depth_gt nor depth_true. Run bidcd gt on it first.")

    def parts_mask(self, frame_id: int) -> Array | None:
        """Read which pixels show parts: the known mask_objects, or else the mask_parts that `bidcd gt` found."""
        for layer in (Layer.MASK_OBJECTS, Layer.MASK_PARTS):
            if self.has(layer, frame_id):
                return self.read(layer, frame_id)
        return None

    def truth_source(self, frame_id: int) -> Array:
        """Work out each ground-truth pixel's `TruthSource`, as uint8. Without gt_support, all count as measured."""
        has_truth = self.read(Layer.DEPTH_GT, frame_id) > 0
        source = np.full(has_truth.shape, TruthSource.MEASURED, np.uint8)
        if self.has(Layer.GT_SUPPORT, frame_id):
            source[self.read(Layer.GT_SUPPORT, frame_id) == 0] = TruthSource.INFERRED
        if self.has(Layer.MASK_CAD, frame_id):
            source[self.read(Layer.MASK_CAD, frame_id)] = TruthSource.CAD
        source[~has_truth] = TruthSource.NONE
        return source

    def visible_mask(self, frame_id: int, instance: int) -> Array:
        """Read which pixels of a frame show one placed part. `instance` is its index in `SceneFolder.placed_parts`."""
        path = self.path / instance_mask_name(VISIBLE_MASKS, frame_id, instance)
        if not path.is_file():
            raise BidcdError(f"{path} is missing.")
        return images.read(Layer.MASK_CAD, path)
