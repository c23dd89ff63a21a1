"""A dataset under review: its scenes worst first, their pictures, and the reviewer's decisions."""

import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Rgb
from bidcd.geometry.transforms import invert
from bidcd.review.report import frame_depths, frame_pictures
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, SCENE_FILE
from bidcd.scenes.meshes import read_mesh

WORST_FIRST = "failed", "suspect", "passed"


class Dataset:
    """Each scene is addressed by a key that follows from its path.

    So a page that outlives its server cannot reach another scene, and nothing from a browser becomes a path.
    """

    def __init__(self, folder: Path, retry: Callable[[SceneFolder], object]) -> None:
        found = [folder.resolve()] if SceneFolder.is_at(folder) else filter(SceneFolder.is_at, folder.glob("[!.]*"))
        scenes = [scene for scene in map(SceneFolder, sorted(found)) if scene.verdict]
        if not scenes:
            raise BidcdError(f"{folder} holds no scene with ground truth. Name the output folder of bidcd gt.")
        scenes.sort(key=_rank)
        self.paths = {_key(scene.path): scene.path for scene in scenes}
        self._retry, self._retries = retry, dict[str, Future[object]]()
        self._worker, self._writing = ThreadPoolExecutor(1), threading.Lock()

    def scene(self, key: str) -> SceneFolder:
        if key not in self.paths:
            raise BidcdError("This scene is not in the dataset that is now under review. Reload the page.")
        return _scene(self.paths[key], _info_file_state(self.paths[key]))

    def outline(self, key: str) -> dict[str, Any]:
        scene, retry = self.scene(key), self._retries.get(key)
        error = retry.exception() if retry and retry.done() else None
        return {
            "key": key,
            "revision": scene.revision,
            "name": scene.path.name,
            "verdict": scene.verdict,
            "decision": scene.curation.decision,
            "preset": scene.info.preset,
            "retrying": bool(retry and not retry.done()),
            "error": error and f"The retry failed. {error}",
        }

    def details(self, key: str) -> dict[str, Any]:
        scene = self.scene(key)
        quality, rejected = scene.quality, scene.rejected_ids
        frames = [
            measures.model_dump()
            | {"id": frame_id, "fault": quality.frame_faults.get(frame_id), "rejected": frame_id in rejected}
            for frame_id, measures in quality.frames.items()
        ]
        frames.sort(key=lambda frame: (not frame["fault"], frame["agreement"]))
        return self.outline(key) | {"findings": [*quality.findings.values(), *scene.curation.lapsed], "frames": frames}

    def pictures(self, key: str, frame_id: int) -> dict[str, Rgb]:
        return _pictures(self.scene(key), frame_id)

    def depths_at(self, key: str, frame_id: int, across: float, down: float) -> dict[str, float]:
        """In millimetres, at a place given in shares of the image."""
        depths = _depths(self.scene(key), frame_id)
        shape = np.array(next(iter(depths.values())).shape)
        pixel = tuple(np.clip(np.nan_to_num([down, across]) * shape, 0, shape - 1).astype(int))
        return {title: round(1000 * float(depth[pixel]), 1) for title, depth in depths.items()}

    def mesh(self, key: str) -> bytes:
        """A uint32 vertex count, float32 positions in the first camera's frame, RGBA colours, uint32 triangles."""
        scene = self.scene(key)
        mesh, colours = read_mesh(scene.path / MESH_FILE)
        mesh = mesh.moved(invert(np.asarray(scene.records[scene.ids[0]].base_from_camera)))
        arrays = np.uint32(len(colours)), mesh.vertices.astype("<f4"), np.pad(colours, ((0, 0), (0, 1)))
        return b"".join(array.tobytes() for array in (*arrays, mesh.triangles.astype("<u4")))

    def decide(self, key: str, revision: str, changes: dict[str, Any]) -> None:
        """Save a decision, unless the scene is no longer the `revision` that was looked at."""
        with self._writing:
            if self.outline(key)["retrying"]:
                raise BidcdError("This scene is being made again. Decide once that is done.")
            scene = SceneFolder(self.paths[key])
            scene.require_revision(revision)
            scene.curate(**changes)

    def retry(self, key: str) -> None:
        with self._writing:
            if not self.outline(key)["retrying"]:
                self._retries[key] = self._worker.submit(self._retry, SceneFolder(self.paths[key]))

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]


def _info_file_state(path: Path) -> tuple[int, int]:
    status = (path / SCENE_FILE).stat()
    return status.st_ino, status.st_mtime_ns


@lru_cache(1024)
def _scene(path: Path, info_file_state: tuple[int, int]) -> SceneFolder:
    return SceneFolder(path)


@lru_cache(4)
def _depths(scene: SceneFolder, frame_id: int) -> dict[str, Depth]:
    return frame_depths(scene, scene.frame(frame_id))


@lru_cache(4)
def _pictures(scene: SceneFolder, frame_id: int) -> dict[str, Rgb]:
    return frame_pictures(scene.frame(frame_id), _depths(scene, frame_id))[0]


def _rank(scene: SceneFolder) -> tuple[int, float]:
    return WORST_FIRST.index(scene.quality.verdict), scene.quality.agreement
