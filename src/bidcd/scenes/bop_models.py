"""A dataset's `models/` folder, which gives every CAD model the one object id that it has in all the scenes."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from bidcd.atomic import locked, move_durably, scratch_beside, write_atomically
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import rigid
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.json_files import read_json
from bidcd.scenes.layout import MODELS_FOLDER
from bidcd.scenes.meshes import read_mesh, write_mesh
from bidcd.scenes.placed_parts import PlacedPart

INFO_FILE = "models_info.json"
MODEL_NAME = re.compile(r"obj_(\d+)\.ply")
SYMMETRY_KEYS = "symmetries_discrete", "symmetries_continuous"
COORDINATE_ROUNDING = 1e-6  # as a share of a mesh's largest coordinate: a few steps of float32
AREA_ROUNDING = 1e-3  # as a share of its area
DIAMETER_TOLERANCE = 0.01  # as a share: two models whose diameters differ by more are not the same


@dataclass(frozen=True, eq=False)
class Symmetries:
    """The rotations that map a model onto itself, in metres in its own frame."""

    discrete: list[Transform]
    continuous: list[Points]  # axes through `centre`
    centre: Points

    def to_values(self) -> dict[str, Any]:
        """Return the entries of models_info.json, in millimetres. A kind that the model lacks is left out."""
        discrete = [rigid(symmetry[:3, :3], 1000 * symmetry[:3, 3]).ravel().tolist() for symmetry in self.discrete]
        continuous = [{"axis": axis.tolist(), "offset": (1000 * self.centre).tolist()} for axis in self.continuous]
        by_key = dict(zip(SYMMETRY_KEYS, (discrete, continuous), strict=True))
        return {key: values for key, values in by_key.items() if values}


def read_entries(folder: Path) -> dict[int, dict[str, Any]]:
    """Read a folder's models_info.json by object id. It is empty if there is none."""
    path = folder / INFO_FILE
    values = read_json(path) if path.is_file() else {}
    if not all(key.isdecimal() and isinstance(entry, dict) for key, entry in values.items()):
        raise BidcdError(f"{path} must hold an object for each model, under its number.")
    return {int(key): entry for key, entry in values.items()}


def bop_id(file: Path) -> int | None:
    """Return the object id that a file's name gives, if it is named as BOP's are."""
    match = MODEL_NAME.fullmatch(file.name)
    return int(match[1]) if match else None


def has_models(dataset: Path, parts: Iterable[PlacedPart]) -> bool:
    """Say whether a dataset has each part's model. It does not if the scene was copied from another dataset."""
    entries = read_entries(dataset / MODELS_FOLDER)
    for part in parts:
        if not (dataset / MODELS_FOLDER / _file_name(part.object_id)).is_file():
            return False
        listed_diameter_mm = entries.get(part.object_id, {}).get("diameter", 0)
        if not math.isclose(listed_diameter_mm, 1000 * part.diameter, rel_tol=DIAMETER_TOLERANCE):
            return False
    return True


class ModelsFolder:
    """A dataset's CAD models. They are only ever added, since scenes refer to them. Use it through `opened`."""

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
        """Look up the id of a mesh that was read from `file`. It is None if the mesh is new.

        A file that has BOP's name, such as obj_000005.ply, can have only the id in that name.
        """
        checksum = _checksum(mesh)
        same_mesh_ids = [object_id for object_id, entry in self._entries.items() if entry.get("checksum") == checksum]
        same_mesh_ids = same_mesh_ids or self._ids_within_rounding(_in_millimetres(mesh))
        named_id = bop_id(file)
        if named_id is None:
            return min(same_mesh_ids, default=None)
        if named_id in same_mesh_ids:
            return named_id

        is_listed = named_id in self._entries
        if file.parent.samefile(self.path):  # the dataset's own file
            return named_id if is_listed else None
        if is_listed or self._file(named_id).exists():
            raise BidcdError(f"{file} is not object {named_id} of {self.path}. Rename it, or write another dataset.")
        return None

    def add(self, mesh: Mesh, file: Path, diameter: float, symmetries: dict[str, Any]) -> int:
        """Store a mesh that `id_of` does not know, given in metres, and return its new id."""
        object_id = bop_id(file)
        if object_id is None:
            object_id = self._next_id()
        mesh_mm = _in_millimetres(mesh)
        entry: dict[str, Any] = {"name": file.name, "checksum": _checksum(mesh), "diameter": 1000 * diameter}
        for axis, coordinates in zip("xyz", mesh_mm.vertices.T, strict=True):
            entry[f"min_{axis}"] = float(coordinates.min())
            entry[f"size_{axis}"] = float(np.ptp(coordinates))
        self._entries[object_id] = entry | symmetries
        in_order = dict(sorted(self._entries.items()))
        write_atomically(self.path / INFO_FILE, json.dumps(in_order).encode() + b"\n")
        self.write_if_missing(object_id, mesh)  # last, since the next run mends an entry that has no file
        return object_id

    def write_if_missing(self, object_id: int, mesh: Mesh) -> None:
        """Write a listed model's file, from its mesh in metres, unless the file is there."""
        target = self._file(object_id)
        if not target.exists():
            with scratch_beside(target) as scratch:
                write_mesh(scratch / target.name, _in_millimetres(mesh))
                move_durably(scratch / target.name, target)

    def _next_id(self) -> int:
        """Choose an id above those of all entries and all files, since a file may have no entry."""
        ids_of_files = [bop_id(path) or 0 for path in self.path.iterdir()]
        return max([*self._entries, *ids_of_files], default=0) + 1

    def _ids_within_rounding(self, mesh_mm: Mesh) -> list[int]:
        """Find the stored models that differ from a mesh only in rounding, or in how polygons became triangles."""
        tolerance = COORDINATE_ROUNDING * np.abs(mesh_mm.vertices).max()
        sizes = np.ptp(mesh_mm.vertices, axis=0)
        stored_sizes = [[entry.get(f"size_{axis}", 0) for axis in "xyz"] for entry in self._entries.values()]
        has_same_size = np.isclose(sizes, np.reshape(stored_sizes, (-1, 3)), rtol=0, atol=2 * tolerance).all(axis=1)
        object_ids = []
        for object_id in compress(self._entries, has_same_size):
            if not self._file(object_id).is_file():
                continue
            stored, _ = read_mesh(self._file(object_id))
            gaps_there, _ = KDTree(stored.vertices).query(mesh_mm.vertices)
            gaps_back, _ = KDTree(mesh_mm.vertices).query(stored.vertices)
            has_same_vertices = max(gaps_there.max(), gaps_back.max()) <= tolerance
            if has_same_vertices and math.isclose(stored.area, mesh_mm.area, rel_tol=AREA_ROUNDING):
                object_ids.append(object_id)
        return object_ids

    def _file(self, object_id: int) -> Path:
        return self.path / _file_name(object_id)


def _file_name(object_id: int) -> str:
    return f"obj_{object_id:06d}.ply"


def _in_millimetres(mesh: Mesh) -> Mesh:
    return Mesh((1000 * mesh.vertices).astype(np.float32), mesh.triangles)


def _checksum(mesh: Mesh) -> str:
    corners = _in_millimetres(mesh).vertices[mesh.triangles]
    return hashlib.sha256(corners.tobytes()).hexdigest()[:16]
