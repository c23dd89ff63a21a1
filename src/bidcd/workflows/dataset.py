"""Ground truth for many recordings."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bidcd.learning.pretrained import also_looking_in, named_folder
from bidcd.progress import Progress, silent
from bidcd.recordings import recording_name, recordings_in
from bidcd.review.summary import summarise
from bidcd.scenes.info import read_info
from bidcd.workflows.batch import Outcome, run_each
from bidcd.workflows.fusion_request import lacks_weights
from bidcd.workflows.groundtruth import make_ground_truth


def make_dataset(
    inputs: Sequence[Path], dataset: Path, *, scheduler: str | None = None, progress: Progress = silent, **options: Any
) -> Iterator[Outcome]:
    """Call `make_ground_truth` with `options` for every recording in `inputs`, here or on a Dask cluster."""
    sources = recordings_in(inputs)
    if scheduler:  # a worker has its own working directory, and no terminal
        sources = [source.absolute() for source in sources]
        dataset = dataset.absolute()
        progress = silent
    job = partial(_make_scene, dataset=dataset, weights=named_folder(), progress=progress, **options)
    return run_each(job, sources, dataset, scheduler)


def _make_scene(source: Path, dataset: Path, weights: Path | None, **options: Any) -> str:
    """Make or update one scene, and return the text to print for it.

    `weights` is the folder of pretrained weights that the command's environment names, which a worker's may not.
    """
    info_before = read_info(dataset / recording_name(source))
    with also_looking_in(weights):
        scene = make_ground_truth(source, dataset, **options)
    if scene.info == info_before and not lacks_weights(scene):
        return f"{scene.path}: up to date ({scene.verdict})"
    return summarise(scene)
