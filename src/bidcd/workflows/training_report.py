"""The validation figures that end a run of completion training."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bidcd.completion import Completer
from bidcd.completion.evaluation import COMPLETED, CompletionEvaluation
from bidcd.parallel import parallel_map
from bidcd.progress import Progress
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer
from bidcd.scoring import Score
from bidcd.workflows.evaluate import LabelledFrame, completion_case

MAX_SCORED_FRAMES = 40
MIN_RELATIVE_CHANGE = 0.02  # of the mean error. A smaller change is taken for chance

SceneFrames = Sequence[tuple[SceneFolder, int]]  # scenes and frame ids


def final_report(
    run: Path,
    starting_model: str | None,
    train: Sequence[SceneFolder],
    validation: Sequence[SceneFolder],
    progress: Progress,
) -> str:
    """Score the run's model on the validation frames, beside the model that it was fine-tuned from, if any."""
    frames = [(scene, frame_id) for scene in validation for frame_id in scene.usable_ids]
    stride = math.ceil(len(frames) / MAX_SCORED_FRAMES)
    scored_frames = frames[::stride]

    after = _evaluate(Completer(run), scored_frames, progress)
    if starting_model is None:
        return after.table()
    before = _evaluate(Completer(starting_model), scored_frames, progress)
    lines = [after.table({"before fine-tuning": before}), "", verdict(before, after, starting_model)]
    shared_scenes = {scene.path for scene in train} & {scene.path for scene in validation}
    if shared_scenes:
        lines.append("These frames are other views of the training scenes, so expect less gain on new scenes.")
    return "\n".join(lines)


def verdict(before: CompletionEvaluation, after: CompletionEvaluation, starting_model: str) -> str:
    """Say whether fine-tuning helped, by the mean error on parts, or on all pixels where parts are not marked."""
    has_parts = after.scores.get((COMPLETED, "parts"), Score()).valid > 0
    region = "parts" if has_parts else "all"
    before_mm = before.scores[COMPLETED, region].mae_mm
    after_mm = after.scores[COMPLETED, region].mae_mm

    measure = "the mean error on parts" if has_parts else "the mean error"
    change = f"{measure} went from {before_mm:.2f} to {after_mm:.2f} mm"
    if after_mm < (1 - MIN_RELATIVE_CHANGE) * before_mm:
        return f"Fine-tuning helped: {change}."
    is_worse = after_mm > (1 + MIN_RELATIVE_CHANGE) * before_mm
    outcome = "made the model WORSE" if is_worse else "did not help"
    return f"Fine-tuning {outcome}: {change}. Keep using {starting_model}, and check the ground truth in bidcd review."


def _evaluate(completer: Completer, frames: SceneFrames, progress: Progress) -> CompletionEvaluation:
    labelled_frames = (_with_truth(scene, frame_id) for scene, frame_id in frames)
    cases = parallel_map(partial(completion_case, completer), labelled_frames)
    evaluation = CompletionEvaluation()
    for case in progress(cases, "Evaluating", len(frames)):
        evaluation.add(case)
    return evaluation


def _with_truth(scene: SceneFolder, frame_id: int) -> LabelledFrame:
    """Pair a frame with its exact truth if it has any, but score it only where there is ground truth to learn from."""
    truth = scene.read(scene.truth_layer(prefer_exact=True), frame_id)
    is_scored = truth > 0
    if scene.has(Layer.DEPTH_GT):
        is_scored &= scene.read(Layer.DEPTH_GT, frame_id) > 0
    return LabelledFrame(scene.frame(frame_id), truth, is_scored, scene.parts_mask(frame_id))
