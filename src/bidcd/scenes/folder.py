"""A scene folder: its frames, together with what its scene.json says about them."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from bidcd.atomic import locked, write_atomically
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.scenes.camera_records import read_records
from bidcd.scenes.curation import Curation
from bidcd.scenes.info import read_info
from bidcd.scenes.layout import CAMERAS_FILE, SCENE_FILE
from bidcd.scenes.placed_parts import PlacedPart
from bidcd.scenes.quality import Quality, Verdict
from bidcd.scenes.stored_frames import StoredFrames


class SceneFolder(StoredFrames):
    """A scene with its calibration, its quality and a person's decisions. Iterating gives its frames in order of id."""

    def __init__(self, path: Path | str) -> None:
        path = Path(path)
        if not self.is_at(path):
            raise BidcdError(f"{path} is not a scene folder: it has no {CAMERAS_FILE}.")
        self.info = read_info(path)
        super().__init__(path, read_records(path / CAMERAS_FILE))

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / CAMERAS_FILE).is_file()

    def __iter__(self) -> Iterator[Frame]:
        return parallel_map(self.frame, self.ids)

    def frame(self, frame_id: int) -> Frame:
        """Read a frame, with its depth corrected. `frame.reading` is depth/ as it is stored."""
        stored = self.stored_frame(frame_id)
        return stored.corrected(self.depth_correction(stored.camera))

    def depth_correction(self, camera: str) -> DepthCorrection:
        """Look up what turns a camera's depth/ into true depth: the scene's own correction, or else the cell's."""
        cell_correction = self.cell.depth_correction(camera) if self.cell else NO_CORRECTION
        return self.info.depth_corrections.get(camera, cell_correction)

    @property
    def cell(self) -> Cell | None:
        return self.info.cell

    @property
    def workspace(self) -> Workspace | None:
        """The workspace that ground truth was made in, or else the cell's."""
        if self.info.workspace:
            return Workspace.from_limits(self.info.workspace)
        return self.cell.workspace if self.cell else None

    @property
    def placed_parts(self) -> tuple[PlacedPart, ...]:
        """The CAD models that `bidcd gt` placed. A part's index here is its instance number in BOP's files."""
        return self.info.known_parts.placed if self.info.known_parts else ()

    # Quality and curation

    @property
    def quality(self) -> Quality:
        """The quality record. Unlike `info.quality`, it raises an error if the scene has none."""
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
        """The frames to train on. A scene has none if a person rejected it, or if it failed and nobody accepted it."""
        decision = self.curation.decision
        if decision == "rejected" or (decision is None and self.verdict == "failed"):
            return []
        return sorted(set(self.records) - self.rejected_ids)

    @property
    def rejected_ids(self) -> set[int]:
        """The frames that a person rejected, and those that the quality check rejected and nobody kept."""
        automatic = self.info.quality.rejected_frames if self.info.quality else []
        marks = dict.fromkeys(automatic, False) | self.curation.frames
        return {frame_id for frame_id, is_used in marks.items() if not is_used}

    @property
    def overruled_findings(self) -> set[str]:
        """The findings that accepting this scene overrules. There are none unless it failed."""
        return set(self.quality.findings) if self.verdict == "failed" else set()

    @property
    def revision(self) -> str:
        """A hash of what a decision is about: the input, its frames, and the findings that it failed with."""
        fingerprint = self.info.request.input if self.info.request else None
        frames = [(frame_id, record.camera, record.stamp_ns) for frame_id, record in self.records.items()]
        facts = self.info.source, fingerprint, frames, sorted(self.overruled_findings)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]

    # Changing scene.json

    def locked(self) -> AbstractContextManager[None]:
        """Keep other threads and processes from changing or replacing the scene."""
        return locked(self.path, "scene")

    def curate(self, unmark: Collection[int] = (), **changes: Any) -> None:
        """Save keys of `Curation`, such as a `decision`, a `preset` or marks of `frames`.

        New marks join the earlier ones, and the frames in `unmark` lose theirs. Nothing is saved if the folder has
        come to hold other data since it was opened.
        """
        given = Curation.checked(changes, "The decision")
        if unknown := sorted(set(given.frames) - set(self.records)):
            raise BidcdError(f"{self.path} has no frame {unknown[0]}.")
        with self.locked():
            on_disk = SceneFolder(self.path)
            on_disk.require_revision(self.revision)
            self._save_info(curation=on_disk.curation.changed_by(given, unmark))

    def require_revision(self, revision: str) -> None:
        if revision != self.revision:
            raise BidcdError(f"{self.path} has changed since it was opened, so nothing was saved. Open it again.")

    def update_info(self, **entries: Any) -> None:
        """Save these entries of scene.json, and leave the others as they are on the disk."""
        with self.locked():
            self._save_info(**entries)

    def _save_info(self, **entries: Any) -> None:
        self.info = read_info(self.path).updated(**entries)
        write_atomically(self.path / SCENE_FILE, self.info.encoded())
