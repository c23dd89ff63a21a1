"""Writing a scene folder that derives from a recording: the one copier of `gt`, `complete` and `adapt`."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from bidcd.geometry.frame import Frame
from bidcd.recordings import Recording
from bidcd.scenes import images
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import (
    ANNOTATIONS,
    CAMERAS_FILE,
    KINEMATIC,
    MM_PER_UNIT,
    Layer,
    image_name,
    pose_to_record,
)
from bidcd.scenes.manifest import folder_entries, record_all_as_written
from bidcd.scenes.writer import SceneWriter


class DerivedScene(SceneWriter):
    """Fills a folder with all that a recording holds, but for the entries that the caller `replaces`.

    Call `add_frame` with each of the recording's frames, add the new layers, and `finish`. Images are copied without
    decoding wherever they can be. Depth is stored in steps of 0.1 mm, unless the scene `keeps_unit`.
    """

    def __init__(
        self, recording: Recording, path: Path, *, replaces: Collection[str] = (), keeps_unit: bool = False
    ) -> None:
        super().__init__(path)
        self._recording, self._replaces, self._keeps_unit = recording, replaces, keeps_unit

    def mm_per_unit(self, frame_id: int) -> float:
        if not self._keeps_unit:
            return MM_PER_UNIT
        return float(self._recording.stored_record(frame_id).get("depth_scale", MM_PER_UNIT))

    def add_frame(self, frame: Frame) -> None:
        """Store one of the recording's frames, with every image that the recording has for it."""
        self.add_camera(frame)
        decoded = {Layer.RGB: frame.rgb, Layer.DEPTH: frame.reading}
        source = self._recording.layers
        for layer in Layer:
            if layer in self._replaces or self.copy_image(layer, frame.id):
                continue
            if layer in decoded:
                self.add_image(layer, frame.id, decoded[layer])
            elif source and source.has(layer, frame.id):
                self.add_image(layer, frame.id, source.read(layer, frame.id))
        if source and (true_pose := source.true_poses.get(frame.id)) is not None:
            self.add_true_pose(frame, true_pose)

    def add_camera(self, frame: Frame) -> None:
        """Store the frame's record. One that the recording has is kept, with any keys that are not bidcd's."""
        record = self._recording.stored_record(frame.id)
        if not record:
            super().add_camera(frame)
            return
        record["depth_scale"] = self.mm_per_unit(frame.id)
        if frame.camera in self._recording.calibration.mount_changes:
            # A refined pose stays, since the scene's mesh and ground truth were made with it.
            suffix = KINEMATIC if f"cam_R_w2c{KINEMATIC}" in record else ""
            record |= {f"{key}{suffix}": value for key, value in pose_to_record(frame.pose).items()}
        self._records[frame.id] = record

    def copy_image(self, layer: Layer, frame_id: int, as_layer: Layer | None = None) -> bool:
        """Copy the recording's image file, if it has one that is right as it is. Returns whether it had."""
        source = self._recording.layers
        file = source.files(layer).get(frame_id) if source else None
        if source is None or file is None or file.suffix.lower() not in images.SUFFIXES:
            return False
        if layer.is_depth and source.records[frame_id].mm_per_unit != self.mm_per_unit(frame_id):
            return False
        name = image_name(as_layer or layer, frame_id).with_suffix(file.suffix.lower())
        _copy_entry(file, self.path / name)
        return True

    def finish(self, info: SceneInfo | Mapping[str, Any]) -> None:
        """Write the JSON files, copy the recording's other files, and record all of it as written by bidcd."""
        super().finish(info)
        if all(record == self._recording.stored_record(frame_id) for frame_id, record in self._records.items()):
            shutil.copyfile(self._recording.path / CAMERAS_FILE, self.path / CAMERAS_FILE)
        self._copy_other_files()
        record_all_as_written(self.path)

    def _copy_other_files(self) -> None:
        source = self._recording.layers
        if source is None or source.path != self._recording.path:
            return
        frame_images = {
            file for layer in Layer for frame_id, file in source.files(layer).items() if frame_id in self._records
        }
        for entry in folder_entries(source.path):
            top = source.path / entry.parts[0]
            is_replaced = top.name in self._replaces and _is_bidcds_kind(entry)
            holds_output = self.path.resolve().is_relative_to(top.resolve())
            is_done = source.path / entry in frame_images or os.path.lexists(self.path / entry)
            if not (is_replaced or holds_output or is_done):
                _copy_entry(source.path / entry, self.path / entry)


def _is_bidcds_kind(entry: Path) -> bool:
    """Whether an entry is at the top of the scene or a frame's image, as against a user's file in a layer's folder."""
    is_instance_mask = entry.parts[0] in ANNOTATIONS and entry.match("[0-9]*_[0-9]*.png")
    return len(entry.parts) == 1 or is_instance_mask or images.frame_id_of(entry) is not None


def derived_info(recording: Recording) -> SceneInfo:
    """Return the recording's scene info as a copy of it should have it: with the calibration that it was read with."""
    corrections = recording.calibration.depth_corrections
    beyond_cell = {camera: own for camera, own in corrections.items() if own != recording.cell.depth_correction(camera)}
    source = str(recording.path.resolve())
    return recording.info.updated(source=source, request=None, cell=recording.cell, depth_corrections=beyond_cell)


def _copy_entry(source: Path, target: Path) -> None:
    """Copy without the permissions, so that a copy of a read-only dataset can be written to."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        shutil.copyfile(source, target)
    elif source.is_symlink():
        target.symlink_to(os.path.realpath(source))
    elif source.is_dir():
        target.mkdir()
