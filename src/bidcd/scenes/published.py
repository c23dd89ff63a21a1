"""The published BIDCD and BIDCD-SI scenes. The layout is known from a third party's loader only."""

import zipfile
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import Intrinsics
from bidcd.scenes import images
from bidcd.scenes.camera_records import CameraRecord
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import Layer
from bidcd.scenes.stored_frames import StoredFrames

BIDCD_FOLDERS = {  # BIDCD-SI uses our names
    Layer.DEPTH: "raw_depth",
    Layer.DEPTH_CLEAN: "cleaned_depth",
    Layer.DEPTH_GT: "gt_depth",
    Layer.MASK_WORKSPACE: "masks_workspace",
}
NOMINAL_D415 = Intrinsics(1280, 720, 920.0, 920.0, 639.5, 359.5)
MAX_METRES = 20  # larger numbers are millimetres


class PublishedScene(SceneFolder):
    """Files pair up in sorted order. It has no poses, and a D415's nominal intrinsics."""

    def __init__(self, path: Path) -> None:
        StoredFrames.__init__(self, path, {})
        self.info = SceneInfo()
        self._files = {Layer.RGB: dict(enumerate(sorted((path / Layer.RGB).glob("[!.]*.png"))))}
        for layer, name in BIDCD_FOLDERS.items():
            files = sorted((path / name).glob("[!.]*.npz")) or sorted((path / layer).glob("[!.]*.npz"))
            if files and len(files) != len(self._files[Layer.RGB]):
                raise BidcdError(
                    f"{files[0].parent} has {len(files)} files and rgb has {len(self._files[Layer.RGB])}, "
                    "so they cannot be paired."
                )
            self._files[layer] = dict(enumerate(files))
        rows, columns, _ = self.read(Layer.RGB, 0).shape
        record = CameraRecord(NOMINAL_D415.resized(columns, rows).matrix, 1, None, None, "d415", None)
        self.records = dict.fromkeys(self._files[Layer.RGB], record)

    @staticmethod
    def is_at(path: Path) -> bool:
        return any(any((path / name).glob("*.npz")) for name in (Layer.DEPTH, BIDCD_FOLDERS[Layer.DEPTH]))

    def _decode(self, layer: Layer, path: Path, frame_id: int) -> Array:
        if layer is Layer.RGB:
            return images.read(layer, path, 1)
        try:
            with np.load(path) as stored:
                image = np.nan_to_num(np.squeeze(stored["arr_0"]), posinf=0).clip(0)
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile):
            raise BidcdError(f"{path} is damaged, or has no array named arr_0.") from None
        if layer.is_mask:
            return np.asarray(image > 0)
        is_millimetres = image.any() and np.median(image[image > 0]) > MAX_METRES
        return np.asarray(image / (1000 if is_millimetres else 1), np.float32)
