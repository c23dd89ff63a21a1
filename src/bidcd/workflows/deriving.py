"""Writing a scene folder that passes on all that a recording holds. `gt`, `complete` and `adapt` each write one."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from bidcd.geometry.frame import Frame
from bidcd.recordings import Recording
from bidcd.scenes import images
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import ANNOTATIONS, CAMERAS_FILE, KINEMATIC, MM_PER_UNIT, Layer, image_name
from bidcd.scenes.manifest import folder_entries, record_all_as_written
from bidcd.scenes.stored_poses import pose_to_record
from bidcd.scenes.writer import SceneWriter

INSTANCE_MASK_PATTERN = "[0-9]*_[0-9]*.png"  # BOP's names: the frame, and then the instance


class DerivedScene(SceneWriter):
    """Fills a folder with all that a recording holds, except the files and folders that the caller `replaces`.

    Call `add_frame` with each of the recording's frames, add the new layers, and `finish`. Images are copied without
    decoding where that is possible. Depth is stored in steps of 0.1 mm, or with `keeps_unit` in the recording's unit.
    """

    def __init__(
        self, recording: Recording, path: Path, *, replaces: Collection[str] = (), keeps_unit: bool = False
    ) -> None:
        super().__init__(path)
        self._recording = recording
        self._replaces = replaces
        self._keeps_unit = keeps_unit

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
            if layer in self._replaces:
                continue
            if self.copy_image(layer, frame.id):
                continue
            if layer in decoded:
                self.add_image(layer, frame.id, decoded[layer])
            elif source and source.has(layer, frame.id):
                self.add_image(layer, frame.id, source.read(layer, frame.id))
        true_pose = source.true_poses.get(frame.id) if source else None
        if true_pose is not None:
            self.add_true_pose(frame, true_pose)

    def add_camera(self, frame: Frame) -> None:
        """Store a frame's camera record. If the recording has one, it is kept, with any keys that are not bidcd's."""
        record = self._recording.stored_record(frame.id)
        if not record:
            super().add_camera(frame)
            return
        record["depth_scale"] = self.mm_per_unit(frame.id)
        if frame.camera in self._recording.calibration.mount_changes:
            # The new mount changes only the kinematic pose if there is a refined one too,
            # since the scene's mesh and ground truth were made with that.
            suffix = KINEMATIC if f"cam_R_w2c{KINEMATIC}" in record else ""
            record |= {f"{key}{suffix}": value for key, value in pose_to_record(frame.pose).items()}
        self._records[frame.id] = record

    def copy_image(self, layer: Layer, frame_id: int, as_layer: Layer | None = None) -> bool:
        """Copy the recording's image file, if it has one in the right format and unit. Returns whether it did."""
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
        stored_records = {frame_id: self._recording.stored_record(frame_id) for frame_id in self._records}
        if self._records == stored_records:  # the file then keeps its layout too
            shutil.copyfile(self._recording.path / CAMERAS_FILE, self.path / CAMERAS_FILE)
        self._copy_other_files()
        record_all_as_written(self.path)

    def _copy_other_files(self) -> None:
        """Copy whatever else a scene folder holds, such as its mesh and the user's notes."""
        source = self._recording.layers
        if source is None or source.path != self._recording.path:  # a bag has no layers, or only those of its truth
            return
        frame_images: set[Path] = set()
        for layer in Layer:
            frame_images.update(file for frame_id, file in source.files(layer).items() if frame_id in self._records)
        for entry in folder_entries(source.path):
            top_name = entry.parts[0]
            is_replaced = top_name in self._replaces and not _is_users_file_in_layer(entry)
            holds_output = self.path.resolve().is_relative_to((source.path / top_name).resolve())
            is_written = source.path / entry in frame_images or os.path.lexists(self.path / entry)
            if not (is_replaced or holds_output or is_written):
                _copy_entry(source.path / entry, self.path / entry)


def _is_users_file_in_layer(entry: Path) -> bool:
    """Whether an entry lies in one of a scene's folders, and is neither a frame's image nor an instance's mask."""
    is_in_folder = len(entry.parts) > 1
    is_frame_image = images.frame_id_of(entry) is not None
    is_instance_mask = entry.parts[0] in ANNOTATIONS and entry.match(INSTANCE_MASK_PATTERN)
    return is_in_folder and not (is_frame_image or is_instance_mask)


def derived_info(recording: Recording) -> SceneInfo:
    """Make the scene.json for a copy of a recording. It has the calibration that the recording was read with."""
    cell = recording.cell
    corrections_not_in_cell = {
        camera: correction
        for camera, correction in recording.calibration.depth_corrections.items()
        if correction != cell.depth_correction(camera)
    }
    source = str(recording.path.resolve())
    return recording.info.updated(source=source, request=None, cell=cell, depth_corrections=corrections_not_in_cell)


def _copy_entry(source: Path, target: Path) -> None:
    """Copy a file, link or empty folder without its permissions, so that a read-only dataset's copy is writable."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_file():
        shutil.copyfile(source, target)
    elif source.is_symlink():
        target.symlink_to(os.path.realpath(source))
    elif source.is_dir():
        target.mkdir()
