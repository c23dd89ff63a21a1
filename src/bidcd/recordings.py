"""A recording is a bag or a scene folder: either gives frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bidcd.bags.bag import Bag
from bidcd.bags.storage import is_bag
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.published import PublishedScene

TRUTH_FOLDER = "truth"  # in a simulated bag: a scene folder with only the true layers


class Frames(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Frame]: ...

    def some(self, which: slice) -> Iterator[Frame]:
        """Without decoding the others."""


@dataclass(frozen=True)
class Recording:
    path: Path
    frames: Frames
    cell: Cell
    truth: SceneFolder | None

    @property
    def name(self) -> str:
        return recording_name(self.path)

    def require_depth(self, has_depth: Iterable[bool]) -> None:
        """Goes through all of `has_depth`, one for each frame."""
        if not sum(has_depth):
            raise BidcdError(f"No frame of {self.path} has any depth. Is the scene within the camera's range?")


def recording_name(path: Path) -> str:
    path = path.resolve() if path.name in ("", "..") else path
    return path.name if path.is_dir() else Path(path.name.removesuffix(".zstd")).stem


def is_recording(path: Path) -> bool:
    return SceneFolder.is_at(path) or PublishedScene.is_at(path) or is_bag(path)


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


def open_recording(path: Path | str, cell: Cell | None = None) -> Recording:
    """What `cell` sets takes the place of what was stored with the recording."""
    path = Path(path)
    if not path.exists():
        raise BidcdError(f"{path} does not exist.")
    frames: SceneFolder | Bag
    if (scene := open_scene(path)) is not None:
        frames, truth = scene, scene.truth
    elif is_bag(path):
        frames = Bag(path, cell.base_frame if cell else None)
        truth = SceneFolder(path / TRUTH_FOLDER) if SceneFolder.is_at(path / TRUTH_FOLDER) else None
    else:
        raise BidcdError(f"{path} is neither a bag (.mcap, .db3 or .bag) nor a scene folder (scene_camera.json).")
    if not len(frames):
        raise BidcdError(f"{path} holds no frames.")
    return Recording(path, frames, (frames.cell or Cell()).overridden_by(cell), truth)
