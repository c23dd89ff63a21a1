"""Writing a recording's reconstruction into a scene folder."""

from collections.abc import Iterator
from typing import Any

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.cad.drawing import CadLabels
from bidcd.groundtruth.reconstruction import reconstruct
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.progress import Progress
from bidcd.recordings import Recording
from bidcd.scenes.layout import MESH_FILE, Layer
from bidcd.scenes.meshes import write_mesh
from bidcd.scenes.quality import FrameMeasures
from bidcd.scenes.writer import SceneWriter
from bidcd.workflows.known_parts import Catalogue, PartsWriter

MAX_KEPT_BYTES = 700 * 2**20  # of decoded frames. A longer recording is decoded again for each pass


@no_library_threads()
def write_layers(
    recording: Recording,
    settings: GroundTruthSettings,
    workspace: Workspace | None,
    writer: SceneWriter,
    progress: Progress,
    catalogue: Catalogue | None = None,
) -> dict[str, Any]:
    """Add every frame, its ground truth and the mesh to `writer`. Returns the result's entries of `SceneInfo`."""
    frames = _DecodedOnce(recording)
    models, removed = (list(catalogue.object_ids), catalogue.removed) if catalogue else ([], ())
    reconstruction = reconstruct(frames, settings, workspace, progress, models=models, removed=removed)
    parts = PartsWriter(writer.path, reconstruction.placed, catalogue) if catalogue and reconstruction.placed else None

    def write_frame(frame: Frame) -> tuple[int, FrameMeasures]:
        labels = reconstruction.label(frame)
        writer.add_frame(frame)
        writer.refine_pose(frame.id, labels.base_from_camera)
        writer.add_image(Layer.DEPTH_CLEAN, frame.id, labels.depth_clean)
        writer.add_image(Layer.DEPTH_GT, frame.id, labels.depth_gt)
        writer.add_image(Layer.GT_SUPPORT, frame.id, labels.support)
        writer.add_image(Layer.MASK_WORKSPACE, frame.id, labels.in_workspace)
        writer.add_image(Layer.MASK_PARTS, frame.id, labels.is_part)
        if parts and isinstance(labels, CadLabels):
            writer.add_image(Layer.MASK_CAD, frame.id, labels.is_cad)
            parts.add_frame(frame, labels)
        return frame.id, reconstruction.measure(labels)

    measures = dict(progress(parallel_map(write_frame, frames), "Projecting", len(frames)))
    write_mesh(writer.path / MESH_FILE, *reconstruction.coloured_mesh())
    return {
        "workspace": reconstruction.workspace.limits.ravel().tolist(),
        "voxel": reconstruction.site.voxel,
        "method": reconstruction.surface.method,
        "quality": reconstruction.quality(measures),
        "depth_corrections": reconstruction.depth_corrections,
        "known_parts": parts.finish() if parts else None,
    }


class _DecodedOnce:
    """A recording's frames, which are kept from the first pass for the later ones if they are few enough."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._kept: list[Frame] = []

    def __len__(self) -> int:
        return len(self._recording)

    def __iter__(self) -> Iterator[Frame]:
        if len(self._kept) == len(self):
            yield from self._kept
            return
        self._kept = []
        for frame in self._recording:
            size = sum(image.nbytes for image in (frame.rgb, frame.depth, *frame.streams.values()))
            if len(self) * size <= MAX_KEPT_BYTES:
                self._kept.append(frame)
            yield frame
