"""Finding, making and splitting the scenes that a network learns from."""

from collections.abc import Collection, Sequence
from pathlib import Path

from bidcd.atomic import locked
from bidcd.errors import BidcdError
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import is_recording, open_scene, recording_name, recordings_in
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scenes.splits import split_of

MIN_SCENES_TO_SPLIT_BY_NAME = 10  # usable ones. With fewer, none can be spared for validation or for the test split
HELD_OUT_EVERY = 10  # frames
ACCEPTING_ADVICE = "A scene that failed its quality check is used only once it is accepted in bidcd review."


def has_truth(scene: SceneFolder | None) -> bool:
    return scene is not None and (scene.has(Layer.DEPTH_GT) or scene.has(Layer.DEPTH_TRUE))


def are_few(scenes: Sequence[SceneFolder]) -> bool:
    """Tell whether so few scenes are usable that training needs all of them, whatever their names."""
    return len(_usable(scenes)) < MIN_SCENES_TO_SPLIT_BY_NAME


def labelled_scenes(
    inputs: Sequence[Path], dataset: Path, progress: Progress = silent, trained_on: Collection[str] | None = None
) -> list[SceneFolder]:
    """Open the inputs that have truth, and fuse the others into `dataset`, once.

    Recordings of the test split are fused only while the scenes `are_few`, as otherwise they are not trained on.
    A resumed run gives the names that it has `trained_on`. It gets no other recording of the test split, and it keeps
    the ground truth that it began with, even if this release would fuse it differently.
    """
    scenes = []
    unfused_tests = []
    for path in recordings_in(inputs):
        scene = open_scene(path)
        if trained_on is not None and not has_truth(scene):
            scene = _fused_earlier(path, dataset)
        if scene and has_truth(scene):
            scenes.append(scene)
        elif is_recording(path) and split_of(recording_name(path)) == "test":
            unfused_tests.append(path)
        else:
            scenes.append(_fuse(path, dataset, progress))
    for path in unfused_tests:
        is_allowed = trained_on is None or recording_name(path) in trained_on
        if is_allowed and are_few(scenes):
            scenes.append(_fuse(path, dataset, progress))
    return scenes


def _fused_earlier(path: Path, dataset: Path) -> SceneFolder | None:
    scene = open_scene(dataset / recording_name(path))
    return scene if scene and scene.info.source == str(path.resolve()) else None


def _fuse(path: Path, dataset: Path, progress: Progress) -> SceneFolder:
    from bidcd.workflows.groundtruth import make_ground_truth

    return make_ground_truth(path, dataset, progress=progress)


def train_and_validation(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Split many scenes by their names, and a few by their frames."""
    return split_by_frame(scenes) if are_few(scenes) else split_by_name(scenes)


def split_by_name(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Give the train and validation splits. If one happens to be empty, it takes the other's last scene."""
    usable = _usable(scenes)
    train = [scene for scene in usable if split_of(recording_name(scene.path)) == "train"]
    validation = [scene for scene in usable if split_of(recording_name(scene.path)) == "validation"]
    if len(train) + len(validation) < 2:
        raise BidcdError("All but one of these scenes belong to the test split, which is not trained on. Rename some.")
    if not validation:
        validation.append(train.pop())
    if not train:
        train.append(validation.pop())
    return train, validation


def split_by_frame(scenes: Sequence[SceneFolder]) -> tuple[list[SceneFolder], list[SceneFolder]]:
    """Hold out one frame in `HELD_OUT_EVERY`. Give the scenes twice: without those frames, and with only them."""
    usable = _usable(scenes)
    frames = [(scene, frame_id) for scene in usable for frame_id in scene.usable_ids]
    if len(frames) < 2:
        raise BidcdError(
            f"Training needs two usable frames, one of them to validate on, and found {len(frames)}. {ACCEPTING_ADVICE}"
        )
    held_out = set(frames[HELD_OUT_EVERY // 2 :: HELD_OUT_EVERY] or frames[-1:])
    return _limited_to(usable, set(frames) - held_out), _limited_to(usable, held_out)


def _limited_to(scenes: Sequence[SceneFolder], frames: set[tuple[SceneFolder, int]]) -> list[SceneFolder]:
    """Hide all but these frames of each scene. A scene that has none of them is left out."""
    limited = []
    for scene in scenes:
        same_ids = {frame_id: frame_id for frame_id in scene.usable_ids if (scene, frame_id) in frames}
        if same_ids:
            limited.append(scene.renumbered(same_ids))
    return limited


def _usable(scenes: Sequence[SceneFolder]) -> list[SceneFolder]:
    """List the scenes that have a usable frame, in the order of their names."""
    usable = [scene for scene in scenes if scene.usable_ids]
    return sorted(usable, key=lambda scene: recording_name(scene.path))


def simulate_varied(output: Path, seeds: Sequence[int], progress: Progress = silent, bench_share: float = 0.6) -> None:
    """Write a varied training scene for each seed, unless `output` has it already.

    `bench_share` of the scenes show glass and tall things in a room, and the others show only parts.
    """
    from bidcd.sim.varied.frames import write_varied_scene

    paths = {seed: output / f"varied_{seed:04d}" for seed in seeds}
    missing_seeds = [seed for seed, path in paths.items() if not SceneFolder.is_at(path)]

    def write(seed: int) -> None:
        with locked(output, paths[seed].name):
            if not SceneFolder.is_at(paths[seed]):  # another run may have written it meanwhile
                write_varied_scene(seed, paths[seed], bench_share)

    output.mkdir(parents=True, exist_ok=True)
    written = parallel_map(write, missing_seeds)
    list(progress(written, "Simulating", len(missing_seeds)))  # the scenes are written as this is consumed
