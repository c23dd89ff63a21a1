"""Reading a scene folder, and changing its scene.json."""

import copy
import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bidcd.atomic import locked, write_atomically
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.sampling import sample_evenly
from bidcd.scenes import images
from bidcd.scenes.camera_records import read_records
from bidcd.scenes.curation import Curation
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import (
    CAMERAS_FILE,
    SCENE_FILE,
    TRUE_CAMERAS_FILE,
    VISIBLE_MASKS,
    Layer,
    TruthSource,
    image_name,
    instance_mask_name,
)
from bidcd.scenes.placed_parts import PlacedPart
from bidcd.scenes.quality import Quality, Verdict


class SceneFolder:
    """A scene's frames and layers, read on demand. Iterating gives its frames in order of id."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not self.is_at(self.path):
            raise BidcdError(f"{self.path} is not a scene folder: it has no {CAMERAS_FILE}.")
        self.info = read_info(self.path)
        self.records = read_records(self.path / CAMERAS_FILE)
        self._files: dict[Layer, dict[int, Path]] = {}

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / CAMERAS_FILE).is_file()

    @property
    def ids(self) -> list[int]:
        return list(self.records)

    @property
    def cameras(self) -> dict[int, str]:
        """Each frame's camera, by id."""
        return {frame_id: record.camera for frame_id, record in self.records.items()}

    def spread_ids(self, count: int) -> list[int]:
        """Choose up to `count` frames from first to last, shared among the cameras."""
        return sample_evenly(self.cameras, count)

    @property
    def cell(self) -> Cell | None:
        return self.info.cell

    @property
    def workspace(self) -> Workspace | None:
        """The one that ground truth was made in, or else the cell's."""
        if self.info.workspace:
            return Workspace.from_limits(self.info.workspace)
        return self.cell.workspace if self.cell else None

    def depth_correction(self, camera: str) -> DepthCorrection:
        """Look up what turns a camera's depth/ into true depth: the scene's own correction, or else the cell's."""
        of_cell = self.cell.depth_correction(camera) if self.cell else NO_CORRECTION
        return self.info.depth_corrections.get(camera, of_cell)

    # Quality and curation

    @property
    def quality(self) -> Quality:
        """The quality record, for work that cannot do without one."""
        if self.info.quality is None:
            raise BidcdError(f"{self.path} has no quality record. Run bidcd gt on its source.")
        return self.info.quality

    @property
    def verdict(self) -> Verdict | None:
        return self.info.quality.verdict if self.info.quality else None

    @property
    def curation(self) -> Curation:
        return self.info.curation

    @property
    def usable_ids(self) -> list[int]:
        """The frames to train on."""
        decision = self.curation.decision or ("rejected" if self.verdict == "failed" else "accepted")
        return sorted(set(self.records) - self.rejected_ids) if decision == "accepted" else []

    @property
    def rejected_ids(self) -> set[int]:
        """Frames that the quality check or a person turned down one by one."""
        chosen = self.curation.frames
        automatic = self.info.quality.rejected_frames if self.info.quality else []
        return {frame_id for frame_id in (*automatic, *chosen) if not chosen.get(frame_id, False)}

    @property
    def overruled_findings(self) -> set[str]:
        """The findings that accepting this scene overrules: none, unless it failed."""
        return set(self.quality.findings) if self.verdict == "failed" else set()

    @property
    def revision(self) -> str:
        """Names what a decision is about: the input, its frames, and the findings that it failed with."""
        fingerprint = self.info.request.input if self.info.request else None
        frames = [(frame_id, record.camera, record.stamp_ns) for frame_id, record in self.records.items()]
        facts = self.info.source, fingerprint, frames, sorted(self.overruled_findings)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]

    def require_revision(self, revision: str) -> None:
        if revision != self.revision:
            raise BidcdError(f"{self.path} has changed since it was opened, so nothing was saved. Open it again.")

    def locked(self) -> AbstractContextManager[None]:
        """Keep other threads and processes from changing or replacing the scene."""
        return locked(self.path, "scene")

    def curate(self, unmark: Collection[int] = (), **changes: Any) -> None:
        """Save a `decision`, a `preset`, or marks of `frames`, which join the earlier marks but for those to `unmark`.

        It is refused if the folder has come to hold other data since it was opened.
        """
        given = Curation.checked(changes, "The decision")
        if unknown := sorted(set(given.frames) - set(self.records)):
            raise BidcdError(f"{self.path} has no frame {unknown[0]}.")
        with self.locked():
            stored = SceneFolder(self.path)
            stored.require_revision(self.revision)
            update = {key: getattr(given, key) for key in changes}
            marks = stored.curation.frames | given.frames
            update["frames"] = {frame_id: is_used for frame_id, is_used in marks.items() if frame_id not in unmark}
            if given.decision:
                update["lapsed"] = ()
            self._save_info(curation=stored.curation.model_copy(update=update))

    def update_info(self, **entries: Any) -> None:
        """Save these entries of scene.json, and leave the others as they are on the disk."""
        with self.locked():
            self._save_info(**entries)

    def _save_info(self, **entries: Any) -> None:
        self.info = read_info(self.path).updated(**entries)
        write_atomically(self.path / SCENE_FILE, self.info.encoded())

    # The truth

    @property
    def truth(self) -> Self | None:
        return self if self.has(Layer.DEPTH_TRUE) else None

    @cached_property
    def true_poses(self) -> dict[int, Transform | None]:
        """`base_from_camera` by frame; empty unless the truth is known."""
        path = self.path / TRUE_CAMERAS_FILE
        records = read_records(path) if path.is_file() else {}
        return {frame_id: record.base_from_camera for frame_id, record in records.items()}

    def truth_layer(self, *, prefer_exact: bool) -> Layer:
        """Choose between depth_true and depth_gt. A fused simulation has both."""
        layers = (Layer.DEPTH_TRUE, Layer.DEPTH_GT) if prefer_exact else (Layer.DEPTH_GT, Layer.DEPTH_TRUE)
        for layer in layers:
            if self.has(layer):
                return layer
        raise BidcdError(f"{self.path} has neither depth_gt nor depth_true. Run bidcd gt on it first.")

    def parts_mask(self, frame_id: int) -> Array | None:
        """Read which pixels show parts: the known mask_objects, or else the mask_parts that `bidcd gt` found."""
        for layer in (Layer.MASK_OBJECTS, Layer.MASK_PARTS):
            if self.has(layer, frame_id):
                return self.read(layer, frame_id)
        return None

    def truth_source(self, frame_id: int) -> Array:
        """Work out each ground-truth pixel's `TruthSource`, as uint8. Without gt_support, all count as measured."""
        has_truth = self.read(Layer.DEPTH_GT, frame_id) > 0
        source = np.full(has_truth.shape, TruthSource.MEASURED, np.uint8)
        if self.has(Layer.GT_SUPPORT, frame_id):
            source[self.read(Layer.GT_SUPPORT, frame_id) == 0] = TruthSource.INFERRED
        if self.has(Layer.MASK_CAD, frame_id):
            source[self.read(Layer.MASK_CAD, frame_id)] = TruthSource.CAD
        source[~has_truth] = TruthSource.NONE
        return source

    @property
    def placed_parts(self) -> tuple[PlacedPart, ...]:
        """The CAD models that `bidcd gt` placed. A part's index here is its instance number in BOP's files."""
        return self.info.known_parts.placed if self.info.known_parts else ()

    def visible_mask(self, frame_id: int, instance: int) -> Array:
        """Read which pixels of a frame show one of the `placed_parts`."""
        path = self.path / instance_mask_name(VISIBLE_MASKS, frame_id, instance)
        if not path.is_file():
            raise BidcdError(f"{path} is missing.")
        return images.read(Layer.MASK_CAD, path, self.records[frame_id].mm_per_unit)

    def renumbered(self, old_ids: Mapping[int, int]) -> Self:
        """Return a view of some of the frames under other ids. `old_ids` has each one's present id, by its new one."""

        def moved(by_id: Mapping[int, Any]) -> dict[int, Any]:
            return {new: by_id[old] for new, old in old_ids.items() if old in by_id}

        view = copy.copy(self)
        view.records, view.true_poses, view._sizes = moved(self.records), moved(self.true_poses), {}
        view._files = {layer: moved(self.files(layer)) for layer in Layer}
        return view

    # Images

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Frame]:
        return parallel_map(self.frame, self.ids)

    def frame(self, frame_id: int) -> Frame:
        """Read a frame, with its depth corrected. `frame.reading` is depth/ as it is stored."""
        stored = self.stored_frame(frame_id)
        return stored.corrected(self.depth_correction(stored.camera))

    def stored_frame(self, frame_id: int, depth_layer: Layer = Layer.DEPTH) -> Frame:
        """Read a frame whose depth is that layer, with no correction."""
        rgb, depth = self.read(Layer.RGB, frame_id), self.read(depth_layer, frame_id)
        record = self.records[frame_id]
        intrinsics = Intrinsics.from_matrix(record.matrix, rgb.shape[1], rgb.shape[0])
        return Frame(frame_id, rgb, depth, intrinsics, record.base_from_camera, record.camera, record.stamp_ns)

    def has(self, layer: Layer, frame_id: int | None = None) -> bool:
        """Whether the layer has an image: that frame's, or any."""
        files = self.files(layer)
        return bool(files) if frame_id is None else frame_id in files

    def read(self, layer: Layer, frame_id: int) -> Array:
        """Read an image as it is stored: depth layers as float32 metres, masks as bool, colour as RGB."""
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
            raise BidcdError(f"{self.path / image_name(layer, frame_id)} is missing.")

    def files(self, layer: Layer) -> dict[int, Path]:
        """Find a layer's images, by frame id."""
        if layer not in self._files:
            self._files[layer] = images.numbered_images(self.path / layer)
        return self._files[layer]

    @cached_property
    def _sizes(self) -> dict[int, tuple[Path, tuple[int, ...]]]:
        """By frame: the image that was read first."""
        return {}

    def _decode(self, layer: Layer, frame_id: int) -> Array:
        return images.read(layer, self._files[layer][frame_id], self.records[frame_id].mm_per_unit)
