"""Which of a scene folder's files bidcd wrote. All the others are the user's, and so is one that has changed since."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from bidcd.atomic import PARTIAL, write_atomically
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.json_files import read_json
from bidcd.scenes.layout import (
    CAMERAS_FILE,
    COMPLETION_LAYERS,
    MANIFEST_FILE,
    MESH_FILE,
    REPORT_FILE,
    SCENE_FILE,
    TRUE_CAMERAS_FILE,
    Layer,
    image_name,
)

BOOKKEEPING = Path(SCENE_FILE), Path(MANIFEST_FILE)  # these two are always bidcd's
CHUNK_BYTES = 2**24
VERSION_1_LAYERS = Layer.RGB, Layer.DEPTH, Layer.DEPTH_CLEAN, Layer.DEPTH_GT, Layer.MASK_WORKSPACE, Layer.GT_SUPPORT
# Version 1 wrote the mesh and the cameras last, so a file that changed more than this after them was edited.
FINISHING_TIME_S = 10


def folder_entries(folder: Path) -> list[Path]:
    """List a scene's files, links and empty folders, relative to it. Scratch folders and bookkeeping are left out."""
    entries = (path.relative_to(folder) for path in _walk(folder))
    return [entry for entry in entries if entry not in BOOKKEEPING]


def record_written(scene: SceneFolder, files: Iterable[Path]) -> None:
    """Add files that bidcd has just written into a finished scene to its manifest. They are relative to the scene."""
    _write_manifest(scene.path, _read_manifest(scene) | _checksums(scene.path, files))


def write_and_record(scene: SceneFolder, file: Path, content: bytes) -> None:
    """Write a file, relative to a finished scene, so that it counts as bidcd's wherever this is cut off."""
    pending = {f"{PARTIAL}{file.as_posix()}": f"{zlib.crc32(content):08x}"}
    _write_manifest(scene.path, _read_manifest(scene) | pending)
    write_atomically(scene.path / file, content)
    record_written(scene, [file])


def record_all_as_written(folder: Path) -> None:
    """Start the manifest of a folder that bidcd has just filled."""
    _write_manifest(folder, _checksums(folder, folder_entries(folder)))


def written_files(scene: SceneFolder) -> set[Path]:
    """Find the files that are still as bidcd wrote them, relative to the scene."""
    recorded = _read_manifest(scene)
    listed = [entry for entry in folder_entries(scene.path) if entry.as_posix() in recorded]
    current = _checksums(scene.path, listed)
    return {Path(name) for name, checksum in current.items() if checksum == recorded[name]}


def is_as_written(scene: SceneFolder, file: Path) -> bool:
    """Say whether one file, relative to the scene, is among its `written_files`."""
    name = file.as_posix()
    recorded = _read_manifest(scene).get(name)
    return recorded is not None and recorded == _checksums(scene.path, [file]).get(name)


def added_entries(scene: SceneFolder) -> list[Path]:
    """List the entries that bidcd never wrote, relative to the scene. Edited files of bidcd's are not among them."""
    recorded = _read_manifest(scene)
    return [entry for entry in folder_entries(scene.path) if entry.as_posix() not in recorded]


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(PARTIAL):
            continue
        if path.is_dir() and not path.is_symlink() and any(path.iterdir()):
            yield from _walk(path)
        else:
            yield path


def _read_manifest(scene: SceneFolder) -> dict[str, str]:
    """Read the checksums by file name."""
    path = scene.path / MANIFEST_FILE
    if path.is_file():
        return _without_pending(scene.path, read_json(path))
    return _checksums(scene.path, _written_by_version_1(scene))


def _without_pending(folder: Path, recorded: dict[str, str]) -> dict[str, str]:
    """Settle the entries of a `write_and_record` that was cut off, by whether its file arrived."""
    settled = {name: checksum for name, checksum in recorded.items() if not name.startswith(PARTIAL)}
    for key in recorded.keys() - settled.keys():
        name = key.removeprefix(PARTIAL)
        if _checksums(folder, [Path(name)]).get(name) == recorded[key]:
            settled[name] = recorded[key]
    return settled


def _written_by_version_1(scene: SceneFolder) -> list[Path]:
    """Infer what version 1 wrote, which kept no manifest, from the scene's frames and the files' times."""
    if scene.info.source is None:
        return []

    def images_of(layers: Iterable[Layer]) -> list[Path]:
        return [image_name(layer, frame_id) for layer in layers for frame_id in scene.ids]

    fused = [*images_of(VERSION_1_LAYERS), Path(MESH_FILE), Path(CAMERAS_FILE)]
    if scene.info.accuracy:  # the truth came with the input, and not from the user
        fused += [*images_of([Layer.DEPTH_TRUE, Layer.MASK_OBJECTS]), Path(TRUE_CAMERAS_FILE)]
    times = {name: (scene.path / name).stat().st_mtime for name in fused if (scene.path / name).is_file()}
    finished = min(times[Path(CAMERAS_FILE)], times.get(Path(MESH_FILE), math.inf))
    unedited = [name for name, time in times.items() if time <= finished + FINISHING_TIME_S]
    return [*unedited, *images_of(COMPLETION_LAYERS), Path(REPORT_FILE)]


def _write_manifest(folder: Path, checksums: dict[str, str]) -> None:
    write_atomically(folder / MANIFEST_FILE, json.dumps(checksums, indent=0, sort_keys=True).encode() + b"\n")


def _checksums(folder: Path, entries: Iterable[Path]) -> dict[str, str]:
    """Compute the checksum of each entry that is a plain file, by name."""
    files = (entry for entry in entries if (folder / entry).is_file() and not (folder / entry).is_symlink())
    return {file.as_posix(): _crc32(folder / file) for file in files}


def _crc32(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"
