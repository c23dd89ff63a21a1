"""Reading a scene folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from bidcd.atomic import write_atomically
from bidcd.config.cell import Cell
from bidcd.config.settings import Settings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.scenes import images
from bidcd.scenes.curation import Curation
from bidcd.scenes.layout import (
    CAMERAS_FILE,
    FORMAT_VERSION,
    KINEMATIC,
    SCENE_FILE,
    TRUE_CAMERAS_FILE,
    Layer,
    encode_info,
    pose_from_record,
    read_json,
)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


@dataclass(frozen=True)
class CameraRecord:
    matrix: Array
    mm_per_unit: float
    base_from_camera: Transform | None
    kinematic_base_from_camera: Transform | None
    camera: str
    stamp_ns: int | None


class _Entries(Settings):
    """Of scene.json, those that no other model checks."""

    source: str = ""
    workspace: tuple[float, float, float, float, float, float] | None = None
    request: dict[str, Any] = Field(default_factory=dict)
    quality: dict[str, Any] = Field(default_factory=dict)


class SceneFolder:
    """A scene's frames and layers, read on demand. Iterating gives its frames in order of id."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not self.is_at(self.path):
            raise BidcdError(f"{self.path} is not a scene folder: it has no {CAMERAS_FILE}.")
        self.info = read_info(self.path)
        self.records = _read_records(self.path / CAMERAS_FILE)
        self._files: dict[Layer, dict[int, Path]] = {}

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / CAMERAS_FILE).is_file()

    @property
    def ids(self) -> list[int]:
        return list(self.records)

    def spread_ids(self, count: int) -> list[int]:
        """Up to `count` frames from first to last. The step is odd, so that two cameras both show."""
        return self.ids[:: -(-len(self) // count) | 1]

    @property
    def workspace(self) -> Workspace | None:
        """The one that ground truth was made in, or else the cell's."""
        if self.info.get("workspace"):
            return Workspace.from_limits(self.info["workspace"])
        return self.cell.workspace if self.cell else None

    @property
    def usable_ids(self) -> list[int]:
        """The frames to train on."""
        decision = self.curation.decision or ("rejected" if self.verdict == "failed" else "accepted")
        return sorted(set(self.records) - self.rejected_ids) if decision == "accepted" else []

    @property
    def rejected_ids(self) -> set[int]:
        """Frames that the quality check or a person turned down one by one."""
        chosen = self.curation.frames
        automatic = self.info.get("quality", {}).get("rejected_frames", [])
        return {frame_id for frame_id in (*automatic, *chosen) if not chosen.get(frame_id, False)}

    @property
    def verdict(self) -> str | None:
        """Of the quality check: passed, suspect or failed."""
        verdict: str | None = self.info.get("quality", {}).get("verdict")
        return verdict

    @property
    def curation(self) -> Curation:
        return Curation.checked(self.info.get("curation", {}), self.path / SCENE_FILE)

    def curate(self, **changes: Any) -> None:
        curation = Curation.checked(self.curation.model_dump() | changes, "The decision")
        self.update_info(curation=curation.model_dump(mode="json"))

    def update_info(self, **entries: Any) -> None:
        self.info = read_info(self.path) | entries
        write_atomically(self.path / SCENE_FILE, encode_info(self.info))

    @property
    def cell(self) -> Cell | None:
        return Cell.checked(self.info["cell"], self.path / SCENE_FILE) if "cell" in self.info else None

    @property
    def truth(self) -> Self | None:
        return self if self.has(Layer.DEPTH_TRUE) else None

    @cached_property
    def true_poses(self) -> dict[int, Transform | None]:
        """`base_from_camera` by frame; empty unless the truth is known."""
        path = self.path / TRUE_CAMERAS_FILE
        records = _read_records(path) if path.is_file() else {}
        return {frame_id: record.base_from_camera for frame_id, record in records.items()}

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Frame]:
        return self.some(slice(None))

    def some(self, which: slice, depth_layer: Layer = Layer.DEPTH) -> Iterator[Frame]:
        return parallel_map(lambda frame_id: self.frame(frame_id, depth_layer), self.ids[which])

    def frame(self, frame_id: int, depth_layer: Layer = Layer.DEPTH) -> Frame:
        record, rgb = self.records[frame_id], self.read(Layer.RGB, frame_id)
        intrinsics = Intrinsics.from_matrix(record.matrix, rgb.shape[1], rgb.shape[0])
        depth = self.read(depth_layer, frame_id)
        return Frame(frame_id, rgb, depth, intrinsics, record.base_from_camera, record.camera, record.stamp_ns)

    def has(self, layer: Layer, frame_id: int | None = None) -> bool:
        """Whether the layer has an image: that frame's, or any."""
        files = self._layer_files(layer)
        return bool(files) if frame_id is None else frame_id in files

    def read(self, layer: Layer, frame_id: int) -> Array:
        """Depth layers come as float32 metres, masks as bool, colour as RGB."""
        self.require(layer, frame_id)
        image, path = self._decode(layer, frame_id), self._files[layer][frame_id]
        other, (rows, columns) = self._sizes.setdefault(frame_id, (path, image.shape[:2]))
        if image.shape[:2] != (rows, columns):
            raise BidcdError(
                f"{path} is {image.shape[1]}×{image.shape[0]}, but {other} is {columns}×{rows}. "
                "All of a frame's images must be aligned to colour."
            )
        return image

    def require(self, layer: Layer, frame_id: int) -> None:
        if not self.has(layer, frame_id):
            raise BidcdError(f"{self.path / layer / f'{frame_id:06d}.png'} is missing.")

    @cached_property
    def _sizes(self) -> dict[int, tuple[Path, tuple[int, ...]]]:
        """By frame: the image that was read first."""
        return {}

    def _decode(self, layer: Layer, frame_id: int) -> Array:
        return images.read(layer, self._files[layer][frame_id], self.records[frame_id].mm_per_unit)

    def _layer_files(self, layer: Layer) -> dict[int, Path]:
        if layer not in self._files:
            # Sorted so that a PNG wins over a JPEG of the same frame.
            paths = sorted((self.path / layer).glob("*"), key=lambda path: path.suffix.lower())
            self._files[layer] = {
                int(path.stem): path
                for path in paths
                if path.stem.isdecimal() and path.suffix.lower() in IMAGE_SUFFIXES
            }
        return self._files[layer]


def read_info(folder: Path) -> dict[str, Any]:
    """The content of scene.json, which plain BOP scenes lack."""
    path = folder / SCENE_FILE
    info = read_json(path) if path.is_file() else {}
    if info.get("version", FORMAT_VERSION) not in range(1, FORMAT_VERSION + 1):
        raise BidcdError(f"{path} has format version {info['version']!r}. Upgrade bidcd to read it.")
    _Entries.checked({key: info[key] for key in _Entries.model_fields if key in info}, path)
    return info


def _read_records(path: Path) -> dict[int, CameraRecord]:
    records = {}
    for key, values in read_json(path).items():
        try:
            records[int(key)] = _parse_record(values)
        except KeyError as error:
            raise BidcdError(f"{path}: frame {key} lacks {error}.") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise BidcdError(f"{path}: frame {key}: {error}.") from None
    return dict(sorted(records.items()))


def _parse_record(values: dict[str, Any]) -> CameraRecord:
    mm_per_unit = float(values["depth_scale"])
    if not 0 < mm_per_unit < np.inf:
        raise ValueError("depth_scale must be a positive number of millimetres per unit")
    return CameraRecord(
        matrix=np.array(values["cam_K"], float).reshape(3, 3),
        mm_per_unit=mm_per_unit,
        base_from_camera=pose_from_record(values),
        kinematic_base_from_camera=pose_from_record(values, KINEMATIC),
        camera=str(values.get("camera", "camera")),
        stamp_ns=int(values["stamp_ns"]) if "stamp_ns" in values else None,
    )
