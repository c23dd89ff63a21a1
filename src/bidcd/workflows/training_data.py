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


def labelled_scenes(inputs: Sequence[Path], dataset: Path, progress: Progress = silent) -> Iterator[SceneFolder]:
    """Scene folders with truth as they are. The rest, but for the test split, is fused into `dataset` once."""
    for path in recordings_in(inputs):
        if (scene := open_scene(path)) and any(map(scene.has, (Layer.DEPTH_GT, Layer.DEPTH_TRUE))):
            yield scene
        elif split_of(recording_name(path)) != "test" or not is_recording(path):
            from bidcd.workflows.groundtruth import make_ground_truth  # only this needs Open3D

            yield make_ground_truth(path, dataset, progress=progress)


def train_and_validation(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """By name. Where a few scenes happen to leave one of the two empty, the other gives up its last."""
    usable = sorted((scene for scene in scenes if scene.usable_ids), key=lambda scene: recording_name(scene.path))
    train, validation = (
        [scene for scene in usable if split_of(recording_name(scene.path)) == split]
        for split in ("train", "validation")
    )
    if len(train) + len(validation) < 2:
        raise BidcdError(
            f"Training needs two usable scenes, one of them to validate on, and found {len(train) + len(validation)}. "
            "About one name in ten belongs to the test split, which is never trained on, "
            "and a scene that failed its quality check is used only once it is accepted in bidcd review."
        )
    if not validation:
        validation.append(train.pop())
    if not train:
        train.append(validation.pop())
    return train, validation


def simulate_varied(output: Path, seeds: Sequence[int], progress: Progress = silent) -> None:
    """Write the scenes that `output` lacks."""
    from bidcd.sim.varied_scene import write_varied_scene

    paths = {seed: output / f"varied_{seed:04d}" for seed in seeds}
    missing = [seed for seed, path in paths.items() if not SceneFolder.is_at(path)]
    written = parallel_map(lambda seed: write_varied_scene(seed, paths[seed]), missing)
    list(progress(written, "Simulating", len(missing)))
