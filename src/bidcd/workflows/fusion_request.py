"""Describing what a run of `bidcd gt` asks for, so that a result of the same request need not be made again."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from bidcd.config.cell import Cell
from bidcd.config.parts import PartsFolder
from bidcd.groundtruth.cad.library import cad_files, fingerprint
from bidcd.scenes import images
from bidcd.scenes.bop_models import has_models
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import FusionRequest, PartsRequest
from bidcd.scenes.layout import MODELS_FOLDER
from bidcd.scenes.placed_parts import PartPlace

# A folder of CAD models, False for no models, or None for the cell's.
PartsOption: TypeAlias = PartsFolder | Path | str | Literal[False] | None

METHOD_VERSION = 3  # raise it with every release whose ground truth is better, so that old results are made again
FINGERPRINT_DIGITS = 16


def input_fingerprint(source: Path, target: Path) -> str:
    """Hash the names, sizes and times of a recording's files. Reading them would take nearly as long as fusing them.

    `target` is where the result goes, which may be inside the recording's folder.
    """
    dataset = target.parent.resolve()
    is_dataset_inside = dataset.is_relative_to(source.resolve())
    results = (dataset / target.name, dataset / MODELS_FOLDER) if is_dataset_inside else ()
    facts = []
    for file in _files_of(source):
        name = file.relative_to(source)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_result = any(file.resolve().is_relative_to(folder) for folder in results)
        if not (is_hidden or is_result):
            status = file.stat()
            facts.append((str(name), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:FINGERPRINT_DIGITS]


def with_parts(
    request: FusionRequest, parts: PartsOption, cell: Cell | None, removed: Sequence[PartPlace]
) -> FusionRequest:
    """Add the CAD models to a request, if the option or the cell names any."""
    folder = _parts_folder(parts, cell)
    if folder is None:
        return request
    parts_request = PartsRequest(source=folder, files=fingerprint(cad_files(folder)), removed=tuple(removed))
    return request.model_copy(update={"parts": parts_request})


def is_up_to_date(scene: SceneFolder, request: FusionRequest, parts: PartsOption, removed: Sequence[PartPlace]) -> bool:
    """Whether a scene is the whole result of a request, to which `with_parts` has not yet been applied."""
    stored = scene.info.request
    if stored is None or stored.model_copy(update={"parts": None}) != request:
        return False
    # The recording's own cell may name the CAD folder. The scene has that cell, so the recording need not be opened.
    if stored != with_parts(request, parts, scene.cell, removed):
        return False
    return not lacks_weights(scene) and not _lacks_models(scene)


def lacks_weights(scene: SceneFolder) -> bool:
    """Whether a scene failed because a download did. No preset cures that, and a later run may."""
    return scene.info.quality is not None and "segmenter" in scene.info.quality.findings


def _files_of(source: Path) -> list[Path]:
    """List a recording's files, with the images in a folder such as `depth/` that is a link to somewhere else."""
    if not source.is_dir():
        return [source]
    entries = set(source.rglob("*"))  # which does not follow links
    for link in filter(Path.is_symlink, source.iterdir()):
        entries.update(image for image in link.glob("*") if image.suffix.lower() in images.SUFFIXES)
    return sorted(filter(Path.is_file, entries))


def _lacks_models(scene: SceneFolder) -> bool:
    """Whether the dataset's `models/` has lost a model that the scene refers to."""
    return bool(scene.placed_parts) and not has_models(scene.path.parent, scene.placed_parts)


def _parts_folder(parts: PartsOption, cell: Cell | None) -> PartsFolder | None:
    if parts is False:
        return None
    if parts is None:
        return cell.parts if cell else None
    folder = parts if isinstance(parts, PartsFolder) else PartsFolder(folder=str(parts))
    return folder.found_from(Path())
