"""A dataset under review: its scenes as they are on the disk now, and a reviewer's changes to them."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from bidcd.atomic import clear_abandoned
from bidcd.errors import BidcdError
from bidcd.progress import Progress
from bidcd.review.alternatives import ALTERNATIVES_FOLDER, alternative_path, is_alternative
from bidcd.review.jobs import JobQueue
from bidcd.review.report import refresh_report
from bidcd.review.status import read_status
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import CAMERAS_FILE, MESH_FILE, SCENE_FILE, Layer

MAX_CACHED_STATUSES = 2**14
MAX_OPEN_SCENES = 16

FileState = tuple[int, int, int] | None  # inode, size and time of modification, or None if the file is missing

log = logging.getLogger(__name__)


class Dataset:
    """The scenes of a folder, each under a key that is a hash of its path.

    With such keys, a page that outlives its server cannot reach another scene, and nothing from a browser becomes a
    path. Every change names the `revision` that the reviewer saw, and is refused if the scene was fused again since.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._paths: dict[str, Path] = {}
        self._jobs = JobQueue()
        self._change_lock = threading.Lock()
        self._report_writer = ThreadPoolExecutor(1)
        self._stale_reports: set[Path] = set()

        with suppress(OSError):  # a dataset may be read-only
            clear_abandoned(self.folder)  # this puts back a scene whose replacement was killed
        outlines = self.outlines()
        if not outlines:
            raise BidcdError(f"{folder} holds no scene with ground truth. Name the output folder of bidcd gt.")
        if all(outline["verdict"] == "damaged" for outline in outlines):
            raise BidcdError(outlines[0]["error"])

    def __len__(self) -> int:
        return len(self._paths)

    def outlines(self) -> list[dict[str, Any]]:
        """Look through the folder again, and give each scene's outline: its entry in the page's list."""
        candidates = [self.folder] if SceneFolder.is_at(self.folder) else sorted(self.folder.glob("[!.]*"))
        found = {_digest(path): path for path in candidates if _is_result(path)}
        self._paths = found
        return [self._outline(key, path) for key, path in found.items()]

    def outline(self, key: str) -> dict[str, Any]:
        return self._outline(key, self.path(key))

    def path(self, key: str) -> Path:
        if key not in self._paths:
            raise BidcdError("This scene is not in the dataset that is now under review.")
        return self._paths[key]

    def scene(self, key: str) -> SceneFolder:
        return _open(self.path(key))

    def alternative(self, key: str) -> SceneFolder | None:
        """Open the scene's result with the other preset, if there is one."""
        path = alternative_path(self.path(key))
        with suppress(BidcdError, OSError):  # a damaged one counts as missing, and the next retry replaces it
            other = _open(path)
            if is_alternative(other.info, self.scene(key).info):
                return other
        return None

    def decide(self, key: str, revision: str, changes: dict[str, Any]) -> None:
        """Save a reviewer's decision. `changes` are the keyword arguments of `SceneFolder.curate`."""
        self.change(key, revision, lambda scene: scene.curate(**changes))

    def change(self, key: str, revision: str, action: Callable[[SceneFolder], object]) -> None:
        """Make a quick change to a scene, and then update its report in the background."""
        with self._opened_for_change(key, revision) as scene:
            action(scene)
            if scene.path not in self._stale_reports:
                self._stale_reports.add(scene.path)
                self._report_writer.submit(self._refresh_report, scene.path)

    def start(self, key: str, revision: str, title: str, work: Callable[[SceneFolder, Progress], object]) -> None:
        """Start long work on a scene. Other changes to it are refused until that ends."""
        with self._opened_for_change(key, revision) as scene:
            self._jobs.start(key, title, partial(work, scene))

    def close(self) -> None:
        self._report_writer.shutdown()
        self._jobs.close()

    @contextmanager
    def _opened_for_change(self, key: str, revision: str) -> Iterator[SceneFolder]:
        """Open a scene for a change, unless it is busy or no longer the `revision` that was looked at."""
        with self._change_lock:
            if self._jobs.is_busy(key):
                raise BidcdError("The scene is being fused again. Decide once that is done.")
            scene = SceneFolder(self.path(key).resolve())
            if revision != _revision(scene.path):
                raise BidcdError("The scene has changed since it was shown. Look at it again.")
            yield scene

    def _refresh_report(self, path: Path) -> None:
        self._stale_reports.discard(path)
        try:
            refresh_report(path)
        except (BidcdError, OSError) as error:
            log.warning("The report of %s is out of date. %s", path, error)

    def _outline(self, key: str, path: Path) -> dict[str, Any]:
        latest_job = self._jobs.latest.get(key)
        info_state = _file_states(path, SCENE_FILE)
        job = vars(latest_job).copy() if latest_job else None
        revision = _revision(path)
        alternatives_cameras = f"../{ALTERNATIVES_FOLDER}/{path.name}/{CAMERAS_FILE}"
        images_stamp = _digest(revision, _file_states(path, Layer.DEPTH_COMPLETED, alternatives_cameras))
        return {
            "key": key,
            "name": os.fsencode(path.name).decode(errors="replace"),
            "revision": revision,
            "imagesStamp": images_stamp,  # changes whenever the scene's pictures may have changed
            "stamp": _digest(images_stamp, info_state, job),  # changes whenever anything has changed
            "job": job,
            **_cached_status(path, info_state),
        }


def _is_result(path: Path) -> bool:
    """Tell whether a folder is a scene with ground truth, or a damaged scene that may have some."""
    with suppress(OSError):
        if SceneFolder.is_at(path):
            status = _cached_status(path, _file_states(path, SCENE_FILE))
            return status["verdict"] is not None
    return False


@lru_cache(MAX_CACHED_STATUSES)
def _cached_status(path: Path, file_states: tuple[FileState, ...]) -> dict[str, Any]:
    """Read a scene's status again only if its `file_states` have changed."""
    return read_status(path)


def _open(path: Path) -> SceneFolder:
    return _cached_scene(path, _file_states(path, SCENE_FILE, CAMERAS_FILE, *Layer))


@lru_cache(MAX_OPEN_SCENES)
def _cached_scene(path: Path, file_states: tuple[FileState, ...]) -> SceneFolder:
    """Open a scene again only if its `file_states` have changed."""
    return SceneFolder(path)


def _revision(path: Path) -> str:
    """Give a hash that changes when a scene is fused again, but not when it is decided on."""
    return _digest(_file_states(path, CAMERAS_FILE, MESH_FILE))


def _file_states(folder: Path, *names: str) -> tuple[FileState, ...]:
    """Identify the present versions of some of a folder's entries, without reading them."""

    def file_state(name: str) -> FileState:
        try:
            stat = os.stat(f"{folder}/{name}")  # noqa: PTH116 - joining paths would take most of a listing's time
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    return tuple(map(file_state, names))


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]
