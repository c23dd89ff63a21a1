"""A reviewer's changes to a scene's ground truth: the other preset, with a way back, and the placed parts.

Fusion is imported only once it is asked for, so that the review page starts without it.
"""

from collections.abc import Sequence

from bidcd.atomic import REPLACED, replace_folder, scratch_beside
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
    discard_alternative(scene)  # the page offers a retry only where any that is there is out of date
    other = make_aside(scene, preset, alternative_path(scene.path), progress)
    if not is_alternative(other.info, scene.info):
        discard_alternative(scene)
        raise BidcdError("Its input or its CAD files have changed since it was fused. Run bidcd gt first.")
    other.curate(preset=preset)  # so that later runs of `bidcd gt` keep to it, once it is the scene


def switch_to_alternative(scene: SceneFolder) -> None:
    """Exchange a scene and its alternative. Doing so again takes it back.

    The user's files and marks on frames go to the new one. A decision stays with the result that it was made on.
    """
    aside = alternative_path(scene.path)
    with scratch_beside(scene.path) as scratch, scene.locked():
        old = SceneFolder(scene.path)
        if not (SceneFolder.is_at(aside) and is_alternative((new := SceneFolder(aside)).info, old.info)):
            raise BidcdError("This scene has no other result.")
        _prepare_to_replace(old, new)
        replace_folder(scene.path, aside, scratch)
        (scratch / f"{scene.path.name}{REPLACED}").rename(aside)


def discard_alternative(scene: SceneFolder) -> None:
    if (path := alternative_path(scene.path)).exists():
        with scratch_beside(path) as scratch:
            path.rename(scratch / path.name)


def revise_placements(
    scene: SceneFolder, remove: Sequence[int], restore: Sequence[PartPlace], progress: Progress = silent
) -> None:
    """Fuse a scene again without some of its placed parts, by instance, and with some that were removed earlier."""
    from bidcd.workflows.groundtruth import make_again, remove_placements

    if remove:
        scene = remove_placements(scene, remove)
    if restore:
        still_removed = [part for part in scene.curation.removed_parts if part not in restore]
        make_again(scene, removed_parts=still_removed, progress=progress)


def _prepare_to_replace(old: SceneFolder, new: SceneFolder) -> None:
    own = new.curation
    for entry in added_entries(new):  # from when it last was the scene. `old` has the user's files as they are now
        path = new.path / entry
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink()
    carry_over(old, new)
    lapsed = own.lapsed
    if old.curation.decision and not own.decision:
        lapsed = (f"It was {old.curation.decision} as fused with {old.info.preset}.",)
    kept = {"decision": own.decision, "preset": own.preset, "lapsed": lapsed}
    new.update_info(curation=new.curation.model_copy(update=kept))
