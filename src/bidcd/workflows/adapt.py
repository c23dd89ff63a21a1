"""Making a synthetic scene's depth look like a camera's."""

import zlib
from pathlib import Path

from bidcd.adaptation import Adapter
from bidcd.atomic import staged_folder
from bidcd.config.cell import Cell
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION
from bidcd.geometry.frame import Frame
from bidcd.learning.model_files import GAN_MODEL
from bidcd.parallel import parallel_map
from bidcd.progress import Progress, silent
from bidcd.recordings import open_recording
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import Adaptation
from bidcd.scenes.layout import Layer
from bidcd.workflows.deriving import DerivedScene, derived_info

SEED_STRIDE_PX = 8


def frame_seed(seed: int, frame: Frame) -> tuple[int, ...]:
    """Seed a frame's noise with its id and its image. With the id alone, every scene would get the same noise."""
    thumbnail = frame.rgb[::SEED_STRIDE_PX, ::SEED_STRIDE_PX]
    return seed, frame.id, zlib.crc32(thumbnail.tobytes())


def adapt_scene(
    source: Path,
    output: Path,
    *,
    model: str | Path = GAN_MODEL,
    seed: int = 0,
    depth_range: tuple[float, float] | None = None,
    progress: Progress = silent,
) -> SceneFolder:
    """Copy a synthetic scene to `output`, with adapted depth in depth/ and the exact depth in depth_true/.

    `depth_range` is the camera's nearest and farthest reading in metres. By default it is the model's.
    """
    recording = open_recording(source)
    adapter = Adapter(model, depth_range)
    if output.resolve().is_relative_to(source.resolve()):
        raise BidcdError(f"The output must lie outside {source}, whose depth it would replace.")
    exact_frames = recording.read_exact(recording.ids)
    with staged_folder(output) as staged:
        writer = DerivedScene(recording, staged, replaces=[Layer.DEPTH], keeps_unit=True)

        def adapt(exact: Frame) -> bool:
            """Write a frame with adapted depth, and return whether it had any exact depth."""
            writer.add_frame(exact)
            if recording.truth is None:
                _store_as_truth(exact, writer)
            depth = adapter(exact.rgb, exact.depth, exact.intrinsics, frame_seed(seed, exact))
            writer.add_image(Layer.DEPTH, exact.id, depth)
            return bool(exact.depth.any())

        has_depth = progress(parallel_map(adapt, exact_frames), "Adapting", len(recording))
        recording.require_depth(has_depth)
        # The new depth is drawn from exact depth, so the old one's corrections and scores do not apply to it.
        info = derived_info(recording).updated(
            cell=_without_depth_corrections(recording.cell),
            depth_corrections={},
            accuracy={},
            adapted=Adaptation(model=str(model), seed=seed),
        )
        writer.finish(info)
    return SceneFolder(output)


def _store_as_truth(exact: Frame, writer: DerivedScene) -> None:
    """Put a frame's exact depth into depth_true/: as a copy of its file, unless a correction has changed it."""
    is_as_stored = exact.depth_correction == NO_CORRECTION
    was_copied = is_as_stored and writer.copy_image(Layer.DEPTH, exact.id, as_layer=Layer.DEPTH_TRUE)
    if not was_copied:
        writer.add_image(Layer.DEPTH_TRUE, exact.id, exact.depth)


def _without_depth_corrections(cell: Cell) -> Cell:
    left_out = {"cameras": {"__all__": {"depth_correction"}}}
    return Cell.model_validate(cell.model_dump(exclude=left_out, exclude_unset=True))
