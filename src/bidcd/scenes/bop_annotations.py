"""Writing a scene's poses and masks as BOP has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask, Transform
from bidcd.geometry.frame import Frame
from bidcd.image_files import encode_png
from bidcd.scenes.layout import POSES_FILE, VISIBILITY_FILE, VISIBLE_MASKS, WHOLE_MASKS, instance_mask_name
from bidcd.scenes.writer import write_by_frame

Window: TypeAlias = tuple[slice, ...]

NO_BOX = [-1, -1, -1, -1]


@dataclass(frozen=True, eq=False)
class Sighting:
    """One placed part in one frame."""

    camera_from_part: Transform
    corner: tuple[int, int]  # the row and column in the image, or beyond it, at which `silhouette` begins
    silhouette: Mask  # of the whole part, hidden or not
    instances: Array  # the frame's image of which part each pixel shows
    instance: int

    @cached_property
    def window(self) -> Window:
        """The pixels of the image that `silhouette` covers."""
        starts = np.clip(self.corner, 0, self.instances.shape)
        ends = np.clip(np.add(self.corner, self.silhouette.shape), 0, self.instances.shape)
        return tuple(map(slice, starts, ends))

    @cached_property
    def within_image(self) -> Window:
        """The same pixels of `silhouette`."""
        sides = zip(self.window, self.corner, strict=True)
        return tuple(slice(max(-start, 0), max(-start, 0) + side.stop - side.start) for side, start in sides)

    @property
    def visible(self) -> Mask:
        """Which pixels of `window` show the part."""
        return np.asarray(self.instances[self.window] == self.instance)


class AnnotationWriter:
    """Fills a scene folder's scene_gt.json, scene_gt_info.json and masks. Threads may add different frames at once."""

    def __init__(self, path: Path, object_ids: Sequence[int]) -> None:
        self._path, self._object_ids = path, object_ids
        self._poses: dict[int, list[dict[str, Any]]] = {}
        self._visibility: dict[int, list[dict[str, Any]]] = {}

    def add_frame(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        self._poses[frame.id] = list(map(_pose_record, sightings, self._object_ids))
        self._visibility[frame.id] = [_visibility_record(sighting, frame) for sighting in sightings]
        for sighting in sightings:
            self._write_mask(WHOLE_MASKS, frame, sighting, sighting.silhouette[sighting.within_image])
            self._write_mask(VISIBLE_MASKS, frame, sighting, sighting.visible)

    def finish(self) -> None:
        write_by_frame(self._path / POSES_FILE, self._poses)
        write_by_frame(self._path / VISIBILITY_FILE, self._visibility)

    def _write_mask(self, folder: str, frame: Frame, sighting: Sighting, in_window: Mask) -> None:
        image = np.zeros(frame.intrinsics.shape, np.uint8)
        image[sighting.window][in_window] = 255
        path = self._path / instance_mask_name(folder, frame.id, sighting.instance)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode_png(image))


def _pose_record(sighting: Sighting, object_id: int) -> dict[str, Any]:
    pose = sighting.camera_from_part
    return {"cam_R_m2c": pose[:3, :3].ravel().tolist(), "cam_t_m2c": (1000 * pose[:3, 3]).tolist(), "obj_id": object_id}


def _visibility_record(sighting: Sighting, frame: Frame) -> dict[str, Any]:
    whole, visible = int(sighting.silhouette.sum()), int(sighting.visible.sum())
    has_depth = frame.reading[sighting.window] > 0
    rows, columns = sighting.window
    return {
        "bbox_obj": _box(sighting.silhouette, *sighting.corner) if visible else NO_BOX,
        "bbox_visib": _box(sighting.visible, rows.start, columns.start) if visible else NO_BOX,
        "px_count_all": whole,
        "px_count_valid": int(np.sum(sighting.silhouette[sighting.within_image] & has_depth)),
        "px_count_visib": visible,
        "visib_fract": visible / whole if whole else 0.0,
    }


def _box(mask: Mask, top: int, left: int) -> list[int]:
    """Return x, y, width and height. As in BOP's toolkit, the last two run between the outermost pixels' centres."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [int(left + x), int(top + y), width - 1, height - 1]
