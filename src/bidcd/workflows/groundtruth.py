"""Making or updating one recording's scene in a dataset."""

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from bidcd.atomic import clear_abandoned, locked, replace_folder, require_free, scratch_beside
from bidcd.config.cell import Cell
from bidcd.config.groundtruth import Preset
from bidcd.errors import BidcdError
from bidcd.geometry.workspace import Workspace
from bidcd.progress import Progress, silent
from bidcd.recordings import open_recording, recording_name
from bidcd.review.alternatives import ALTERNATIVES_FOLDER
from bidcd.review.report import refresh_report, write_report
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import FusionRequest, read_info
from bidcd.scenes.layout import REPORT_FILE, SCENE_FILE
from bidcd.scenes.placed_parts import PartPlace
from bidcd.workflows.carrying import carry_over
from bidcd.workflows.fusing import FusionJob
from bidcd.workflows.fusion_request import METHOD_VERSION, PartsOption, input_fingerprint, is_up_to_date, with_parts
from bidcd.workflows.known_parts import Catalogue


def make_ground_truth(
    source: Path | str,
    dataset: Path | str,
    *,
    cell: Cell | None = None,
    preset: Preset | None = None,
    workspace: Workspace | None = None,
    parts: PartsOption = None,
    removed_parts: Sequence[PartPlace] | None = None,
    name: str | None = None,
    aside: Path | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Fuse a bag or a posed scene folder into `dataset/<its name>/`, which appears whole or not at all.

    A result of the same input, settings and method is left as it is. If another run is at work on the scene, this one
    waits for it.

    Args:
        cell: Overrides the recording's own.
        preset: By default `lenient`, and then `strict` if the scene fails.
        workspace: In metres in the base frame. By default it is the cell's, or else inferred.
        parts: A folder of CAD models to place. By default it is the cell's, and `False` places none.
        removed_parts: Places at which no model may be put. By default they are those of the earlier result.
        name: The scene's, by default that of the recording.
        aside: A new folder for a second result. The earlier one then stays.
    """
    source, dataset = Path(source), Path(dataset)
    target = dataset / (name or recording_name(source))
    if not source.exists():
        raise BidcdError(f"{source} does not exist.")
    if target.resolve() == source.resolve():
        raise BidcdError(f"The result would replace its own input, {target}. Choose another output folder.")

    dataset.mkdir(parents=True, exist_ok=True)
    with _fusion_lock(target):
        clear_abandoned(target)
        clear_abandoned(dataset / ALTERNATIVES_FOLDER)
        old = _earlier_result(source, target)
        old_curation = old.curation if old else Curation()
        if removed_parts is None:
            removed_parts = old_curation.removed_parts
        request = FusionRequest(
            input=input_fingerprint(source, target),
            method_version=METHOD_VERSION,
            cell=cell.to_values() if cell else None,
            preset=preset or old_curation.preset,
            workspace=workspace.limits.ravel().tolist() if workspace else None,
        )
        if old and not aside and is_up_to_date(old, request, parts, removed_parts):
            _refresh_stale_report(old)
            return old

        recording = open_recording(source, cell)
        if recording.why_not_fusable:
            raise BidcdError(recording.why_not_fusable)
        request = with_parts(request, parts, recording.cell, removed_parts)
        catalogue = Catalogue.of(request.parts.source, target, removed_parts) if request.parts else None
        # A second result records its preset, so that later runs keep to that once it has become the scene.
        curation = Curation(removed_parts=removed_parts, preset=preset if aside else None)
        job = FusionJob(recording, request, workspace, catalogue, curation, progress)

        output = aside or target
        with scratch_beside(output) as scratch:
            new = job.run(scratch, target.name)
            write_report(new)
            if old and not aside:
                _replace_scene(target, new, scratch)
            else:
                require_free(output)
                new.path.rename(output)
        return SceneFolder(output)


def make_aside(scene: SceneFolder, preset: Preset, aside: Path, progress: Progress = silent) -> SceneFolder:
    """Fuse a scene's input with another preset and otherwise the same options, into the new folder `aside`."""
    with _opened_for_fusion(scene) as stored:
        request = stored.info.request
        source = Path(stored.info.source or "")
        if request and source.exists() and input_fingerprint(source, stored.path) != request.input:
            raise BidcdError(f"{source} has changed since it was fused. Run bidcd gt on it first.")
        return _make_again(stored, preset=preset, aside=aside, progress=progress)


def remove_placements(scene: SceneFolder, instances: Sequence[int], progress: Progress = silent) -> SceneFolder:
    """Fuse a scene again without some of its `placed_parts`, given by index. Later runs leave them out too."""
    places = _places(scene)
    for instance in instances:
        if instance not in range(len(places)):
            raise BidcdError(f"{scene.path} has no placed part {instance}.")
    removed = [places[instance] for instance in sorted(set(instances))]
    with _opened_for_fusion(scene) as stored:
        if _places(stored) != places:
            raise BidcdError(f"{scene.path} has changed since it was opened, so nothing was removed. Open it again.")
        return _make_again(stored, removed_parts=(*stored.curation.removed_parts, *removed), progress=progress)


def restore_placements(scene: SceneFolder, places: Sequence[PartPlace], progress: Progress = silent) -> SceneFolder:
    """Fuse a scene again, and let models be put at some of the places in its `curation.removed_parts`."""
    with _opened_for_fusion(scene) as stored:
        still_removed = [place for place in stored.curation.removed_parts if place not in places]
        return _make_again(stored, removed_parts=still_removed, progress=progress)


@contextmanager
def _opened_for_fusion(scene: SceneFolder) -> Iterator[SceneFolder]:
    """Read a scene again once no other run is fusing it, so that what such a run changed is not undone."""
    path = scene.path.resolve()
    with _fusion_lock(path):
        yield SceneFolder(path)


def _make_again(scene: SceneFolder, **changes: Any) -> SceneFolder:
    """Repeat the call of `make_ground_truth` that made a scene, with these options changed."""
    request, source = scene.info.request, scene.info.source
    if request is None or source is None:
        raise BidcdError(f"{scene.path} is not a result of bidcd gt.")
    options: dict[str, Any] = {
        "cell": None if request.cell is None else Cell.checked(request.cell, scene.path),
        "preset": request.preset,
        "workspace": Workspace.from_limits(request.workspace) if request.workspace else None,
        "parts": request.parts.source if request.parts else False,
    }
    return make_ground_truth(source, scene.path.parent, name=scene.path.name, **(options | changes))


def _fusion_lock(scene: Path) -> AbstractContextManager[None]:
    """Keep other runs from fusing a scene. Decisions can still be saved, since they take only the scene's own lock."""
    name_hash = zlib.crc32(os.fsencode(scene.name))  # the name itself could make the lock file's too long
    return locked(scene.parent, f"gt-{name_hash:08x}")


def _places(scene: SceneFolder) -> list[PartPlace]:
    return [part.place for part in scene.placed_parts]


def _earlier_result(source: Path, target: Path) -> SceneFolder | None:
    """Open the scene that a new result may replace. Raises if anything else is in the way."""
    if SceneFolder.is_at(target):
        info = read_info(target)
        is_adapted_copy = info.adapted is not None and info.request is None
        if info.source == str(source.resolve()) and not is_adapted_copy:
            return SceneFolder(target)
    require_free(target)
    return None


def _replace_scene(target: Path, new: SceneFolder, scratch: Path) -> None:
    """Put a finished scene in place of the one at `target`, with all that the user added to that one."""
    # The old scene is read again under its lock, so that a decision made during the fusion is carried over too.
    with SceneFolder(target).locked():
        carry_over(SceneFolder(target), new)
        refresh_report(new.path)  # to show what was carried over
        replace_folder(target, new.path, scratch)


def _refresh_stale_report(scene: SceneFolder) -> None:
    """Mend the report of a scene whose last writer was killed before it got to that."""
    with suppress(FileNotFoundError):  # the user may have removed the report
        if (scene.path / REPORT_FILE).stat().st_mtime_ns < (scene.path / SCENE_FILE).stat().st_mtime_ns:
            refresh_report(scene.path)
