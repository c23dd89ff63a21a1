"""Finding the bags and scene folders among a command's inputs."""

from collections.abc import Sequence
from pathlib import Path

from bidcd.bags.storage import is_bag
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.image_folder import ImageFolder
from bidcd.scenes.published import PublishedScene


def recording_name(path: Path) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    return path.name if path.is_dir() else Path(path.name.removesuffix(".zstd")).stem


def is_recording(path: Path) -> bool:
    return SceneFolder.is_at(path) or PublishedScene.is_at(path) or is_bag(path) or ImageFolder.is_at(path)


def open_scene(path: Path) -> SceneFolder | None:
    if SceneFolder.is_at(path):
        return SceneFolder(path)
    return PublishedScene(path) if PublishedScene.is_at(path) else None


def recordings_in(inputs: Sequence[Path]) -> list[Path]:
    """Each input that is a bag or a scene folder, and those directly inside the others, once each."""
    found: dict[Path, Path] = {}
    for path in inputs:
        for recording in [path] if is_recording(path) else _inside(path) or [path]:
            found.setdefault(recording.resolve(), recording)
    return list(found.values())


def _inside(folder: Path) -> list[Path]:
    """The published dataset has its scenes one level further down."""
    inside = sorted(filter(is_recording, folder.glob("[!.]*")))
    return inside or sorted(filter(PublishedScene.is_at, folder.glob("[!.]*/[!.]*")))
