"""Writing a scene folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.frame import Frame
from bidcd.scenes import images
from bidcd.scenes.info import SceneInfo
from bidcd.scenes.layout import (
    CAMERAS_FILE,
    KINEMATIC,
    MM_PER_UNIT,
    SCENE_FILE,
    TRUE_CAMERAS_FILE,
    Layer,
    image_name,
)
from bidcd.scenes.stored_poses import pose_to_record


class SceneWriter:
    """Fills a folder, which should be a `staged_folder`. Threads may add different frames at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._records: dict[int, dict[str, Any]] = {}
        self._true_records: dict[int, dict[str, Any]] = {}

    def add_frame(self, frame: Frame) -> None:
        """Store a frame's camera record, its colour, and its depth as the camera gave it."""
        self.add_camera(frame)
        self.add_image(Layer.RGB, frame.id, frame.rgb)
        self.add_image(Layer.DEPTH, frame.id, frame.reading)

    def add_camera(self, frame: Frame) -> None:
        """Store a frame's entry in scene_camera.json."""
        self._records[frame.id] = self._record(frame, frame.base_from_camera)

    def refine_pose(self, frame_id: int, base_from_camera: Transform) -> None:
        """Give a frame a better pose. Its first pose is kept as the kinematic one."""
        record = self._records[frame_id]
        for key, refined in pose_to_record(base_from_camera).items():
            record.setdefault(f"{key}{KINEMATIC}", record[key])
            record[key] = refined

    def add_image(self, layer: Layer, frame_id: int, image: Array) -> None:
        """Store an image: depth in metres, a mask as bool, or colour as RGB."""
        path = self.path / image_name(layer, frame_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(images.encode(layer, image, self.mm_per_unit(frame_id)))

    def add_true_pose(self, frame: Frame, base_from_camera: Transform) -> None:
        self._true_records[frame.id] = self._record(frame, base_from_camera)

    def mm_per_unit(self, frame_id: int) -> float:
        """Return the unit of all of a frame's depth images."""
        return MM_PER_UNIT

    def finish(self, info: SceneInfo | Mapping[str, Any]) -> None:
        """Write the JSON files. `info` goes into scene.json."""
        write_by_frame(self.path / CAMERAS_FILE, self._records)
        if self._true_records:
            write_by_frame(self.path / TRUE_CAMERAS_FILE, self._true_records)
        (self.path / SCENE_FILE).write_bytes(SceneInfo.checked(info, SCENE_FILE).encoded())

    def _record(self, frame: Frame, base_from_camera: Transform | None) -> dict[str, Any]:
        record: dict[str, Any] = {
            "cam_K": frame.intrinsics.matrix.ravel().tolist(),
            "depth_scale": self.mm_per_unit(frame.id),
        }
        if base_from_camera is not None:
            record |= pose_to_record(base_from_camera)
        record["camera"] = frame.camera
        if frame.stamp_ns is not None:
            record["stamp_ns"] = frame.stamp_ns
        return record


def write_by_frame(path: Path, records: Mapping[int, Any]) -> None:
    """Write a JSON file that has a line for each frame."""
    lines = (f'  "{frame_id}": {json.dumps(records[frame_id])}' for frame_id in sorted(records))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
