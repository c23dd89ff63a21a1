"""The published BIDCD and BIDCD-SI scenes. The layout is known from a third party's loader only."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import MAX_IMAGE_SIDE, Intrinsics
from bidcd.scenes import images
from bidcd.scenes.camera_records import CameraRecord
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.image_pairs import numbers_in_name
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import Layer
from bidcd.scenes.stored_frames import StoredFrames
from bidcd.user_files import files_ending_in, list_folder

BIDCD_FOLDERS = {  # BIDCD-SI uses our names
    Layer.DEPTH: "raw_depth",
    Layer.DEPTH_CLEAN: "cleaned_depth",
    Layer.DEPTH_GT: "gt_depth",
    Layer.MASK_WORKSPACE: "masks_workspace",
}
NOMINAL_D415 = Intrinsics(1280, 720, 920.0, 920.0, 639.5, 359.5)
MAX_MEDIAN_METRES = 20  # depth with a larger median is in millimetres
ARRAY_NAME = "arr_0"


class PublishedScene(SceneFolder):
    """A scene without poses or scene.json, which gets a D415's nominal intrinsics. Its files pair up in order."""

    def __init__(self, path: Path) -> None:
        StoredFrames.__init__(self, path, records={})  # it has no scene_camera.json for `SceneFolder` to read
        self.info = SceneInfo()
        colour_files = _in_order(path / Layer.RGB, ".png")
        self._files[Layer.RGB] = dict(enumerate(colour_files))
        for layer, name in BIDCD_FOLDERS.items():
            files = _in_order(path / name, ".npz") or _in_order(path / layer, ".npz")
            if files and len(files) != len(colour_files):
                raise BidcdError(
                    f"{files[0].parent} has {len(files)} files and rgb has {len(colour_files)}, "
                    "so they cannot be paired."
                )
            self._files[layer] = dict(enumerate(files))

        height, width, _ = self.read(Layer.RGB, 0).shape
        record = CameraRecord(
            matrix=NOMINAL_D415.resized(width, height).matrix,
            mm_per_unit=1,
            base_from_camera=None,
            kinematic_base_from_camera=None,
            camera="d415",
            stamp_ns=None,
        )
        self.records = dict.fromkeys(range(len(colour_files)), record)

    @staticmethod
    def is_at(path: Path) -> bool:
        return any(files_ending_in(path / name, (".npz",)) for name in (Layer.DEPTH, BIDCD_FOLDERS[Layer.DEPTH]))

    def _decode(self, layer: Layer, path: Path, frame_id: int) -> Array:
        if layer is Layer.RGB:
            return images.read(layer, path)
        image = np.nan_to_num(_read_array(path), posinf=0).clip(0)
        if layer.is_mask:
            return np.asarray(image > 0)
        is_millimetres = image.any() and np.median(image[image > 0]) > MAX_MEDIAN_METRES
        units_per_metre = 1000 if is_millimetres else 1
        return np.asarray(image / units_per_metre, np.float32)


def _in_order(folder: Path, suffix: str) -> list[Path]:
    """List files by the numbers in their names. As text, 1.npz and 10.npz sort the other way from 1_a and 10_a."""
    files = [file for file in list_folder(folder) if file.suffix.lower() == suffix]
    return sorted(files, key=numbers_in_name)


def _read_array(path: Path) -> Array:
    """Read the image in an .npz file. Its header is checked first, since a small file can unpack to any size."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{ARRAY_NAME}.npy") as member:
            is_version_1 = np.lib.format.read_magic(member) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if is_version_1 else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(member)
            sides = [side for side in shape if side != 1]
            if len(sides) != 2 or dtype.kind not in "biuf":
                raise BidcdError(f"{path} must hold one number for each pixel, but holds {dtype} in the shape {shape}.")
            if max(sides) > MAX_IMAGE_SIDE:
                raise BidcdError(f"{path} is past the limit of {MAX_IMAGE_SIDE} pixels a side.")
            member.seek(0)
            return np.lib.format.read_array(member).reshape(sides)
    except (KeyError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise BidcdError(f"{path} is damaged, or has no array named {ARRAY_NAME}.") from None
