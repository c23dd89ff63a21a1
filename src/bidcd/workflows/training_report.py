"""What a finished run of completion training says of its model."""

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
from bidcd.workflows.evaluate import Labelled, completion_case

SCORED_FRAMES = 40
LEAST_CHANGE = 0.02  # of the error; less is taken for chance

Frames = Sequence[tuple[SceneFolder, int]]


def final_report(
    run: Path, before: str | None, train: Sequence[SceneFolder], validation: Sequence[SceneFolder], progress: Progress
) -> str:
    """Score the run's model on the validation frames, beside the model `before` that it was fine-tuned from."""
    frames = [(scene, frame_id) for scene in validation for frame_id in scene.usable_ids]
    stride = -(-len(frames) // SCORED_FRAMES)
    after = _evaluation(Completer(run), frames[::stride], progress)
    if before is None:
        return after.table()
    earlier = _evaluation(Completer(before), frames[::stride], progress)
    lines = [after.table({"before fine-tuning": earlier}), "", verdict(earlier, after, before)]
    if {scene.path for scene in train} & {scene.path for scene in validation}:
        lines.append("These frames are other views of the training scenes, so expect less gain on new scenes.")
    return "\n".join(lines)


def verdict(earlier: CompletionEvaluation, later: CompletionEvaluation, earlier_name: str) -> str:
    """Say whether fine-tuning helped, by the mean error on parts, or on all pixels where parts are not marked."""
    has_parts = later.scores.get((COMPLETED, "parts"), Score()).valid
    old, new = (one.scores[COMPLETED, "parts" if has_parts else "all"].mae_mm for one in (earlier, later))
    change = f"the mean error {'on parts ' if has_parts else ''}went from {old:.2f} to {new:.2f} mm"
    if new < (1 - LEAST_CHANGE) * old:
        return f"Fine-tuning helped: {change}."
    outcome = "made the model WORSE" if new > (1 + LEAST_CHANGE) * old else "did not help"
    return f"Fine-tuning {outcome}: {change}. Keep using {earlier_name}, and check the ground truth in bidcd review."


def _evaluation(completer: Completer, frames: Frames, progress: Progress) -> CompletionEvaluation:
    evaluation = CompletionEvaluation()
    cases = parallel_map(partial(completion_case, completer), (_labelled(*frame) for frame in frames))
    for case in progress(cases, "Evaluating", len(frames)):
        evaluation.add(case)
    return evaluation


def _labelled(scene: SceneFolder, frame_id: int) -> Labelled:
    """Pair a frame with its exact truth if it has any, but only where there is ground truth to learn from."""
    truth = scene.read(scene.truth_layer(prefer_exact=True), frame_id)
    scored = truth > 0
    if scene.has(Layer.DEPTH_GT):
        scored &= scene.read(Layer.DEPTH_GT, frame_id) > 0
    return Labelled(scene.frame(frame_id), truth, scored, scene.parts_mask(frame_id))
