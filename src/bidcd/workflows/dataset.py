"""Ground truth for many recordings."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bidcd.progress import Progress, silent
from bidcd.recordings import recording_name, recordings_in
from bidcd.review.summary import summarise
from bidcd.scenes.info import read_info
from bidcd.workflows.batch import Outcome, run_each
from bidcd.workflows.groundtruth import make_ground_truth


def make_dataset(
    inputs: Sequence[Path], dataset: Path, *, scheduler: str | None = None, progress: Progress = silent, **options: Any
) -> Iterator[Outcome]:
    """`options` are those of `make_ground_truth`."""
    sources = recordings_in(inputs)
    if scheduler:
        sources, dataset, progress = [source.absolute() for source in sources], dataset.absolute(), silent
    return run_each(partial(_make, dataset=dataset, progress=progress, **options), sources, dataset, scheduler)


def _make(source: Path, dataset: Path, **options: Any) -> str:
    before = read_info(dataset / recording_name(source))
    scene = make_ground_truth(source, dataset, **options)
    return f"{scene.path}: up to date ({scene.verdict})" if scene.info == before else summarise(scene)
