"""Finding the bags and scene folders among a command's inputs."""

from collections.abc import Sequence
from pathlib import Path

from bidcd.bags.storage import is_bag
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.image_folder import ImageFolder
from bidcd.scenes.published import PublishedScene
from bidcd.user_files import list_folder

MAX_WRAPPERS = 3  # folders that hold only one other, as unpacking an archive leaves them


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
    """List each input that is a recording, and the recordings inside the others, once each."""
    found: dict[Path, Path] = {}
    for path in inputs:
        inside = [] if is_recording(path) else recordings_inside(path)
        for recording in inside or [path]:  # an input that holds none stays, so that opening it says what is wrong
            found.setdefault(recording.resolve(), recording)
    return list(found.values())


def recordings_inside(folder: Path) -> list[Path]:
    """List the recordings directly in a folder. If it has none and holds only one other folder, look in that one."""
    for _ in range(MAX_WRAPPERS + 1):
        entries = list_folder(folder)
        if recordings := [entry for entry in entries if _is_recording_entry(entry)]:
            return recordings
        subfolders = [entry for entry in entries if entry.is_dir()]
        if len(subfolders) != 1:
            return _published_scenes_in(subfolders)
        (folder,) = subfolders
    return []


def _is_recording_entry(entry: Path) -> bool:
    """Do as `is_recording`, but quickly for a plain file, of which a folder may have very many."""
    return is_recording(entry) if entry.is_dir() else is_bag(entry)


def _published_scenes_in(groups: list[Path]) -> list[Path]:
    """The published dataset has its scenes in groups, one level further down."""
    return [entry for group in groups for entry in list_folder(group) if entry.is_dir() and PublishedScene.is_at(entry)]
