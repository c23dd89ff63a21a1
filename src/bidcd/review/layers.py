"""A frame's images, under the names by which the page and the report ask for them."""

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

STORED = {
    "colour": Layer.RGB,
    "reading": Layer.DEPTH,  # as the camera gave it. "raw" is this with its depth correction
    "cleaned": Layer.DEPTH_CLEAN,
    "truth": Layer.DEPTH_GT,
    "completed": Layer.DEPTH_COMPLETED,
    "exact": Layer.DEPTH_TRUE,
}
ALWAYS_OFFERED = "colour", "raw", "truth", "source"  # so that a missing one gives an error, and is not just left out


def layer_names(scene: SceneFolder) -> set[str]:
    """Name the layers that are worth showing."""
    names = {name for name, layer in STORED.items() if scene.has(layer)}
    names.update(ALWAYS_OFFERED)
    is_corrected = any(scene.depth_correction(camera) != NO_CORRECTION for camera in set(scene.cameras.values()))
    if not is_corrected:
        names.discard("reading")  # it would be the same as "raw"
    return names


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
    """Read raw depth without the colour image, on which `SceneFolder.frame` would spend most of its time."""
    reading = scene.read(Layer.DEPTH, frame_id)
    record = scene.records[frame_id]
    rows, columns = reading.shape
    intrinsics = Intrinsics.from_matrix(record.matrix, columns, rows)
    return np.asarray(scene.depth_correction(record.camera).apply(reading, intrinsics))
