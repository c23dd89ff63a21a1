"""One recording to one finished scene folder."""

import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

from bidcd.atomic import clear_abandoned, locked, replace_folder, require_free, scratch_beside
from bidcd.config.cell import Cell
from bidcd.config.groundtruth import Preset
from bidcd.errors import BidcdError
from bidcd.geometry.workspace import Workspace
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recording_name
from bidcd.review.report import refresh_report, write_report
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import FusionRequest, SceneInfo, read_info
from bidcd.scenes.layout import FUSION_LAYERS, MESH_FILE, REPORT_FILE, Layer
from bidcd.scoring import accuracy_summary
from bidcd.workflows.carrying import carry_over
from bidcd.workflows.deriving import DerivedScene, derived_info
from bidcd.workflows.fusing import write_layers

METHOD_VERSION = 2  # raise it with every release whose ground truth is better, so that old results are made again


def make_ground_truth(
    source: Path | str,
    dataset: Path | str,
    *,
    cell: Cell | None = None,
    preset: Preset | None = None,
    workspace: Workspace | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Fuse a bag or a posed scene folder into `dataset/<its name>/`, which appears whole or not at all.

    A result of the same input, settings and method is left as it is. Without a preset, a scene that fails with
    `lenient` is tried with `strict`. If another run is at work on the scene, this one waits for it.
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
        request = FusionRequest(
            input=_fingerprint(source, dataset),
            method_version=METHOD_VERSION,
            cell=cell.to_values() if cell else None,
            preset=preset or (old.curation.preset if old else None),
            workspace=workspace.limits.ravel().tolist() if workspace else None,
        )
        if old and old.info.request == request and not _lacks_weights(old):
            return old
        recording = open_recording(source, cell)
        if recording.why_not_fusable:
            raise BidcdError(recording.why_not_fusable)
        fusion = _Fusion(recording, request, workspace, progress)
        with scratch_beside(target) as scratch:
            _publish(fusion.best_attempt(scratch, target.name), target, scratch, replaces=old is not None)
        return SceneFolder(target)


def fuse_again(scene: SceneFolder, preset: Preset, target: Path, progress: Progress = silent) -> None:
    """Fuse a scene's input as it was asked for, but with `preset`, into `target`. The scene stays as it is."""
    request, source = scene.info.request, Path(scene.info.source or "")
    if request is None or recording_name(source) != scene.path.name:
        raise BidcdError(f"{scene.path} is not a result of bidcd gt under its own name.")
    if not source.exists() or _fingerprint(source, scene.path.parent) != request.input:
        raise BidcdError(f"Its input, {source}, is gone or has changed. Run bidcd gt on the input first.")
    cell = None if request.cell is None else Cell.checked(request.cell, scene.path)
    workspace = Workspace.from_limits(request.workspace) if request.workspace else None
    request = request.model_copy(update={"preset": preset, "method_version": METHOD_VERSION})
    fusion = _Fusion(open_recording(source, cell), request, workspace, progress)
    with scratch_beside(target) as scratch:
        result = fusion.best_attempt(scratch, target.name)
        write_report(result)
        replace_folder(target, result.path, scratch)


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
        writer = DerivedScene(self.recording, folder, replaces=(*FUSION_LAYERS, MESH_FILE, REPORT_FILE))
        results = write_layers(self.recording, settings, workspace, writer, self.progress)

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
