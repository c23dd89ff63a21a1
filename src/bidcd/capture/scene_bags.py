"""The folder of numbered bags, and the small files in each that let collection carry on."""

import fcntl
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from bidcd.atomic import move_durably, staged_folder, sync, write_atomically
from bidcd.bags.writer import BagWriter
from bidcd.capture.metering import ColourSettings, SceneSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.scenes.json_files import read_json

FORMAT_VERSION = 1
UNFINISHED_FILE = "unfinished.json"
FINISHED_FILE = "collection.json"
TOUR_FILE = "tour.json"
COLOUR_FILE = "colour.json"


@dataclass(frozen=True)
class SceneBag:
    path: Path

    @property
    def number(self) -> int:
        return int(self.path.name.removeprefix("scene_"))

    @property
    def views(self) -> int:
        return len(BagWriter(self.path))

    @property
    def view_files(self) -> list[Path]:
        return BagWriter(self.path).files

    @property
    def is_finished(self) -> bool:
        return (self.path / FINISHED_FILE).is_file()

    @property
    def is_unfinished(self) -> bool:
        """Whether collection began here and did not end. A bag that something else wrote is neither."""
        return (self.path / UNFINISHED_FILE).is_file()

    @property
    def setup(self) -> dict[str, Any]:
        """What must be the same for all of its views."""
        return dict(_read(self.path / (FINISHED_FILE if self.is_finished else UNFINISHED_FILE))["setup"])

    def finish(self) -> None:
        move_durably(self.path / UNFINISHED_FILE, self.path / FINISHED_FILE)

    def load_tour(self) -> Array | None:
        return np.array(_read(self.path / TOUR_FILE)["stops"]) if (self.path / TOUR_FILE).is_file() else None

    def save_tour(self, stops: Array) -> None:
        _write(self.path / TOUR_FILE, {"stops": stops.tolist()})

    def load_colour_settings(self) -> SceneSettings | None:
        if not (path := self.path / COLOUR_FILE).is_file():
            return None
        return {camera: ColourSettings(**values) for camera, values in _read(path)["cameras"].items()}

    def save_colour_settings(self, settings: SceneSettings) -> None:
        _write(self.path / COLOUR_FILE, {"cameras": {camera: asdict(colour) for camera, colour in settings.items()}})


@dataclass(frozen=True)
class BagsFolder:
    path: Path

    @property
    def scenes(self) -> list[SceneBag]:
        named = (path for path in self.path.glob("scene_*") if re.fullmatch(r"scene_[0-9]+", path.name))
        return sorted(map(SceneBag, named), key=lambda scene: scene.number)

    @property
    def unfinished(self) -> SceneBag | None:
        """The last scene, if it is unfinished. No earlier one can still be on the table."""
        return next((scene for scene in self.scenes[-1:] if scene.is_unfinished), None)

    def new_scene(self, setup: dict[str, Any]) -> SceneBag:
        """Begin a scene, under a number that no bag has, nor any result whose bag was deleted."""
        if (last := self.unfinished) and not last.views:
            (last.path / TOUR_FILE).unlink(missing_ok=True)
            _write(last.path / UNFINISHED_FILE, {"setup": setup})
            return last
        taken = [*self.scenes, *BagsFolder(self.path.with_name("dataset")).scenes]
        scene = SceneBag(self.path / f"scene_{max((scene.number + 1 for scene in taken), default=0):04d}")
        with staged_folder(scene.path) as staged:
            _write(staged / UNFINISHED_FILE, {"setup": setup})
        sync(self.path)
        return scene

    def claim(self) -> IO[str]:
        """Keep other recorders out for as long as the returned file is open."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = (self.path / ".lock").open("w")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise BidcdError(
                f"Another recorder is writing to {self.path}. Stop it, or choose another output."
            ) from None
        return lock


def _write(path: Path, values: dict[str, Any]) -> None:
    write_atomically(path, json.dumps({"version": FORMAT_VERSION, **values}).encode())


def _read(path: Path) -> dict[str, Any]:
    values = read_json(path)
    if values.get("version") != FORMAT_VERSION:
        raise BidcdError(f"{path} has format version {values.get('version')}. Upgrade bidcd to read it.")
    return values
