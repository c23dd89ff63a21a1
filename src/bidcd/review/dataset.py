"""A dataset under review: its scenes worst first, their pictures, and the reviewer's decisions."""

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
from bidcd.review.results import Result
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, SCENE_FILE
from bidcd.scenes.meshes import read_mesh

WORST_FIRST = "failed", "suspect", "passed"


class Dataset:
    """Scenes are named by their place in `paths`, so that nothing from a browser becomes a path."""

    def __init__(self, folder: Path, retry: Callable[[SceneFolder], object]) -> None:
        found = [folder.resolve()] if SceneFolder.is_at(folder) else filter(SceneFolder.is_at, folder.glob("[!.]*"))
        scenes = [scene for scene in map(SceneFolder, sorted(found)) if scene.verdict]
        if not scenes:
            raise BidcdError(f"{folder} holds no scene with ground truth. Name the output folder of bidcd gt.")
        scenes.sort(key=_rank)
        self.paths = [scene.path for scene in scenes]
        self._retry, self._retries = retry, dict[int, Future[object]]()
        self._worker, self._writing = ThreadPoolExecutor(1), threading.Lock()

    def scene(self, index: int) -> SceneFolder:
        return _scene(self.paths[index], _revision(self.paths[index]))

    def outline(self, index: int) -> dict[str, Any]:
        scene, retry = self.scene(index), self._retries.get(index)
        error = retry.exception() if retry and retry.done() else None
        return {
            "name": scene.path.name,
            "verdict": scene.verdict,
            "decision": scene.curation.decision,
            "preset": scene.info["preset"],
            "retrying": bool(retry and not retry.done()),
            "error": error and f"The retry failed. {error}",
        }

    def details(self, index: int) -> dict[str, Any]:
        scene = self.scene(index)
        quality, rejected = Result.of(scene).quality, scene.rejected_ids
        frames = [
            measures.model_dump() | {"id": key, "fault": quality.frame_faults.get(key), "rejected": key in rejected}
            for key, measures in quality.frames.items()
        ]
        frames.sort(key=lambda frame: (not frame["fault"], frame["agreement"]))
        return self.outline(index) | {"findings": list(quality.findings.values()), "frames": frames}

    def pictures(self, index: int, frame_id: int) -> dict[str, Rgb]:
        return _pictures(self.scene(index), frame_id)

    def depths_at(self, index: int, frame_id: int, across: float, down: float) -> dict[str, float]:
        """In millimetres, at a place given in shares of the image."""
        depths = _depths(self.scene(index), frame_id)
        shape = np.array(next(iter(depths.values())).shape)
        pixel = tuple(np.clip(np.nan_to_num([down, across]) * shape, 0, shape - 1).astype(int))
        return {title: round(1000 * float(depth[pixel]), 1) for title, depth in depths.items()}

    def mesh(self, index: int) -> bytes:
        """A uint32 vertex count, float32 positions in the first camera's frame, RGBA colours, uint32 triangles."""
        scene = self.scene(index)
        mesh, colours = read_mesh(scene.path / MESH_FILE)
        mesh = mesh.moved(invert(np.asarray(scene.records[scene.ids[0]].base_from_camera)))
        arrays = np.uint32(len(colours)), mesh.vertices.astype("<f4"), np.pad(colours, ((0, 0), (0, 1)))
        return b"".join(array.tobytes() for array in (*arrays, mesh.triangles.astype("<u4")))

    def decide(self, index: int, changes: dict[str, Any]) -> None:
        with self._writing:
            if self.outline(index)["retrying"]:
                raise BidcdError("This scene is being made again. Decide once that is done.")
            scene = SceneFolder(self.paths[index])
            frames = scene.curation.model_dump(mode="json")["frames"] | changes.get("frames", {})
            scene.curate(**changes | {"frames": frames})

    def retry(self, index: int) -> None:
        with self._writing:
            if not self.outline(index)["retrying"]:
                self._retries[index] = self._worker.submit(self._retry, SceneFolder(self.paths[index]))

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)


def _revision(path: Path) -> tuple[int, int]:
    status = (path / SCENE_FILE).stat()
    return status.st_ino, status.st_mtime_ns


@lru_cache(1024)
def _scene(path: Path, revision: tuple[int, int]) -> SceneFolder:
    return SceneFolder(path)


@lru_cache(4)
def _depths(scene: SceneFolder, frame_id: int) -> dict[str, Depth]:
    return frame_depths(scene, frame_id)


@lru_cache(4)
def _pictures(scene: SceneFolder, frame_id: int) -> dict[str, Rgb]:
    return frame_pictures(scene, frame_id, _depths(scene, frame_id))[0]


def _rank(scene: SceneFolder) -> tuple[int, float]:
    quality = Result.of(scene).quality
    return WORST_FIRST.index(quality.verdict), quality.agreement
