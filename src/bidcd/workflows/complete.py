"""Completing every frame of a recording."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidcd.atomic import scratch_beside, staged_folder
from bidcd.completion import Completer
from bidcd.completion.recorded import corrected_depth
from bidcd.config.cell import Cell
from bidcd.geometry.frame import Frame
from bidcd.learning.model_files import COMPLETION_MODEL
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MESH_FILE, MM_PER_UNIT, Layer
from bidcd.scenes.writer import SceneWriter

RESULTS = Layer.DEPTH_COMPLETED, Layer.CONFIDENCE


def complete_recording(
    source: Path,
    output: Path,
    *,
    model: str | Path = COMPLETION_MODEL,
    cell: Cell | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Write a bag or scene folder as the scene folder `output`, with completed depth. The two may be the same."""
    if SceneFolder.is_at(source) and output.resolve() == source.resolve():
        return add_completion(source, model=model, cell=cell, progress=progress)
    recording, completer = open_recording(source, cell), Completer(model)
    with staged_folder(output) as staged:
        writer = SceneWriter(staged)

        def write(frame: Frame) -> bool:
            _copy_frame(recording, frame, writer)
            return _write_results(completer, frame, recording.cell, writer, MM_PER_UNIT)

        recording.require_depth(progress(parallel_map(write, recording.frames), "Completing", len(recording.frames)))
        info = recording.frames.info if isinstance(recording.frames, SceneFolder) else {}
        writer.finish({"source": str(source.resolve()), **info, "cell": recording.cell.to_values()})
        if (source / MESH_FILE).is_file():
            shutil.copyfile(source / MESH_FILE, staged / MESH_FILE)
    return SceneFolder(output)


def add_completion(
    scene: Path, *, model: str | Path = COMPLETION_MODEL, cell: Cell | None = None, progress: Progress = silent
) -> SceneFolder:
    """Add depth_completed/ and confidence/ to a scene folder, replacing earlier ones once the new are whole."""
    recording, records, completer = open_recording(scene, cell), SceneFolder(scene).records, Completer(model)
    with scratch_beside(scene / Layer.DEPTH_COMPLETED) as scratch:
        writer = SceneWriter(scratch)

        def write(frame: Frame) -> bool:
            return _write_results(completer, frame, recording.cell, writer, records[frame.id].mm_per_unit)

        recording.require_depth(progress(parallel_map(write, recording.frames), "Completing", len(records)))
        with ExitStack() as stack:
            for layer in RESULTS:
                (scratch / layer).replace(stack.enter_context(staged_folder(scene / layer, replace=True)))
    return SceneFolder(scene)


def _write_results(completer: Completer, frame: Frame, cell: Cell, writer: SceneWriter, mm_per_unit: float) -> bool:
    """Says whether the frame had any depth."""
    completion = completer(frame.rgb, corrected_depth(frame, cell), frame.intrinsics)
    writer.add_image(Layer.DEPTH_COMPLETED, frame.id, completion.depth, mm_per_unit)
    writer.add_image(Layer.CONFIDENCE, frame.id, (255 * completion.confidence).astype(np.uint8))
    return bool(frame.depth.any())


def _copy_frame(recording: Recording, frame: Frame, writer: SceneWriter) -> None:
    writer.add_frame(frame)
    if recording.truth:
        writer.copy_truth(recording.truth, frame)
    if isinstance(scene := recording.frames, SceneFolder):
        if (kinematic := scene.records[frame.id].kinematic_base_from_camera) is not None:
            writer.add_camera(replace(frame, base_from_camera=kinematic))
            writer.refine_pose(frame.id, frame.pose)
        for layer in set(Layer) - {Layer.RGB, Layer.DEPTH, Layer.DEPTH_TRUE, *RESULTS}:
            if scene.has(layer, frame.id):
                writer.add_image(layer, frame.id, scene.read(layer, frame.id))
