"""A frame's images, by the names that pictures are made of."""

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

STORED = {
    "colour": Layer.RGB,
    "reading": Layer.DEPTH,
    "cleaned": Layer.DEPTH_CLEAN,
    "truth": Layer.DEPTH_GT,
    "completed": Layer.DEPTH_COMPLETED,
    "exact": Layer.DEPTH_TRUE,
}
EXPECTED = "colour", "raw", "truth", "source"  # where one of these is missing, reading it says so


def layer_names(scene: SceneFolder) -> set[str]:
    """Name the layers that are worth showing."""
    names = {*EXPECTED, *(name for name, layer in STORED.items() if scene.has(layer))}
    is_corrected = any(scene.depth_correction(camera) != NO_CORRECTION for camera in set(scene.cameras.values()))
    return names if is_corrected else names - {"reading"}


def read_layer(scene: SceneFolder, frame_id: int, name: str) -> Array:
    """Read colour as RGB, the source of truth as its `TruthSource`, and all else as metres."""
    if frame_id not in scene.records:
        raise BidcdError(f"{scene.path} has no frame {frame_id}.")
    if name == "source":
        return scene.truth_source(frame_id)
    if name == "raw":
        return _corrected_depth(scene, frame_id)
    if name not in STORED:
        raise BidcdError(f"There is no layer {name!r}.")
    return scene.read(STORED[name], frame_id)


def _corrected_depth(scene: SceneFolder, frame_id: int) -> Array:
    """Does without the colour image, which `SceneFolder.frame` would spend most of its time on."""
    reading, record = scene.read(Layer.DEPTH, frame_id), scene.records[frame_id]
    rows, columns = reading.shape
    return np.asarray(
        scene.depth_correction(record.camera).apply(reading, Intrinsics.from_matrix(record.matrix, columns, rows))
    )
