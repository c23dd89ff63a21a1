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

Case = TypeVar("Case")
Totals = TypeVar("Totals", CompletionEvaluation, gan.AdaptationEvaluation)

PICTURES_PER_SCENE = 4


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    """A frame with the depth that it is scored against. All arrays have the frame's rows and columns."""

    frame: Frame
    truth: Depth  # metres, 0 where it is not known
    is_scored: Mask
    is_part: Mask | None  # None if the scene has no parts mask


def completion_case(completer: Completer, labelled: LabelledFrame) -> CompletionCase:
    """Complete a frame, and put the result beside its truth and the plain filling."""
    frame = labelled.frame
    scored_truth = labelled.truth * labelled.is_scored
    completion = completer.complete_frame(frame)
    plainly_filled = fill_plainly(frame.depth)
    return CompletionCase(
        frame.rgb,
        frame.depth,
        scored_truth,
        labelled.is_part,
        completion,
        plainly_filled,
        frame.intrinsics,
        labelled.truth,
    )


def adaptation_case(adapter: Adapter, labelled: LabelledFrame) -> gan.AdaptationCase:
    """Adapt a frame's true depth, and put the result beside what the camera measured."""
    frame = labelled.frame
    adapted = adapter(frame.rgb, labelled.truth, frame.intrinsics, frame_seed(0, frame))
    depths = {gan.REAL: frame.depth, gan.UNCHANGED: labelled.truth, gan.ADAPTED: adapted}
    return gan.AdaptationCase(frame.rgb, depths, labelled.is_scored, labelled.is_part)


def evaluation_table(model: str, recordings: Sequence[Recording], **options: Any) -> str:
    """Score a completion model or a GAN, and give the result as text. The options are those of `evaluate_model`."""
    is_gan = architecture_of(model_file(model, ONNX_FILE)) in ARCHITECTURES
    if is_gan:
        return evaluate_gan(Adapter(model), recordings, **options).table()
    return evaluate_model(Completer(model), recordings, **options).table()


def evaluate_model(completer: Completer, recordings: Sequence[Recording], **options: Any) -> CompletionEvaluation:
    """Score a completion model on the usable frames of recordings that have truth.

    The options are:

    - `every`: score only every Nth frame of each camera.
    - `workspace`: score exact truth only in this box, in metres in the base frame. The default is the cell's.
    - `pictures`: a folder that gets error pictures of a few frames of each scene.
    - `progress`: counts the recordings.
    """
    return _evaluate(CompletionEvaluation(), partial(completion_case, completer), recordings, **options)


def evaluate_gan(adapter: Adapter, recordings: Sequence[Recording], **options: Any) -> gan.AdaptationEvaluation:
    """Compare a GAN's depth with the camera's. The options are those of `evaluate_model`."""
    return _evaluate(gan.AdaptationEvaluation(), partial(adaptation_case, adapter), recordings, **options)


def _evaluate(
    totals: Totals,
    make_case: Callable[[LabelledFrame], Any],
    recordings: Sequence[Recording],
    *,
    every: int = 1,
    workspace: Workspace | None = None,
    pictures: Path | None = None,
    progress: Progress = silent,
) -> Totals:
    for recording in progress(recordings, "Evaluating", len(recordings)):
        camera_of_frame = {frame_id: recording.cameras[frame_id] for frame_id in recording.every_usable(every)}
        pictured_ids = sample_evenly(camera_of_frame, PICTURES_PER_SCENE)
        for frame_id, case in cases(make_case, recording, every, workspace):
            totals.add(case)
            if pictures and frame_id in pictured_ids:
                png = images.encode(Layer.RGB, case.picture())
                write_atomically(pictures / f"{recording.name}_{frame_id:06d}.png", png)
    if totals.is_empty:
        where = f" in the workspace {workspace}" if workspace else ""
        raise BidcdError(f"No usable frame has ground truth{where}.")
    return totals


def cases(
    make_case: Callable[[LabelledFrame], Case], recording: Recording, every: int = 1, workspace: Workspace | None = None
) -> Iterator[tuple[int, Case]]:
    """Pair each scored frame with its truth, and yield the frame's id and what `make_case` makes of the pair.

    Exact truth is limited to the workspace, if one is known, as fused ground truth already is.
    """
    scene = recording.layers
    if scene is None:
        raise BidcdError(f"{recording.path} has no ground truth. Run bidcd gt on it, and evaluate the result.")
    truth_layer = scene.truth_layer(prefer_exact=True)
    is_exact = truth_layer is Layer.DEPTH_TRUE
    if workspace and not is_exact:
        raise BidcdError(f"{scene.path} has no exact truth to limit to a workspace. Give the workspace to bidcd gt.")
    workspace = workspace or recording.cell.workspace

    def numbered_case(frame: Frame) -> tuple[int, Case]:
        if is_exact and workspace:
            truth, regions = true_regions(scene, frame, workspace)
            is_scored = (truth > 0) & regions["all"]
        else:
            truth = scene.read(truth_layer, frame.id)
            is_scored = truth > 0
        return frame.id, make_case(LabelledFrame(frame, truth, is_scored, scene.parts_mask(frame.id)))

    return parallel_map(numbered_case, recording.read(recording.every_usable(every)))
