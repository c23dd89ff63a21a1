"""One recording to one finished scene folder."""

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
from bidcd.recordings import open_recording
from bidcd.review.report import write_report
from bidcd.scenes.folder import SceneFolder, read_info
from bidcd.scenes.writer import SceneWriter
from bidcd.scoring import accuracy_summary


def make_ground_truth(
    source: Path | str,
    dataset: Path | str,
    *,
    cell: Cell | None = None,
    preset: Preset = "lenient",
    workspace: Workspace | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Fuse a bag or a posed scene folder into `dataset/<its name>/`, which appears whole or not at all."""
    recording = open_recording(source, cell)
    target = Path(dataset) / recording.name
    origin = str(recording.path.resolve())
    if target.resolve() == Path(origin):
        raise BidcdError(f"The result would replace its own input, {target}. Choose another output folder.")
    is_rerun = target.is_dir() and read_info(target).get("source") == origin
    settings = recording.cell.groundtruth.on_preset(preset)
    workspace = workspace or recording.cell.workspace
    with staged_folder(target, replace=is_rerun) as staged, scratch_beside(target) as spool:
        writer = SceneWriter(staged)
        info: dict[str, Any] = {"source": origin, "cell": recording.cell.to_values(), "preset": preset}
        info |= {"settings": settings.model_dump(), "workspace_inferred": workspace is None}
        info |= Pipeline(recording, settings, writer, spool, progress).run(workspace)
        writer.finish(info)
        if recording.truth:
            writer.finish(info | {"accuracy": accuracy_summary(SceneFolder(staged))})
        write_report(SceneFolder(staged))
        if is_rerun:
            _carry_over(target, staged)
    return SceneFolder(target)


def _carry_over(old: Path, new: Path) -> None:
    """Keep whatever the user has added to an earlier result."""

    def copy_if_absent(source: str, target: str) -> None:
        if not os.path.lexists(target):
            shutil.copy2(source, target)

    shutil.copytree(old, new, symlinks=True, dirs_exist_ok=True, copy_function=copy_if_absent)
