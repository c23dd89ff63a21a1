"""One recording to one finished scene folder."""

import hashlib
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bidcd.atomic import clear_abandoned, locked, replace_folder, require_free, scratch_beside
from bidcd.config.cell import Cell
from bidcd.config.groundtruth import Preset
from bidcd.config.parts import PartsFolder
from bidcd.errors import BidcdError
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.cad.library import cad_files, fingerprint
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recording_name
from bidcd.review.report import refresh_report, write_report
from bidcd.scenes.bop_models import has_models
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import FusionRequest, PartsRequest, SceneInfo, read_info
from bidcd.scenes.layout import ANNOTATIONS, FUSION_LAYERS, MESH_FILE, REPORT_FILE, Layer
from bidcd.scenes.placed_parts import PartPlace
from bidcd.scoring import accuracy_summary
from bidcd.workflows.carrying import carry_over
from bidcd.workflows.deriving import DerivedScene, derived_info
from bidcd.workflows.fusing import write_layers
from bidcd.workflows.known_parts import Catalogue

METHOD_VERSION = 2  # raise it with every release whose ground truth is better, so that old results are made again


def make_ground_truth(
    source: Path | str,
    dataset: Path | str,
    *,
    cell: Cell | None = None,
    preset: Preset | None = None,
    workspace: Workspace | None = None,
    parts: PartsFolder | Path | str | Literal[False] | None = None,
    removed_parts: Sequence[PartPlace] | None = None,
    aside: Path | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Fuse a bag or a posed scene folder into `dataset/<its name>/`, which appears whole or not at all.

    A result of the same input, settings and method is left as it is. Without a preset, a scene that fails with
    `lenient` is tried with `strict`. If another run is at work on the scene, this one waits for it.
    `parts` is a folder of CAD models to place, which by default is the cell's; `False` places none. `removed_parts`
    are the places to leave as they were fused, which by default are those of the earlier result.
    With `aside`, the result goes to that new folder instead, and the earlier one stays.
    """
    source, dataset = Path(source), Path(dataset)
    target = dataset / recording_name(source)
    if not source.exists():
        raise BidcdError(f"{source} does not exist.")
    if target.resolve() == source.resolve():
        raise BidcdError(f"The result would replace its own input, {target}. Choose another output folder.")

    dataset.mkdir(parents=True, exist_ok=True)
    with locked(dataset, f"gt-{zlib.crc32(os.fsencode(target.name)):08x}"):
        clear_abandoned(dataset)
        old = _earlier_result(source, target)
        if removed_parts is None:
            removed_parts = old.curation.removed_parts if old else ()
        request = FusionRequest(
            input=_fingerprint(source, dataset),
            method_version=METHOD_VERSION,
            cell=cell.to_values() if cell else None,
            preset=preset or (old.curation.preset if old else None),
            workspace=workspace.limits.ravel().tolist() if workspace else None,
        )
        # The recording's own cell may name the folder. While the rest is unchanged, the old result has that cell.
        if old and not aside and old.info.request and old.info.request.model_copy(update={"parts": None}) == request:
            with_parts = _with_parts(request, _chosen_folder(parts, old.cell), removed_parts)
            if old.info.request == with_parts and not _lacks_weights(old) and not _lacks_models(old):
                return old
        recording = open_recording(source, cell)
        if recording.why_not_fusable:
            raise BidcdError(recording.why_not_fusable)
        folder = _chosen_folder(parts, recording.cell)
        request = _with_parts(request, folder, removed_parts)
        catalogue = Catalogue.of(folder, target, removed_parts) if folder else None
        fusion = _Fusion(recording, request, workspace, catalogue, Curation(removed_parts=removed_parts), progress)
        output = aside or target
        with scratch_beside(output) as scratch:
            _publish(fusion.best_attempt(scratch, target.name), output, scratch, replaces=old is not None and not aside)
        return SceneFolder(output)


def make_aside(scene: SceneFolder, preset: Preset, aside: Path, progress: Progress = silent) -> SceneFolder:
    """Fuse a scene's input as it was asked for, but with `preset`, into the new folder `aside`."""
    source = Path(scene.info.source or "")
    if scene.info.request and source.exists() and _fingerprint(source, scene.path.parent) != scene.info.request.input:
        raise BidcdError(f"{source} has changed since it was fused. Run bidcd gt on it first.")
    return make_again(scene, preset=preset, aside=aside, progress=progress)


def remove_placements(scene: SceneFolder, instances: Sequence[int]) -> SceneFolder:
    """Make a scene again from its source without some of its `placed_parts`, which later runs then leave out too."""
    if unknown := [instance for instance in instances if instance not in range(len(scene.placed_parts))]:
        raise BidcdError(f"{scene.path} has no placed part {unknown[0]}.")
    stored = SceneFolder(scene.path)
    if [part.place for part in stored.placed_parts] != [part.place for part in scene.placed_parts]:
        raise BidcdError(f"{scene.path} has changed since it was opened, so nothing was removed. Open it again.")
    removed = (scene.placed_parts[instance].place for instance in sorted(set(instances)))
    return make_again(stored, removed_parts=(*stored.curation.removed_parts, *removed))


def make_again(scene: SceneFolder, **changes: Any) -> SceneFolder:
    """Make a scene as it was asked for, but for these options of `make_ground_truth`."""
    request, source = scene.info.request, Path(scene.info.source or "")
    if request is None or recording_name(source) != scene.path.name:
        raise BidcdError(f"{scene.path} is not a result of bidcd gt under its own name.")
    options: dict[str, Any] = {
        "cell": None if request.cell is None else Cell.checked(request.cell, scene.path),
        "preset": request.preset,
        "workspace": Workspace.from_limits(request.workspace) if request.workspace else None,
        "parts": request.parts.source if request.parts else False,
    }
    return make_ground_truth(source, scene.path.parent, **options | changes)


def _chosen_folder(given: PartsFolder | Path | str | Literal[False] | None, cell: Cell | None) -> PartsFolder | None:
    if given is False:
        return None
    if given is None:
        return cell.parts if cell else None
    return (given if isinstance(given, PartsFolder) else PartsFolder(folder=str(given))).found_from(Path())


def _with_parts(request: FusionRequest, folder: PartsFolder | None, removed: Sequence[PartPlace]) -> FusionRequest:
    if folder is None:
        return request
    parts = PartsRequest(source=folder, files=fingerprint(cad_files(folder)), removed=tuple(removed))
    return request.model_copy(update={"parts": parts})


def _earlier_result(source: Path, target: Path) -> SceneFolder | None:
    """Open the scene that a new result may replace. Raises if anything else is in the way."""
    if SceneFolder.is_at(target):
        info = read_info(target)
        is_adapted_copy = info.adapted is not None and info.request is None
        if info.source == str(source.resolve()) and not is_adapted_copy:
            return SceneFolder(target)
    require_free(target)
    return None


def _lacks_weights(scene: SceneFolder) -> bool:
    """Whether the scene failed for want of a download, which no preset cures and a later run may."""
    return scene.info.quality is not None and "segmenter" in scene.info.quality.findings


def _lacks_models(scene: SceneFolder) -> bool:
    """Whether the dataset's `models/` has lost a model that the scene refers to."""
    return bool(scene.placed_parts) and not has_models(scene.path.parent, scene.placed_parts)


def _fingerprint(source: Path, dataset: Path) -> str:
    """From names, sizes and times, since reading the files would take nearly as long as fusing them."""
    files = sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]
    is_dataset_inside = dataset.resolve().is_relative_to(source.resolve())
    facts = []
    for file in files:
        name = file.relative_to(source)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_result = is_dataset_inside and file.resolve().is_relative_to(dataset.resolve() / recording_name(source))
        if not (is_hidden or is_result):
            facts.append((str(name), file.stat().st_size, file.stat().st_mtime_ns))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class _Fusion:
    recording: Recording
    request: FusionRequest
    workspace: Workspace | None
    catalogue: Catalogue | None
    curation: Curation
    progress: Progress

    def best_attempt(self, scratch: Path, name: str) -> SceneFolder:
        """Fuse the recording in `scratch`: with the preset that was asked for, or with `strict` if only that passes."""
        first = self._attempt(scratch / "first" / name, self.request.preset or "lenient")
        if first.verdict != "failed" or self.request.preset or _lacks_weights(first):
            return first
        try:
            strict = self._attempt(scratch / "strict" / name, "strict")
        except BidcdError:  # strict may filter everything away
            return first
        return first if strict.verdict == "failed" else strict

    def _attempt(self, folder: Path, preset: Preset) -> SceneFolder:
        cell = self.recording.cell
        settings, workspace = cell.groundtruth.on_preset(preset), self.workspace or cell.workspace
        # An input's own annotations are passed on, unless they make way for new ones or are of an earlier fusion.
        annotations = ANNOTATIONS if self.catalogue or self.recording.info.known_parts else ()
        writer = DerivedScene(self.recording, folder, replaces=(*FUSION_LAYERS, MESH_FILE, REPORT_FILE, *annotations))
        results = write_layers(self.recording, settings, workspace, writer, self.progress, self.catalogue)

        derived = derived_info(self.recording)
        info = SceneInfo(
            source=derived.source,
            cell=derived.cell,
            depth_corrections=derived.depth_corrections,
            adapted=derived.adapted,
            request=self.request,
            preset=preset,
            settings=settings.model_dump(),
            workspace_inferred=workspace is None,
            curation=self.curation,
        )
        writer.finish(info.updated(**derived.own_entries | results))
        scene = SceneFolder(folder)
        if self.recording.truth:
            scene.update_info(accuracy=accuracy_summary(scene))
        return scene


def _publish(new: SceneFolder, target: Path, scratch: Path, *, replaces: bool) -> None:
    """Move a finished scene to `target`, with its report and with all that the user added to the one that was there."""
    write_report(new)
    if not replaces:
        require_free(target)
        new.path.rename(target)
        return
    # The old scene is read again under its lock, so that a decision made during the fusion is carried over too.
    with SceneFolder(target).locked():
        clear_abandoned(target)  # a killed `complete` may have moved the user's files aside
        carry_over(SceneFolder(target), new)
        replace_folder(target, new.path, scratch)
    if new.curation != Curation() or (target / Layer.DEPTH_COMPLETED).exists():
        refresh_report(target)  # for what was carried over
