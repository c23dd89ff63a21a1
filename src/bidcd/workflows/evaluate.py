"""Scoring a model on recordings that have ground truth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from bidcd.adaptation import Adapter
from bidcd.adaptation import evaluation as gan
from bidcd.adaptation.adapter import ARCHITECTURES
from bidcd.atomic import write_atomically
from bidcd.completion import Completer
from bidcd.completion.evaluation import CompletionCase, CompletionEvaluation, fill_plainly
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.learning.model_files import ONNX_FILE, model_file
from bidcd.learning.serving import architecture_of
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording
from bidcd.sampling import sample_evenly
from bidcd.scenes import images
from bidcd.scenes.layout import Layer
from bidcd.scoring import true_regions
from bidcd.workflows.adapt import frame_seed

Result = TypeVar("Result")
Totals = TypeVar("Totals", CompletionEvaluation, gan.AdaptationEvaluation)

PICTURES_PER_SCENE = 4


@dataclass(frozen=True, eq=False)
class Labelled:
    frame: Frame
    truth: Depth
    scored: Mask
    is_part: Mask | None


def completion_case(completer: Completer, one: Labelled) -> CompletionCase:
    rgb, raw, intrinsics = one.frame.rgb, one.frame.depth, one.frame.intrinsics
    completion = completer.complete_frame(one.frame)
    return CompletionCase(
        rgb, raw, one.truth * one.scored, one.is_part, completion, fill_plainly(raw), intrinsics, one.truth
    )


def adaptation_case(adapter: Adapter, one: Labelled) -> gan.AdaptationCase:
    fake = adapter(one.frame.rgb, one.truth, one.frame.intrinsics, frame_seed(0, one.frame))
    depths = {gan.REAL: one.frame.depth, gan.UNCHANGED: one.truth, gan.ADAPTED: fake}
    return gan.AdaptationCase(one.frame.rgb, depths, one.scored, one.is_part)


def evaluate_any(model: str, recordings: Sequence[Recording], **options: Any) -> str:
    """The table for whichever kind of model it is."""
    if architecture_of(model_file(model, ONNX_FILE)) in ARCHITECTURES:
        return evaluate_gan(Adapter(model), recordings, **options).table()
    return evaluate_model(Completer(model), recordings, **options).table()


def evaluate_model(completer: Completer, recordings: Sequence[Recording], **options: Any) -> CompletionEvaluation:
    return _evaluate(CompletionEvaluation(), partial(completion_case, completer), recordings, **options)


def evaluate_gan(adapter: Adapter, recordings: Sequence[Recording], **options: Any) -> gan.AdaptationEvaluation:
    return _evaluate(gan.AdaptationEvaluation(), partial(adaptation_case, adapter), recordings, **options)


def _evaluate(
    totals: Totals,
    case_of: Callable[[Labelled], Any],
    recordings: Sequence[Recording],
    *,
    every: int = 1,
    workspace: Workspace | None = None,
    pictures: Path | None = None,
    progress: Progress = silent,
) -> Totals:
    for recording in progress(recordings, "Evaluating", len(recordings)):
        scored = {frame_id: recording.cameras[frame_id] for frame_id in recording.every_usable(every)}
        pictured = sample_evenly(scored, PICTURES_PER_SCENE)
        for frame_id, case in cases(case_of, recording, every, workspace):
            totals.add(case)
            if pictures and frame_id in pictured:
                content = images.encode(Layer.RGB, case.picture())
                write_atomically(pictures / f"{recording.name}_{frame_id:06d}.png", content)
    if totals.is_empty:
        raise BidcdError("No usable frame has ground truth" + (f" in the workspace {workspace}." if workspace else "."))
    return totals


def cases(
    case_of: Callable[[Labelled], Result], recording: Recording, every: int = 1, workspace: Workspace | None = None
) -> Iterator[tuple[int, Result]]:
    """By frame id. Exact truth is limited to the workspace, if one is known, as fused ground truth already is."""
    scene = recording.layers
    if scene is None:
        raise BidcdError(f"{recording.path} has no ground truth. Run bidcd gt on it, and evaluate the result.")
    layer = scene.truth_layer(prefer_exact=True)
    if workspace and layer is not Layer.DEPTH_TRUE:
        raise BidcdError(f"{scene.path} has no exact truth to limit to a workspace. Give the workspace to bidcd gt.")
    bounds = (workspace or recording.cell.workspace) if layer is Layer.DEPTH_TRUE else None

    def labelled(frame: Frame) -> tuple[int, Result]:
        truth, regions = true_regions(scene, frame, bounds) if bounds else (scene.read(layer, frame.id), {})
        scored = (truth > 0) & regions.get("all", True)
        return frame.id, case_of(Labelled(frame, truth, scored, scene.parts_mask(frame.id)))

    return parallel_map(labelled, recording.read(recording.every_usable(every)))
