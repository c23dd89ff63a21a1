"""Making a synthetic scene's depth look like a camera's."""

import shutil
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bidcd.adaptation import Adapter
from bidcd.atomic import staged_folder
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.learning.model_files import GAN_MODEL
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import Recording, open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import CAMERAS_FILE, Layer
from bidcd.scenes.writer import SceneWriter


def synthetic_frames(recording: Recording, which: slice = slice(None)) -> Iterator[Frame]:
    """With exact depth: depth_true/ if there is one, and otherwise depth/, as in a BOP scene."""
    frames, truth = recording.frames, recording.truth
    if isinstance(frames, SceneFolder):
        return frames.some(which, Layer.DEPTH_TRUE if truth else Layer.DEPTH)
    if truth is None:
        raise BidcdError(f"{recording.path} is a bag without exact depth. Synthetic depth comes as a scene folder.")
    return (replace(frame, depth=truth.read(Layer.DEPTH_TRUE, frame.id)) for frame in frames.some(which))


def frame_seed(seed: int, frame: Frame) -> tuple[int, ...]:
    """With the id alone, frame 0 of every scene would get the same noise."""
    return seed, frame.id, zlib.crc32(frame.rgb[::8, ::8].tobytes())


def adapt_scene(
    source: Path, output: Path, *, model: str | Path = GAN_MODEL, seed: int = 0, progress: Progress = silent
) -> SceneFolder:
    """Copy a scene folder to `output`, with adapted depth in depth/ and the exact depth in depth_true/."""
    recording, adapter = open_recording(source), Adapter(model)
    if type(scene := recording.frames) is not SceneFolder:
        raise BidcdError(f"{source} is not a scene folder: it has no {CAMERAS_FILE}.")
    if output.resolve().is_relative_to(source.resolve()):
        raise BidcdError(f"The output must lie outside {source}, whose depth it would replace.")
    with staged_folder(output) as staged:
        _copy(source, staged, leave_out=Layer.DEPTH)
        writer = SceneWriter(staged)

        def write(frame: Frame) -> bool:
            depth = adapter(frame.rgb, frame.depth, frame.intrinsics, frame_seed(seed, frame))
            writer.add_image(Layer.DEPTH, frame.id, depth, scene.records[frame.id].mm_per_unit)
            return bool(frame.depth.any())

        recording.require_depth(progress(parallel_map(write, synthetic_frames(recording)), "Adapting", len(scene)))
        if not recording.truth:
            _copy(source / Layer.DEPTH, staged / Layer.DEPTH_TRUE)
        SceneFolder(staged).update_info(adapted={"model": str(model), "seed": seed})
    return SceneFolder(output)


def _copy(source: Path, target: Path, leave_out: str = "") -> None:
    """Without the permissions, so that a copy of a read-only dataset can be written to."""
    target.mkdir(exist_ok=True)
    for path in source.iterdir():
        if path.name != leave_out and path.exists():
            (_copy if path.is_dir() else shutil.copyfile)(path, target / path.name)
