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

NO_BOX = [-1, -1, -1, -1]  # for a part that is hidden or out of view


@dataclass(frozen=True, eq=False)
class PartInFrame:
    """The pose and the masks of one placed part in one frame."""

    camera_from_part: Transform
    corner: tuple[int, int]  # the image row and column at which `silhouette` begins. They may lie outside the image
    silhouette: Mask  # of the whole part, hidden or not
    instances: Array  # the frame's instance image: which part each pixel shows
    instance: int  # this part's number in it

    @cached_property
    def window(self) -> Window:
        """The rows and columns of the image that `silhouette` covers."""
        top, left = np.clip(self.corner, 0, self.instances.shape)
        bottom, right = np.clip(np.add(self.corner, self.silhouette.shape), 0, self.instances.shape)
        return slice(top, bottom), slice(left, right)

    @cached_property
    def within_image(self) -> Window:
        """The rows and columns of `silhouette` that lie in the image."""
        slices = []
        for in_image, corner in zip(self.window, self.corner, strict=True):
            cut_off = max(-corner, 0)
            length = in_image.stop - in_image.start
            slices.append(slice(cut_off, cut_off + length))
        return tuple(slices)

    @property
    def visible(self) -> Mask:
        """Which pixels of `window` show the part."""
        return np.asarray(self.instances[self.window] == self.instance)


class AnnotationWriter:
    """Fills a scene folder's scene_gt.json, scene_gt_info.json and masks. Threads may add different frames at once."""

    def __init__(self, path: Path, object_ids: Sequence[int]) -> None:
        self._path = path
        self._object_ids = object_ids  # by instance
        self._poses: dict[int, list[dict[str, Any]]] = {}
        self._visibility: dict[int, list[dict[str, Any]]] = {}

    def add_frame(self, frame: Frame, parts: Sequence[PartInFrame]) -> None:
        self._poses[frame.id] = list(map(_pose_record, parts, self._object_ids))
        self._visibility[frame.id] = [_visibility_record(part, frame) for part in parts]
        for part in parts:
            self._write_mask(WHOLE_MASKS, frame, part, part.silhouette[part.within_image])
            self._write_mask(VISIBLE_MASKS, frame, part, part.visible)

    def finish(self) -> None:
        write_by_frame(self._path / POSES_FILE, self._poses)
        write_by_frame(self._path / VISIBILITY_FILE, self._visibility)

    def _write_mask(self, folder: str, frame: Frame, part: PartInFrame, in_window: Mask) -> None:
        image = np.zeros(frame.intrinsics.shape, np.uint8)
        image[part.window][in_window] = 255
        path = self._path / instance_mask_name(folder, frame.id, part.instance)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode_png(image))


def _pose_record(part: PartInFrame, object_id: int) -> dict[str, Any]:
    pose = part.camera_from_part
    translation_mm = 1000 * pose[:3, 3]
    return {"cam_R_m2c": pose[:3, :3].ravel().tolist(), "cam_t_m2c": translation_mm.tolist(), "obj_id": object_id}


def _visibility_record(part: PartInFrame, frame: Frame) -> dict[str, Any]:
    whole_count = int(part.silhouette.sum())
    visible_count = int(part.visible.sum())
    has_depth = frame.reading[part.window] > 0
    rows, columns = part.window
    return {
        "bbox_obj": _bounding_box(part.silhouette, *part.corner) if visible_count else NO_BOX,
        "bbox_visib": _bounding_box(part.visible, rows.start, columns.start) if visible_count else NO_BOX,
        "px_count_all": whole_count,
        "px_count_valid": int(np.sum(part.silhouette[part.within_image] & has_depth)),
        "px_count_visib": visible_count,
        "visib_fract": visible_count / whole_count if whole_count else 0.0,
    }


def _bounding_box(mask: Mask, top: int, left: int) -> list[int]:
    """Return x, y, width and height. As in BOP's toolkit, the last two run between the outermost pixels' centres."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [int(left + x), int(top + y), width - 1, height - 1]
