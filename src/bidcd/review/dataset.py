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

from bidcd.errors import BidcdError
from bidcd.progress import Progress
from bidcd.review.alternatives import ALTERNATIVES_FOLDER, alternative_path, is_alternative
from bidcd.review.jobs import Jobs
from bidcd.review.report import refresh_report
from bidcd.review.standing import standing_of
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import CAMERAS_FILE, MESH_FILE, SCENE_FILE, Layer

log = logging.getLogger(__name__)


class Dataset:
    """Each scene is addressed by a key that follows from its path.

    So a page that outlives its server cannot reach another scene, and nothing from a browser becomes a path.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._paths: dict[str, Path] = {}
        self._jobs, self._writing = Jobs(), threading.Lock()
        self._reporter, self._stale_reports = ThreadPoolExecutor(1), set[Path]()
        outlines = self.outlines()
        if not outlines:
            raise BidcdError(f"{folder} holds no scene with ground truth. Name the output folder of bidcd gt.")
        if all(outline["verdict"] == "damaged" for outline in outlines):
            raise BidcdError(outlines[0]["error"])

    def __len__(self) -> int:
        return len(self._paths)

    def outlines(self) -> list[dict[str, Any]]:
        """Look through the folder again, and say briefly how each scene stands."""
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
        with suppress(BidcdError, OSError):  # a damaged one is as good as none, and the next retry replaces it
            if is_alternative((other := _open(path)).info, self.scene(key).info):
                return other
        return None

    def decide(self, key: str, revision: str, changes: dict[str, Any]) -> None:
        """Save the `changes` of `SceneFolder.curate`."""
        self.change(key, revision, lambda scene: scene.curate(**changes))

    def change(self, key: str, revision: str, action: Callable[[SceneFolder], object]) -> None:
        """Do something quick to a scene. Its report follows in the background."""
        with self._as_seen(key, revision) as scene:
            action(scene)
            if scene.path not in self._stale_reports:
                self._stale_reports.add(scene.path)
                self._reporter.submit(self._refresh_report, scene.path)

    def start(self, key: str, revision: str, title: str, work: Callable[[SceneFolder, Progress], object]) -> None:
        """Start long work on a scene. Other changes to it are refused until that ends."""
        with self._as_seen(key, revision) as scene:
            self._jobs.start(key, title, partial(work, scene))

    def close(self) -> None:
        self._reporter.shutdown()
        self._jobs.close()

    @contextmanager
    def _as_seen(self, key: str, revision: str) -> Iterator[SceneFolder]:
        """Open a scene for a change, unless it is busy or no longer the `revision` that was looked at."""
        with self._writing:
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
        latest_job, info_state = self._jobs.latest.get(key), _states(path, SCENE_FILE)
        job, revision = latest_job and vars(latest_job).copy(), _revision(path)
        other_cameras = f"../{ALTERNATIVES_FOLDER}/{path.name}/{CAMERAS_FILE}"
        images = _digest(revision, _states(path, Layer.DEPTH_COMPLETED, other_cameras))
        return {
            "key": key,
            "name": os.fsencode(path.name).decode(errors="replace"),
            "revision": revision,
            "imagesStamp": images,  # changes whenever the scene's pictures may have
            "stamp": _digest(images, info_state, job),  # and this, whenever anything has
            "job": job,
            **_standing(path, info_state),
        }


def _is_result(path: Path) -> bool:
    """Whether a folder is a scene with ground truth, or a damaged scene that may be one."""
    with suppress(OSError):
        if SceneFolder.is_at(path):
            return _standing(path, _states(path, SCENE_FILE))["verdict"] is not None
    return False


@lru_cache(2**14)
def _standing(path: Path, info_file_state: object) -> dict[str, Any]:
    return standing_of(path)


def _open(path: Path) -> SceneFolder:
    return _open_once(path, _states(path, SCENE_FILE, CAMERAS_FILE, *Layer))


@lru_cache(16)
def _open_once(path: Path, states: object) -> SceneFolder:
    return SceneFolder(path)


def _revision(path: Path) -> str:
    """Name one result of fusion. Decisions leave it as it is."""
    return _digest(_states(path, CAMERAS_FILE, MESH_FILE))


def _states(folder: Path, *names: str) -> tuple[tuple[int, int, int] | None, ...]:
    """Tell apart the versions of some of a folder's entries, without reading them."""

    def state(name: str) -> tuple[int, int, int] | None:
        try:
            status = os.stat(f"{folder}/{name}")  # noqa: PTH116 - joining paths would take most of a listing's time
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return tuple(map(state, names))


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
