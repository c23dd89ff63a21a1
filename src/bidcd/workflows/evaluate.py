"""Scoring a model on recordings that have ground truth."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from bidcd.atomic import write_atomically
from bidcd.completion import Completer
from bidcd.completion.evaluation import Case, Evaluation, fill_plainly
from bidcd.completion.recorded import corrected_depth, truth_layer
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording
from bidcd.scenes import images
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import true_regions

PICTURES_PER_SCENE = 4


def evaluate_model(
    completer: Completer,
    recordings: Sequence[Recording],
    *,
    every: int = 1,
    workspace: Workspace | None = None,
    pictures: Path | None = None,
    progress: Progress = silent,
) -> Evaluation:
    evaluation = Evaluation()
    for recording in progress(recordings, "Evaluating", len(recordings)):
        stride = -(-len(recording.frames) // (every * PICTURES_PER_SCENE))
        for index, (frame_id, case) in enumerate(cases(completer, recording, every, workspace)):
            evaluation.add(case)
            if pictures and index % stride == 0:
                content = images.encode(Layer.RGB, case.picture())
                write_atomically(pictures / f"{recording.name}_{frame_id:06d}.png", content)
    if not any(score.pixels for score in evaluation.scores.values()):
        raise BidcdError("No usable frame has ground truth" + (f" in the workspace {workspace}." if workspace else "."))
    return evaluation


def cases(
    completer: Completer, recording: Recording, every: int = 1, workspace: Workspace | None = None
) -> Iterator[tuple[int, Case]]:
    """By frame id. Exact truth is limited to the workspace, if one is known, as fused ground truth already is."""
    source = recording.frames
    scene = source if isinstance(source, SceneFolder) else recording.truth
    if scene is None:
        raise BidcdError(f"{recording.path} has no ground truth. Run bidcd gt on it, and evaluate the result.")
    layer = truth_layer(scene, prefer_exact=True)
    if workspace and layer is not Layer.DEPTH_TRUE:
        raise BidcdError(f"{scene.path} has no exact truth to limit to a workspace. Give the workspace to bidcd gt.")
    bounds = (workspace or recording.cell.workspace) if layer is Layer.DEPTH_TRUE else None

    def case_of(frame: Frame) -> tuple[int, Case]:
        if bounds:
            truth, regions = true_regions(scene, frame, bounds)
            truth = truth * regions["all"]
        else:
            truth = scene.read(layer, frame.id)
        is_part = scene.read(Layer.MASK_OBJECTS, frame.id) if scene.has(Layer.MASK_OBJECTS, frame.id) else None
        raw = corrected_depth(frame, recording.cell)
        completion = completer(frame.rgb, raw, frame.intrinsics)
        return frame.id, Case(frame.rgb, raw, truth, is_part, completion, fill_plainly(raw))

    if source is scene:
        return parallel_map(lambda frame_id: case_of(scene.frame(frame_id)), scene.usable_ids[::every])
    return parallel_map(case_of, islice(source, 0, None, every))
