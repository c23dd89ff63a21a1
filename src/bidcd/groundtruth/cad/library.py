"""Reading and checking a folder of CAD files."""

import hashlib
import logging
from functools import cache
from pathlib import Path

import numpy as np

from bidcd.config.parts import METRES_PER_UNIT, PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.mesh import Mesh
from bidcd.groundtruth.cad.model import CadModel
from bidcd.parallel import parallel_map
from bidcd.scenes.meshes import read_mesh

MESH_SUFFIXES = ".stl", ".obj", ".ply"
UNREAD_SUFFIXES = (
    *(".step", ".stp", ".iges", ".igs", ".x_t", ".sldprt", ".ipt", ".catpart", ".prt", ".f3d", ".fcstd"),  # solids
    *(".3mf", ".glb", ".gltf", ".dae", ".fbx", ".off"),  # meshes
)
MAX_MODELS = 1000
MAX_FILE_MB = 250
MIN_SIZE, MAX_SIZE = 0.005, 1.5  # metres across
MIN_THICKNESS = 1e-5  # metres
FINGERPRINT_DIGITS = 16

log = logging.getLogger(__name__)


def cad_files(parts: PartsFolder) -> list[Path]:
    """List a folder's mesh files in the order of their names, without the hidden ones that macOS leaves there."""
    folder = Path(parts.folder)
    if not folder.exists():
        raise BidcdError(f"The CAD folder {folder} does not exist. Give another with --parts, or use --no-parts.")
    entries = sorted(folder.glob("[!.]*")) if folder.is_dir() else [folder]
    files = [path for path in entries if path.suffix.lower() in MESH_SUFFIXES]
    exported = {path.stem for path in files}
    unreadable = [path for path in entries if path.suffix.lower() in UNREAD_SUFFIXES]
    unread = [path.name for path in unreadable if path.stem not in exported]
    advice = f" Other formats are not read: export {', '.join(unread)} as STL." if unread else ""
    if not files:
        raise BidcdError(f"{folder} holds no STL, OBJ or PLY file.{advice}")
    if len(files) > MAX_MODELS:
        raise BidcdError(f"{folder} holds {len(files)} models, and the limit is {MAX_MODELS}.")
    for path in files:
        if path.stat().st_size > MAX_FILE_MB * 1e6:
            raise BidcdError(f"{path} is past the limit of {MAX_FILE_MB} MB. Export it with fewer triangles.")
    if unread:
        _warn_once(f"Some of {folder} is left out.{advice}")
    return files


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def fingerprint(files: list[Path]) -> str:
    """Return a hash of the files' names and content."""
    names_and_hashes = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    return hashlib.sha256(ascii(names_and_hashes).encode()).hexdigest()[:FINGERPRINT_DIGITS]


def read_models(parts: PartsFolder) -> list[CadModel]:
    """Read every model of a folder, in the order of `cad_files`."""
    return list(parallel_map(lambda path: read_model(path, parts.unit), cad_files(parts)))


def read_model(path: Path, unit: str) -> CadModel:
    """Read a mesh file whose lengths are in `unit` as a model in metres. Refuses a mesh that cannot be a part."""
    mesh, _ = read_mesh(path)
    mesh = Mesh(mesh.vertices * METRES_PER_UNIT[unit], mesh.triangles)
    mesh = mesh.keeping(np.linalg.norm(mesh.area_vectors, axis=1) > 0)
    if not len(mesh.triangles):
        raise BidcdError(f"{path} has no surface: all of its triangles are lines or points.")
    model = CadModel(path.name, mesh)
    extents = np.ptp(model.centred.vertices, axis=0)
    _check_size(path, extents.max(), unit)
    if extents.min() < MIN_THICKNESS:
        raise BidcdError(f"{path} is flat. A part needs a thickness.")
    return model


def _check_size(path: Path, size: float, unit: str) -> None:
    """Refuse a model whose length in metres is implausible, and name the units that would make it plausible."""
    if MIN_SIZE <= size <= MAX_SIZE:
        return
    size_in_file = size / METRES_PER_UNIT[unit]
    fitting = [other for other, metres in METRES_PER_UNIT.items() if MIN_SIZE <= size_in_file * metres <= MAX_SIZE]
    advice = f" If it is in {' or '.join(fitting)}, say so with --parts-unit, or in the cell file." if fitting else ""
    limits = f"{1000 * MIN_SIZE:g} mm to {MAX_SIZE:g} m"
    raise BidcdError(f"{path} is {size_in_file:.5g} {unit} long, but a part must be {limits}.{advice}")
