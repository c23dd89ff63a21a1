"""Finding, making and splitting the scenes that a network learns from."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bidcd.errors import BidcdError
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import is_recording, open_scene, recording_name, recordings_in
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of

FEW_SCENES = 10  # below this, none can be spared for validation or for the test split
HELD_OUT_EVERY = 10  # frames


def labelled_scenes(inputs: Sequence[Path], dataset: Path, progress: Progress = silent) -> Iterator[SceneFolder]:
    """Open scene folders that have truth, and fuse whatever else training may use into `dataset`, once."""
    paths = list(recordings_in(inputs))
    for path in paths:
        if (scene := open_scene(path)) and any(map(scene.has, (Layer.DEPTH_GT, Layer.DEPTH_TRUE))):
            yield scene
        elif len(paths) < FEW_SCENES or split_of(recording_name(path)) != "test" or not is_recording(path):
            from bidcd.workflows.groundtruth import make_ground_truth  # only this needs Open3D

            yield make_ground_truth(path, dataset, progress=progress)


def train_and_validation(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Split many scenes by their names, and a few by their frames."""
    return split_by_frame(scenes) if len(_usable(scenes)) < FEW_SCENES else split_by_name(scenes)


def split_by_name(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Leave out the test split. Where one of the other two happens to be empty, the other gives up its last."""
    train, validation = (
        [scene for scene in _usable(scenes) if split_of(recording_name(scene.path)) == split]
        for split in ("train", "validation")
    )
    if len(train) + len(validation) < 2:
        raise BidcdError("All but one of these scenes belong to the test split, which is not trained on. Rename some.")
    if not validation:
        validation.append(train.pop())
    if not train:
        train.append(validation.pop())
    return train, validation


def split_by_frame(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Hold out one frame in `HELD_OUT_EVERY`. The scenes that come back show only their side's frames."""
    usable = _usable(scenes)
    frames = [(scene, frame_id) for scene in usable for frame_id in scene.usable_ids]
    if len(frames) < 2:
        raise BidcdError(
            f"Training needs two usable frames, one of them to validate on, and found {len(frames)}. "
            "A scene that failed its quality check is used only once it is accepted in bidcd review."
        )
    held_out = set(frames[HELD_OUT_EVERY // 2 :: HELD_OUT_EVERY] or frames[-1:])

    def showing(is_held_out: bool) -> list[SceneFolder]:
        views = [
            scene.renumbered({one: one for one in scene.usable_ids if ((scene, one) in held_out) == is_held_out})
            for scene in usable
        ]
        return [view for view in views if len(view)]

    return showing(is_held_out=False), showing(is_held_out=True)


def _usable(scenes: Sequence[SceneFolder]) -> list[SceneFolder]:
    return sorted((scene for scene in scenes if scene.usable_ids), key=lambda scene: recording_name(scene.path))


def simulate_varied(output: Path, seeds: Sequence[int], progress: Progress = silent, bench_share: float = 0.6) -> None:
    """Write the scenes that `output` lacks."""
    from bidcd.sim.varied.frames import write_varied_scene

    paths = {seed: output / f"varied_{seed:04d}" for seed in seeds}
    missing = [seed for seed, path in paths.items() if not SceneFolder.is_at(path)]
    written = parallel_map(lambda seed: write_varied_scene(seed, paths[seed], bench_share), missing)
    list(progress(written, "Simulating", len(missing)))
