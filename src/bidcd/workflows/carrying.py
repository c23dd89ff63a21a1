"""Carrying a user's files and decisions from a scene to the one that is about to replace it."""

import filecmp
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

import numpy as np

from bidcd.atomic import sync
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.images import frame_id_of
from bidcd.scenes.layout import COMPLETION_LAYERS, KEPT_FOLDER, Layer
from bidcd.scenes.manifest import folder_entries, record_written, written_files
from bidcd.scoring import record_completed_residuals

DEPTH_TOLERANCE = 1e-4  # metres: one step of stored depth
POSE_TOLERANCE = 1e-6  # for each element of the matrix

log = logging.getLogger(__name__)


def carry_over(old: SceneFolder, new: SceneFolder, **own_curation: object) -> None:
    """Give `new` what the user added to `old`, and those decisions that are about data which `new` still holds.

    `own_curation` has the entries of `Curation` that `new` gets in place of the carried ones.
    """
    written = written_files(old)
    completed = {entry for entry in written if entry.parts[0] in COMPLETION_LAYERS}
    added = [entry for entry in folder_entries(old.path) if entry not in written]

    has_added_images = any(frame_id_of(entry) is not None for entry in added)
    has_decisions = old.curation.decision or old.curation.frames
    needs_frames = has_added_images or has_decisions or completed  # matching them may read every image
    new_ids = _match_frames(old, new) if needs_frames else {}

    _carry_files(old.path, added, new.path, new_ids)
    if _is_same_data(old, new, new_ids):
        carried = _carry_completion(old, new, completed)
        record_written(new, carried)
        record_completed_residuals(SceneFolder(new.path))
    curation = _carried_curation(old, new, new_ids).model_copy(update=own_curation)
    new.update_info(**old.info.own_entries, curation=curation)


def carry_into_layers(scene: SceneFolder, layers: Collection[Layer], staged: Path) -> None:
    """Copy the user's files from some of a scene's layer folders into those in `staged`, which will replace them.

    The frames' own images are not among them, since replacing those is what was asked for.
    """
    for entry in folder_entries(scene.path):
        is_in_layer = len(entry.parts) > 1 and entry.parts[0] in layers
        if is_in_layer and not os.path.lexists(staged / entry):
            _copy_as_it_is(scene.path / entry, staged / entry)


def _has_same_input(old: SceneFolder, new: SceneFolder) -> bool:
    """Whether both scenes were fused from the very same files."""
    if old.info.request is None or new.info.request is None:
        return False
    return old.info.request.input == new.info.request.input


def _match_frames(old: SceneFolder, new: SceneFolder) -> dict[int, int]:
    """Map each old frame's id to that of the new frame with the same camera, stamp and images, if there is one."""
    unmatched = defaultdict(list)
    for frame_id, record in new.records.items():
        unmatched[record.camera, record.stamp_ns].append(frame_id)
    new_ids = {}
    for old_id, record in old.records.items():
        candidates = unmatched[record.camera, record.stamp_ns]
        # There are several only if frames have no stamps. Such a frame has most likely kept its number.
        for new_id in sorted(candidates, key=lambda candidate: abs(candidate - old_id)):
            if _has_same_input(old, new) or _has_same_images(old, old_id, new, new_id):
                new_ids[old_id] = new_id
                candidates.remove(new_id)
                break
    return new_ids


def _has_same_images(old: SceneFolder, old_id: int, new: SceneFolder, new_id: int) -> bool:
    try:
        if not np.array_equal(old.read(Layer.RGB, old_id), new.read(Layer.RGB, new_id)):
            return False
        old_depth = old.read(Layer.DEPTH, old_id)
        new_depth = new.read(Layer.DEPTH, new_id)
    except BidcdError:  # the old image is gone or damaged, which may be why the scene is fused again
        return False
    return np.allclose(old_depth, new_depth, rtol=0, atol=DEPTH_TOLERANCE)


def _is_same_data(old: SceneFolder, new: SceneFolder, new_ids: Mapping[int, int]) -> bool:
    """Whether both scenes have the same frames under the same ids, and the arm reported the same poses for them."""
    if old.ids != new.ids or any(new_ids.get(frame_id) != frame_id for frame_id in old.ids):
        return False
    if _has_same_input(old, new):
        return True
    return all(
        _is_same_pose(old.records[frame_id].reported_pose, new.records[frame_id].reported_pose) for frame_id in old.ids
    )


