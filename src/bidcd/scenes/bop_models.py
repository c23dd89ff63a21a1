"""A dataset's `models/` folder, which gives every CAD model the one object id that it has in all the scenes."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bidcd.atomic import locked, move_durably, scratch_beside, write_atomically
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import rigid
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MODELS_FOLDER, read_json
from bidcd.scenes.meshes import write_mesh
from bidcd.scenes.placed_parts import PlacedPart

INFO_FILE = "models_info.json"
MODEL_NAME = re.compile(r"obj_(\d+)\.ply")
SYMMETRY_KEYS = "symmetries_discrete", "symmetries_continuous"


@dataclass(frozen=True, eq=False)
class Symmetries:
    """The turns that leave a model as it was, in metres in its own frame."""

    discrete: list[Transform]
    continuous: list[Points]  # axes through `centre`
    centre: Points

    def to_values(self) -> dict[str, Any]:
        discrete = [rigid(turn[:3, :3], 1000 * turn[:3, 3]).ravel().tolist() for turn in self.discrete]
        continuous = [{"axis": axis.tolist(), "offset": (1000 * self.centre).tolist()} for axis in self.continuous]
        return {key: values for key, values in zip(SYMMETRY_KEYS, (discrete, continuous), strict=True) if values}


def read_entries(folder: Path) -> dict[int, dict[str, Any]]:
    """Read a folder's models_info.json by object id. It is empty if there is none."""
    path = folder / INFO_FILE
    values = read_json(path) if path.is_file() else {}
    if not all(key.isdecimal() and isinstance(entry, dict) for key, entry in values.items()):
        raise BidcdError(f"{path} must hold an object for each model, under its number.")
    return {int(key): entry for key, entry in values.items()}


def bop_id(file: Path) -> int | None:
    """Return the object id that a file's name gives, if it is named as BOP's are."""
    return int(match[1]) if (match := MODEL_NAME.fullmatch(file.name)) else None


def has_models(dataset: Path, parts: Iterable[PlacedPart]) -> bool:
    """Whether a dataset lists each part's model, as it does not if the scene came from another."""
    entries = read_entries(dataset / MODELS_FOLDER)
    stored = ((entries.get(part.object_id, {}).get("diameter", 0), 1000 * part.diameter) for part in parts)
    return all(math.isclose(*diameters, rel_tol=0.01) for diameters in stored)


class ModelsFolder:
    """Models are only ever added, since scenes refer to them. Use it through `opened`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = read_entries(path)

    @classmethod
    @contextmanager
    def opened(cls, dataset: Path) -> Iterator["ModelsFolder"]:
        """Keep other runs out of the dataset's folder while it is in use."""
        path = dataset / MODELS_FOLDER
        if SceneFolder.is_at(path):
            raise BidcdError(f"{path} is a scene, but the CAD models must go there. Rename it.")
        path.mkdir(parents=True, exist_ok=True)
        with locked(path, "models"):
            yield cls(path)

    def id_of(self, mesh: Mesh, file: Path) -> int | None:
        """Look up a mesh that was read from a file. A file that BOP's name numbers can have only that id."""
        wanted, checksum = bop_id(file), _checksum(mesh)
        same = [object_id for object_id, entry in self._entries.items() if entry.get("checksum") == checksum]
        if wanted is None:
            return min(same, default=None)
        if wanted in same or (wanted in self._entries and file.parent.samefile(self.path)):
            return wanted
        if wanted in self._entries or (self._file(wanted).exists() and not file.parent.samefile(self.path)):
            raise BidcdError(f"{file} is not object {wanted} of {self.path}. Rename it, or write another dataset.")
        return None

    def add(self, mesh: Mesh, file: Path, diameter: float, symmetries: dict[str, Any]) -> int:
        """Store a mesh that `id_of` does not know, given in metres, and return its new id."""
        taken = [*self._entries, *(bop_id(path) or 0 for path in self.path.iterdir())]
        object_id = max(taken, default=0) + 1 if (wanted := bop_id(file)) is None else wanted
        in_mm, target = _in_millimetres(mesh), self._file(object_id)
        if not target.exists():
            with scratch_beside(target) as scratch:
                write_mesh(scratch / target.name, in_mm)
                move_durably(scratch / target.name, target)

        entry: dict[str, Any] = {"name": file.name, "checksum": _checksum(mesh), "diameter": 1000 * diameter}
        for axis, values in zip("xyz", in_mm.vertices.T, strict=True):
            entry |= {f"min_{axis}": float(values.min()), f"size_{axis}": float(np.ptp(values))}
        self._entries[object_id] = entry | symmetries
        write_atomically(self.path / INFO_FILE, json.dumps(dict(sorted(self._entries.items()))).encode() + b"\n")
        return object_id

    def _file(self, object_id: int) -> Path:
        return self.path / f"obj_{object_id:06d}.ply"


def _in_millimetres(mesh: Mesh) -> Mesh:
    return Mesh((1000 * mesh.vertices).astype(np.float32), mesh.triangles)


def _checksum(mesh: Mesh) -> str:
    corners = _in_millimetres(mesh).vertices[mesh.triangles]
    return hashlib.sha256(corners.tobytes()).hexdigest()[:16]
