"""A reviewer's changes to a scene's ground truth: trying the other preset, and removing placed parts.

Fusion is imported only once it is asked for, so that the review page starts without it.
"""

from collections.abc import Sequence

from bidcd.atomic import clear_abandoned, exchange_folders, scratch_beside
from bidcd.errors import BidcdError
from bidcd.progress import Progress, silent
from bidcd.review.alternatives import alternative_path, is_alternative, other_preset
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.manifest import added_entries
from bidcd.scenes.placed_parts import PartPlace
from bidcd.workflows.carrying import carry_over


def fuse_alternative(scene: SceneFolder, progress: Progress = silent) -> None:
    """Fuse a scene's input with the other preset. The result waits beside the scene, which stays as it is."""
    from bidcd.workflows.groundtruth import make_aside

    preset = other_preset(scene.info)
    discard_alternative(scene)  # the page offers a retry only if there is none that is up to date
    alternative = make_aside(scene, preset, alternative_path(scene.path), progress)
    if not is_alternative(alternative.info, scene.info):
        discard_alternative(scene)
        raise BidcdError("Its input or its CAD files have changed since it was fused. Run bidcd gt first.")


def switch_to_alternative(scene: SceneFolder) -> None:
    """Exchange a scene and its alternative. Doing so again takes it back.

    The user's files and marks on frames go to the new one. A decision stays with the result that it was made on.
    """
    aside = alternative_path(scene.path)
    with scratch_beside(scene.path) as scratch, scene.locked():
        old = SceneFolder(scene.path)
        new = SceneFolder(aside) if SceneFolder.is_at(aside) else None
        if new is None or not is_alternative(new.info, old.info):
            raise BidcdError("This scene has no other result.")
        _prepare_to_replace(old, new)
        exchange_folders(scene.path, aside, scratch)
    clear_abandoned(aside)  # the scene's lock file went there with it


def discard_alternative(scene: SceneFolder) -> None:
    """Delete a scene's alternative, if it has one. It is first moved away, so that no half of it can be left."""
    path = alternative_path(scene.path)
    if path.exists():
        with scratch_beside(path) as scratch:
            path.rename(scratch / path.name)


def revise_placements(
    scene: SceneFolder, remove: Sequence[int], restore: Sequence[PartPlace], progress: Progress = silent
) -> None:
    """Fuse a scene again, without the placed parts that `remove` indexes and with the removed ones in `restore`."""
    from bidcd.workflows.groundtruth import remove_placements, restore_placements

    if remove:
        scene = remove_placements(scene, remove, progress)
    if restore:
        restore_placements(scene, restore, progress)


def _prepare_to_replace(old: SceneFolder, new: SceneFolder) -> None:
    """Give an alternative the user's files and marks from the scene, and let it keep its own decision and preset."""
    own = new.curation
    _remove_users_files(new)  # they date from when it last was the scene, and `old` has them as they are now
    lapsed = own.lapsed
    if old.curation.decision and not own.decision:
        lapsed = (f"It was {old.curation.decision} as fused with {old.info.preset}.",)
    carry_over(old, new, decision=own.decision, preset=own.preset, lapsed=lapsed)


def _remove_users_files(scene: SceneFolder) -> None:
    for entry in added_entries(scene):
        path = scene.path / entry
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink()
