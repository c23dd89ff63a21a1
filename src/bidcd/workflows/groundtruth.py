"""One recording to one finished scene folder."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

from bidcd.atomic import scratch_beside, staged_folder
from bidcd.config.cell import Cell
from bidcd.config.groundtruth import Preset
from bidcd.errors import BidcdError
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.pipeline import Pipeline
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording, recording_name
from bidcd.review.report import write_report
from bidcd.scenes.folder import SceneFolder, read_info
from bidcd.scenes.layout import Layer
from bidcd.scenes.writer import SceneWriter
from bidcd.scoring import accuracy_summary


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

    A result of the same input and settings is left as it is. Without a preset, a scene that fails with `lenient` is
    tried with `strict`.
    """
    source = Path(source)
    target, origin = Path(dataset) / recording_name(source), str(source.resolve())
    if target.resolve() == Path(origin):
        raise BidcdError(f"The result would replace its own input, {target}. Choose another output folder.")
    old = SceneFolder(target) if target.is_dir() and read_info(target).get("source") == origin else None
    preset = preset or (old.curation.preset if old else None)
    request = {
        "input": _fingerprint(source),
        "cell": cell and cell.to_values(),
        "preset": preset,
        "workspace": workspace and workspace.limits.ravel().tolist(),
    }
    if old and old.info.get("request") == request:
        return old
    recording = open_recording(source, cell)
    with staged_folder(target, replace=old is not None) as staged:
        info = {"source": origin, "request": request}
        scene = _fuse(recording, staged, info, preset or "lenient", workspace, progress)
        if scene.verdict == "failed" and preset is None:
            _keep_strict_if_it_passes(recording, staged, info, workspace, progress)
        if old:
            _carry_over(SceneFolder(target), SceneFolder(staged))
        write_report(SceneFolder(staged))
    return SceneFolder(target)


def retry_strict(scene: SceneFolder) -> SceneFolder:
    """Make a scene again from its source, as it was asked for but with `strict`, which later runs then keep to."""
    if "request" not in scene.info or recording_name(source := Path(scene.info["source"])) != scene.path.name:
        raise BidcdError(f"{scene.path} is not a result of bidcd gt under its own name.")
    request = scene.info["request"]
    cell = None if request["cell"] is None else Cell.checked(request["cell"], scene.path)
    workspace = request["workspace"] and Workspace.from_limits(request["workspace"])
    strict = make_ground_truth(source, scene.path.parent, cell=cell, preset="strict", workspace=workspace)
    strict.curate(preset="strict")
    return strict


def _fingerprint(source: Path) -> str:
    """From names, sizes and times, since reading the files would take nearly as long as fusing them."""
    if not source.exists():
        raise BidcdError(f"{source} does not exist.")
    files = sorted(filter(Path.is_file, source.rglob("[!.]*"))) if source.is_dir() else [source]
    facts = [(str(file.relative_to(source)), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _fuse(
    recording: Recording,
    folder: Path,
    info: dict[str, Any],
    preset: Preset,
    workspace: Workspace | None,
    progress: Progress,
) -> SceneFolder:
    settings, workspace = recording.cell.groundtruth.on_preset(preset), workspace or recording.cell.workspace
    writer = SceneWriter(folder)
    info = info | {"cell": recording.cell.to_values(), "preset": preset, "settings": settings.model_dump()}
    with scratch_beside(folder) as spool:
        info |= Pipeline(recording, settings, writer, spool, progress).run(workspace)
    writer.finish(info | {"workspace_inferred": workspace is None})
    scene = SceneFolder(folder)
    if recording.truth:
        scene.update_info(accuracy=accuracy_summary(scene))
    return scene


def _keep_strict_if_it_passes(
    recording: Recording, staged: Path, info: dict[str, Any], workspace: Workspace | None, progress: Progress
) -> None:
    with scratch_beside(staged) as scratch:
        try:
            passes = _fuse(recording, scratch / "strict", info, "strict", workspace, progress).verdict != "failed"
        except BidcdError:  # strict may filter everything away
            return
        if passes:
            staged.rename(scratch / "lenient")
            (scratch / "strict").rename(staged)


def _carry_over(old: SceneFolder, new: SceneFolder) -> None:
    """Keep whatever the user has added to an earlier result, and decided about it."""
    is_same_input = old.info.get("request", {}).get("input") == new.info["request"]["input"]

    def copy_if_absent(source: str, target: str) -> None:
        is_outdated = not is_same_input and Path(source).parent.name in list(Layer) and Path(source).stem.isdecimal()
        if not (os.path.lexists(target) or is_outdated):
            shutil.copy2(source, target)

    shutil.copytree(old.path, new.path, symlinks=True, dirs_exist_ok=True, copy_function=copy_if_absent)
    if "curation" in old.info:
        new.update_info(curation=old.info["curation"])
