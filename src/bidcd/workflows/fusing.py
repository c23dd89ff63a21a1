"""Fusing a recording, and writing the result as a new scene folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bidcd.config.groundtruth import GroundTruthSettings, Preset
from bidcd.errors import BidcdError
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.cad.drawing import CadLabels
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.progress import Progress
from bidcd.recordings import Recording
from bidcd.scenes.curation import Curation
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.info import FusionRequest, SceneInfo
from bidcd.scenes.layout import ANNOTATIONS, FUSION_LAYERS, MESH_FILE, REPORT_FILE, Layer
from bidcd.scenes.meshes import write_mesh
from bidcd.scenes.quality import FrameMeasures
from bidcd.scenes.writer import SceneWriter
from bidcd.scoring import accuracy_summary
from bidcd.workflows.deriving import DerivedScene, derived_info
from bidcd.workflows.fusion_request import lacks_weights
from bidcd.workflows.known_parts import Catalogue, PartsWriter

MAX_CACHED_BYTES = 700 * 2**20  # of decoded frames. A longer recording is decoded again for each pass


@dataclass(frozen=True)
class FusionJob:
    """A recording, with all that it takes to make its scene."""

    recording: Recording
    request: FusionRequest
    workspace: Workspace | None
    catalogue: Catalogue | None
    curation: Curation
    progress: Progress

    def run(self, scratch: Path, name: str) -> SceneFolder:
        """Make a scene called `name` somewhere in `scratch`.

        If no preset was asked for, it is fused with `lenient`, or with `strict` if only that passes.
        """
        first = self._fuse(scratch / "first" / name, self.request.preset or "lenient")
        if first.verdict != "failed" or self.request.preset or lacks_weights(first):
            return first
        try:
            strict = self._fuse(scratch / "strict" / name, "strict")
        except BidcdError:  # strict may filter everything away
            return first
        return first if strict.verdict == "failed" else strict

    def _fuse(self, folder: Path, preset: Preset) -> SceneFolder:
        cell = self.recording.cell
        settings = cell.groundtruth.on_preset(preset)
        workspace = self.workspace or cell.workspace
        writer = DerivedScene(self.recording, folder, replaces=self._replaced_entries())
        results = write_layers(self.recording, settings, workspace, writer, self.progress, self.catalogue)

        derived = derived_info(self.recording)
        info = SceneInfo(
            source=derived.source,
            cell=derived.cell,
            depth_corrections=derived.depth_corrections,
            adapted=derived.adapted,
            request=self.request,
            preset=preset,
            settings=settings.model_dump(),
            workspace_inferred=workspace is None,
            curation=self.curation,
        )
        writer.finish(info.updated(**(derived.own_entries | results)))
        scene = SceneFolder(folder)
        if self.recording.truth:
            scene.update_info(accuracy=accuracy_summary(scene))
        return scene

    def _replaced_entries(self) -> list[str]:
        """Name the files and folders that are not copied from the input."""
        entries = [*FUSION_LAYERS, MESH_FILE, REPORT_FILE]
        # An input's own annotations are passed on, unless there will be new ones or they are of an earlier fusion.
        if self.catalogue or self.recording.info.known_parts:
            entries += ANNOTATIONS
        return entries


@no_library_threads()
def write_layers(
    recording: Recording,
    settings: GroundTruthSettings,
    workspace: Workspace | None,
    writer: SceneWriter,
    progress: Progress,
    catalogue: Catalogue | None = None,
) -> dict[str, Any]:
    """Fuse a recording, and add every frame, its ground truth and the mesh to `writer`.

    Returns the entries of `SceneInfo` that describe the result.
    """
    frames = _CachedFrames(recording)
    models = list(catalogue.object_ids) if catalogue else []
    removed = catalogue.removed if catalogue else ()
    reconstruction = reconstruct(frames, settings, workspace, progress, models=models, removed=removed)
    parts_writer = None
    if catalogue and reconstruction.placed:
        parts_writer = PartsWriter(writer.path, reconstruction.placed, catalogue)

    def write_frame(frame: Frame) -> tuple[int, FrameMeasures]:
        labels = reconstruction.label(frame)
        writer.add_frame(frame)
        writer.refine_pose(frame.id, labels.base_from_camera)
        writer.add_image(Layer.DEPTH_CLEAN, frame.id, labels.depth_clean)
        writer.add_image(Layer.DEPTH_GT, frame.id, labels.depth_gt)
        writer.add_image(Layer.GT_SUPPORT, frame.id, labels.support)
        writer.add_image(Layer.MASK_WORKSPACE, frame.id, labels.in_workspace)
        writer.add_image(Layer.MASK_PARTS, frame.id, labels.is_part)
        if parts_writer and isinstance(labels, CadLabels):
            writer.add_image(Layer.MASK_CAD, frame.id, labels.is_cad)
            parts_writer.add_frame(frame, labels)
        return frame.id, reconstruction.measure(labels)

    measures = dict(progress(parallel_map(write_frame, frames), "Projecting", len(frames)))
    write_mesh(writer.path / MESH_FILE, *reconstruction.coloured_mesh())
    return {
        "workspace": reconstruction.workspace.limits.ravel().tolist(),
        "voxel": reconstruction.setup.voxel,
        "method": reconstruction.surface.method,
        "quality": reconstruction.quality(measures),
        "depth_corrections": reconstruction.depth_corrections,
        "known_parts": parts_writer.finish() if parts_writer else None,
    }


class _CachedFrames:
    """A recording's frames. If they fit in memory, the first pass over them keeps them for the later ones."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._cache: list[Frame] = []

    def __len__(self) -> int:
        return len(self._recording)

    def __iter__(self) -> Iterator[Frame]:
        if len(self._cache) == len(self):
            yield from self._cache
            return
        self._cache = []
        for frame in self._recording:
            frame_bytes = sum(image.nbytes for image in (frame.rgb, frame.depth, *frame.streams.values()))
            if len(self) * frame_bytes <= MAX_CACHED_BYTES:
                self._cache.append(frame)
            yield frame
