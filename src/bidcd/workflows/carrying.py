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

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Transform
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.images import frame_id_of
from bidcd.scenes.layout import COMPLETION_LAYERS, KEPT_FOLDER, Layer
from bidcd.scenes.manifest import folder_entries, record_written, written_files
from bidcd.scoring import record_completed_residuals

SAME_DEPTH = 1e-4  # metres: one step of stored depth
SAME_POSE = 1e-6

log = logging.getLogger(__name__)


def carry_over(old: SceneFolder, new: SceneFolder) -> None:
    """Give `new` what the user added to `old`, and those decisions that are about data which `new` still holds."""
    written = written_files(old)
    completed = {entry for entry in written if entry.parts[0] in COMPLETION_LAYERS}
    added = [entry for entry in folder_entries(old.path) if entry not in written]

    has_added_images = any(frame_id_of(entry) is not None for entry in added)
    has_decisions = old.curation.decision or old.curation.frames
    new_ids = _same_frames(old, new) if has_added_images or has_decisions or completed else {}

    _carry_files(old.path, added, new.path, new_ids)
    if _is_same_data(old, new, new_ids):
        record_written(new, _carry_completion(old, new, completed))
        record_completed_residuals(SceneFolder(new.path))
    new.update_info(**old.info.own_entries, curation=_carried_curation(old, new, new_ids))


def carry_into_layers(scene: SceneFolder, layers: Collection[Layer], staged: Path) -> None:
    """Copy the user's files from some of a scene's layer folders into those in `staged`, which will replace them.

    The frames' own images are not among them, since replacing those is what was asked for.
    """
    for entry in folder_entries(scene.path):
        is_in_layer = len(entry.parts) > 1 and entry.parts[0] in layers
        if is_in_layer and not os.path.lexists(staged / entry):
            _copy_as_it_is(scene.path / entry, staged / entry)


def _has_same_input(old: SceneFolder, new: SceneFolder) -> bool:
    return bool(old.info.request and new.info.request and old.info.request.input == new.info.request.input)


def _same_frames(old: SceneFolder, new: SceneFolder) -> dict[int, int]:
    """Find each old frame's id in `new`: that of the frame with its camera, its stamp and its images."""
    candidates = defaultdict(list)
    for frame_id, record in new.records.items():
        candidates[record.camera, record.stamp_ns].append(frame_id)
    new_ids = {}
    for old_id, record in old.records.items():
        rivals = candidates[record.camera, record.stamp_ns]
        # Several share a stamp only where there are no stamps. Such a frame has most likely kept its number.
        for new_id in sorted(rivals, key=lambda rival: abs(rival - old_id)):
            if _has_same_input(old, new) or _has_same_images(old, old_id, new, new_id):
                new_ids[old_id] = new_id
                rivals.remove(new_id)
                break
    return new_ids


def _has_same_images(old: SceneFolder, old_id: int, new: SceneFolder, new_id: int) -> bool:
    try:
        if not np.array_equal(old.read(Layer.RGB, old_id), new.read(Layer.RGB, new_id)):
            return False
        return np.allclose(old.read(Layer.DEPTH, old_id), new.read(Layer.DEPTH, new_id), rtol=0, atol=SAME_DEPTH)
    except BidcdError:  # the old image is gone or damaged, which fusing again is there to mend
        return False


def _is_same_data(old: SceneFolder, new: SceneFolder, new_ids: Mapping[int, int]) -> bool:
    if old.ids != new.ids or any(new_ids.get(frame_id) != frame_id for frame_id in old.ids):
        return False
    poses = ([record.reported_pose for record in scene.records.values()] for scene in (old, new))
    return _has_same_input(old, new) or all(map(_is_same_pose, *poses))


def _is_same_pose(first: Transform | None, second: Transform | None) -> bool:
    return first is not None and second is not None and np.allclose(first, second, rtol=0, atol=SAME_POSE)


def _carried_curation(old: SceneFolder, new: SceneFolder, new_ids: Mapping[int, int]) -> Curation:
    decision, lapsed = old.curation.decision, []
    if decision and not _is_same_data(old, new, new_ids):
        lapsed.append(f"It was {decision} before its input changed.")
    elif decision == "accepted" and (unseen := new.overruled_findings - old.overruled_findings):
        lapsed.append(f"It was accepted before it failed with: {', '.join(sorted(unseen))}.")
    decision = None if lapsed else decision

    marks = {new_ids[old_id]: is_used for old_id, is_used in old.curation.frames.items() if old_id in new_ids}
    if gone := sorted(set(old.curation.frames) - set(new_ids)):
        lapsed.append(f"Marked frames are no longer in its input: the former {', '.join(map(str, gone))}.")
    kept = {"decision": decision, "frames": marks, "lapsed": (*old.curation.lapsed, *lapsed)}
    return old.curation.model_copy(update=kept | {"removed_parts": new.curation.removed_parts})


def _carry_files(old: Path, entries: list[Path], new: Path, new_ids: Mapping[int, int]) -> None:
    """A frame's image follows its frame. What has no place in the new scene goes into a folder of its own."""
    kept_folders = (Path(KEPT_FOLDER, str(number)) for number in count(1))
    kept = next(name for name in kept_folders if not any(os.path.lexists(scene / name) for scene in (old, new)))
    displaced = []
    for entry in entries:
        source, place = old / entry, _place_of(entry, new_ids)
        if place and _is_already_at(source, new / place):
            continue
        if place is None or os.path.lexists(new / place):
            displaced.append(entry)
            place = kept / entry
        _copy_as_it_is(source, new / place)
    if displaced:
        log.warning(
            "%d of your files, such as %s, have no place in the new result, and are now in %s.",
            len(displaced),
            displaced[0],
            old / kept,
        )


def _place_of(entry: Path, new_ids: Mapping[int, int]) -> Path | None:
    if (old_id := frame_id_of(entry)) is None or new_ids.get(old_id) == old_id:
        return entry
    return entry.with_stem(f"{new_ids[old_id]:06d}") if old_id in new_ids else None


def _is_already_at(source: Path, target: Path) -> bool:
    if source.is_symlink():
        return target.is_symlink() and source.readlink() == target.readlink()
    if source.is_dir():
        return target.is_dir()
    return source.is_file() and target.is_file() and filecmp.cmp(source, target, shallow=False)


def _carry_completion(old: SceneFolder, new: SceneFolder, entries: set[Path]) -> list[Path]:
    """Copy the results of `bidcd complete`, and return them. They cannot stay if the depth unit has changed."""
    has_same_unit = all(record.mm_per_unit == new.records[key].mm_per_unit for key, record in old.records.items())
    carried = sorted(entries) if has_same_unit else []
    for entry in carried:
        _copy_as_it_is(old.path / entry, new.path / entry)
    return carried


def _copy_as_it_is(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink() or source.is_file():
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir():
        target.mkdir()
