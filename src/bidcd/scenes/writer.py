"""Writing a scene folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.frame import Frame
from bidcd.scenes import images
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import (
    CAMERAS_FILE,
    KINEMATIC,
    MM_PER_UNIT,
    SCENE_FILE,
    TRUE_CAMERAS_FILE,
    Layer,
    encode_info,
    pose_to_record,
)


class SceneWriter:
    """Fills a folder, which should be a `staged_folder`. Threads may add different frames at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._records: dict[int, dict[str, Any]] = {}
        self._true_records: dict[int, dict[str, Any]] = {}

    def add_frame(self, frame: Frame) -> None:
        self.add_camera(frame)
        self.add_image(Layer.RGB, frame.id, frame.rgb)
        self.add_image(Layer.DEPTH, frame.id, frame.depth)

    def add_camera(self, frame: Frame) -> None:
        self._records[frame.id] = _record(frame, frame.base_from_camera)

    def refine_pose(self, frame_id: int, base_from_camera: Transform) -> None:
        """The frame's pose so far is kept as its kinematic pose."""
        record, refined = self._records[frame_id], pose_to_record(base_from_camera)
        record |= {f"{key}{KINEMATIC}": record[key] for key in refined} | refined

    def add_image(self, layer: Layer, frame_id: int, image: Array, mm_per_unit: float = MM_PER_UNIT) -> None:
        """A scene has one unit for all its depth folders, so one that we did not write may need another."""
        (self.path / layer).mkdir(parents=True, exist_ok=True)
        (self.path / layer / f"{frame_id:06d}.png").write_bytes(images.encode(layer, image, mm_per_unit))

    def add_true_pose(self, frame: Frame, base_from_camera: Transform) -> None:
        self._true_records[frame.id] = _record(frame, base_from_camera)

    def copy_truth(self, truth: SceneFolder, frame: Frame) -> None:
        for layer in (Layer.DEPTH_TRUE, Layer.MASK_OBJECTS):
            if truth.has(layer, frame.id):
                self.add_image(layer, frame.id, truth.read(layer, frame.id))
        if (pose := truth.true_poses.get(frame.id)) is not None:
            self.add_true_pose(frame, pose)

    def finish(self, info: Mapping[str, Any]) -> None:
        """Write the JSON files. `info` goes into scene.json."""
        _write_records(self.path / CAMERAS_FILE, self._records)
        if self._true_records:
            _write_records(self.path / TRUE_CAMERAS_FILE, self._true_records)
        (self.path / SCENE_FILE).write_bytes(encode_info(info))


def _record(frame: Frame, base_from_camera: Transform | None) -> dict[str, Any]:
    record = {"cam_K": frame.intrinsics.matrix.ravel().tolist(), "depth_scale": MM_PER_UNIT}
    if base_from_camera is not None:
        record |= pose_to_record(base_from_camera)
    return record | {"camera": frame.camera} | ({} if frame.stamp_ns is None else {"stamp_ns": frame.stamp_ns})


def _write_records(path: Path, records: Mapping[int, Mapping[str, Any]]) -> None:
    lines = (f'  "{frame_id}": {json.dumps(records[frame_id])}' for frame_id in sorted(records))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
