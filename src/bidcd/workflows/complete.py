"""Completing every frame of a recording."""

from pathlib import Path

import numpy as np

from bidcd.atomic import replace_folder, scratch_beside, staged_folder
from bidcd.completion import Completer
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording
from bidcd.review.report import refresh_report
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import COMPLETION_LAYERS, Layer
from bidcd.scenes.manifest import record_written
from bidcd.scoring import accuracy_summary, record_completed_residuals
from bidcd.workflows.carrying import carry_into_layers
from bidcd.workflows.deriving import DerivedScene, derived_info


def complete_recording(
    source: Path,
    output: Path,
    *,
    model: str | Path = COMPLETION_MODEL,
    cell: Cell | None = None,
    every_image: bool = False,
    progress: Progress = silent,
) -> SceneFolder:
    """Write a bag or scene folder as the scene folder `output`, with completed depth. The two may be the same.

    If a bag's cameras go from stop to stop, each stop gives one frame, unless `every_image` is set.
    """
    if SceneFolder.is_at(source) and output.resolve() == source.resolve():
        return add_completion(source, model=model, cell=cell, progress=progress)
    recording = open_recording(source, cell, exposures="every" if every_image else "averaged", needs_poses=False)
    completer = Completer(model)
    with staged_folder(output) as staged:
        writer = DerivedScene(recording, staged, replaces=COMPLETION_LAYERS)
        _complete_frames(recording, completer, writer, progress, copies_frames=True)
        writer.finish(derived_info(recording))
        _record_scores(staged)
        refresh_report(staged)
    return SceneFolder(output)


def add_completion(
    scene: Path, *, model: str | Path = COMPLETION_MODEL, cell: Cell | None = None, progress: Progress = silent
) -> SceneFolder:
    """Add depth_completed/ and confidence/ to a scene folder, replacing earlier ones once the new are whole."""
    recording = open_recording(scene, cell, needs_poses=False)
    completer = Completer(model)
    with scratch_beside(scene / Layer.DEPTH_COMPLETED) as scratch:
        staged = scratch / "new"
        writer = DerivedScene(recording, staged, keeps_unit=True)
        _complete_frames(recording, completer, writer, progress, copies_frames=False)
        new_files = [file.relative_to(staged) for file in staged.glob("*/*")]
        with SceneFolder(scene).locked():
            stored = SceneFolder(scene)
            # If the scene was replaced meanwhile, the images that were staged inside it went with it.
            is_whole = len(new_files) == len(COMPLETION_LAYERS) * len(recording)
            if stored.info.request != recording.info.request or not is_whole:
                raise BidcdError(f"bidcd gt replaced {scene} while it was being completed. Complete it again.")
            carry_into_layers(stored, COMPLETION_LAYERS, staged)
            for layer in COMPLETION_LAYERS:
                replace_folder(scene / layer, staged / layer, scratch)
            record_written(stored, new_files)
            _record_scores(scene)  # under the lock, or they might be saved into a scene that has replaced this one
    refresh_report(scene)
    return SceneFolder(scene)


def _record_scores(path: Path) -> None:
    """Bring the figures that `bidcd gt` left in a scene up to date with its completion."""
    scene = SceneFolder(path)
    record_completed_residuals(scene)
    if scene.info.accuracy and scene.truth:
        scene.update_info(accuracy=accuracy_summary(scene))


def _complete_frames(
    recording: Recording, completer: Completer, writer: DerivedScene, progress: Progress, *, copies_frames: bool
) -> None:
    def complete(frame: Frame) -> bool:
        """Write a frame's completion, and return whether it had any raw depth."""
        if copies_frames:
            writer.add_frame(frame)
        completion = completer.complete_frame(frame)
        writer.add_image(Layer.DEPTH_COMPLETED, frame.id, completion.depth)
        writer.add_image(Layer.CONFIDENCE, frame.id, (255 * completion.confidence).astype(np.uint8))
        return bool(frame.depth.any())

    has_depth = progress(parallel_map(complete, recording), "Completing", len(recording))
    recording.require_depth(has_depth)