def _is_same_pose(first: Transform | None, second: Transform | None) -> bool:
    return first is not None and second is not None and np.allclose(first, second, rtol=0, atol=POSE_TOLERANCE)


def _carried_curation(old: SceneFolder, new: SceneFolder, new_ids: Mapping[int, int]) -> Curation:
    """Keep the decisions that still hold, and add a sentence to `lapsed` for each that does not."""
    decision = old.curation.decision
    lapsed = list(old.curation.lapsed)
    new_failures = sorted(new.overruled_findings - old.overruled_findings)
    if decision and not _is_same_data(old, new, new_ids):
        lapsed.append(f"It was {decision} before its input changed.")
        decision = None
    elif decision == "accepted" and new_failures:
        lapsed.append(f"It was accepted before it failed with: {', '.join(new_failures)}.")
        decision = None

    marks = {new_ids[old_id]: is_used for old_id, is_used in old.curation.frames.items() if old_id in new_ids}
    lost_ids = sorted(set(old.curation.frames) - set(new_ids))
    if lost_ids:
        lapsed.append(f"Marked frames are no longer in its input: the former {', '.join(map(str, lost_ids))}.")
    return old.curation.model_copy(
        update={
            "decision": decision,
            "frames": marks,
            "lapsed": tuple(lapsed),
            "removed_parts": new.curation.removed_parts,
        }
    )


def _carry_files(old: Path, entries: list[Path], new: Path, new_ids: Mapping[int, int]) -> None:
    """Copy the user's files to the new scene. Those whose frame is gone or whose name is taken go into `kept/`."""
    kept_folder = _unused_kept_folder(old, new)
    displaced = []
    for entry in entries:
        new_name = _renumbered(entry, new_ids)
        if new_name and _is_already_at(old / entry, new / new_name):
            continue
        if new_name is None or os.path.lexists(new / new_name):
            displaced.append(entry)
            new_name = kept_folder / entry
        _copy_as_it_is(old / entry, new / new_name)
    if displaced:
        log.warning(
            "%d of your files, such as %s, have no place in the new result, and are now in %s.",
            len(displaced),
            displaced[0],
            old / kept_folder,
        )


def _unused_kept_folder(old: Path, new: Path) -> Path:
    """Find the first of `kept/1`, `kept/2` and so on that neither scene has."""
    names = (Path(KEPT_FOLDER, str(number)) for number in count(1))
    return next(name for name in names if not os.path.lexists(old / name) and not os.path.lexists(new / name))


def _renumbered(entry: Path, new_ids: Mapping[int, int]) -> Path | None:
    """Return a file's name in the new scene. An image takes its frame's new id, or has no name if the frame is gone."""
    old_id = frame_id_of(entry)
    if old_id is None or new_ids.get(old_id) == old_id:
        return entry
    if old_id not in new_ids:
        return None
    return entry.with_stem(f"{new_ids[old_id]:06d}")


def _is_already_at(source: Path, target: Path) -> bool:
    if source.is_symlink():
        return target.is_symlink() and source.readlink() == target.readlink()
    if source.is_dir():
        return target.is_dir()
    return source.is_file() and target.is_file() and filecmp.cmp(source, target, shallow=False)


def _carry_completion(old: SceneFolder, new: SceneFolder, entries: set[Path]) -> list[Path]:
    """Copy the results of `bidcd complete`, and return them. They cannot stay if the depth unit has changed."""
    if any(old.records[frame_id].mm_per_unit != new.records[frame_id].mm_per_unit for frame_id in old.ids):
        return []
    carried = sorted(entries)
    for entry in carried:
        _copy_as_it_is(old.path / entry, new.path / entry)
    return carried


def _copy_as_it_is(source: Path, target: Path) -> None:
    """Copy a file with its times and permissions, a link as a link, or an empty folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() or source.is_file():
        shutil.copy2(source, target, follow_symlinks=False)
        if not target.is_symlink():
            sync(target)  # the original is about to be deleted, so this must outlast a power cut
    elif source.is_dir():
        target.mkdir()
