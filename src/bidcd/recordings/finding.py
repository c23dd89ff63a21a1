"""Finding the bags and scene folders among a command's inputs."""

from collections.abc import Sequence
from pathlib import Path

from bidcd.bags.storage import is_bag
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.image_folder import ImageFolder
from bidcd.scenes.published import PublishedScene


def recording_name(path: Path) -> str:
    """Name a recording after its folder, or after its file without the suffixes."""
    path = path.resolve() if path.name in ("", "..") else path
    return path.name if path.is_dir() else Path(path.name.removesuffix(".zstd")).stem


def is_recording(path: Path) -> bool:
    return SceneFolder.is_at(path) or PublishedScene.is_at(path) or is_bag(path) or ImageFolder.is_at(path)


def open_scene(path: Path) -> SceneFolder | None:
    """Open a scene folder or a published scene. None if `path` is neither."""
    if SceneFolder.is_at(path):
        return SceneFolder(path)
    return PublishedScene(path) if PublishedScene.is_at(path) else None


def recordings_in(inputs: Sequence[Path]) -> list[Path]:
    """List each input that is a recording, and the recordings directly inside the others, once each."""
    found: dict[Path, Path] = {}
    for path in inputs:
        inside = [] if is_recording(path) else _recordings_inside(path)
        for recording in inside or [path]:  # an input that holds none stays, so that opening it says what is wrong
            found.setdefault(recording.resolve(), recording)
    return list(found.values())


def _recordings_inside(folder: Path) -> list[Path]:
    if children := sorted(filter(is_recording, folder.glob("[!.]*"))):
        return children
    # The published dataset has its scenes one level further down.
    return sorted(filter(PublishedScene.is_at, folder.glob("[!.]*/[!.]*")))
