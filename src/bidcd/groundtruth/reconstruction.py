"""From posed frames to a model of the scene, and from that to each frame's ground truth, all in memory.

`reconstruct` filters, registers and integrates. `Reconstruction.label` then renders and fills, one frame at a time.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.accuracy import confirmed_readings, estimate_frame
from bidcd.groundtruth.cad.drawing import CadLabels, label_with_models
from bidcd.groundtruth.cad.merging import with_parts
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placing import PlacedModels, place_models
from bidcd.groundtruth.key_frames import Frames, read_frames
from bidcd.groundtruth.labelling import Labels, label_frame
from bidcd.groundtruth.measures import measure_frame, measure_scene
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.obstacles import mark_carried_obstacles, mark_passing_obstacles
from bidcd.groundtruth.occluders import mark_occluders
from bidcd.groundtruth.preprocessing import Preprocessor, filtered_thumbnails
from bidcd.groundtruth.registration.pairing import choose_partners
from bidcd.groundtruth.registration.register import Registration, register
from bidcd.groundtruth.scene_setup import SceneSetup, find_scene_setup
from bidcd.groundtruth.surface import SceneSurface, fuse
from bidcd.groundtruth.verdict import judge
from bidcd.groundtruth.views import View
from bidcd.groundtruth.workspace import viewing_distance
from bidcd.parallel import no_library_threads, parallel_map
from bidcd.progress import Progress, silent
from bidcd.scenes.placed_parts import PartPlace
from bidcd.scenes.quality import FrameMeasures, Quality


@no_library_threads()
def reconstruct(
    frames: Frames,
    settings: GroundTruthSettings | None = None,
    workspace: Workspace | None = None,
    progress: Progress = silent,
    *,
    models: Sequence[CadModel] = (),
    removed: Sequence[PartPlace] = (),
) -> "Reconstruction":
    """Fuse the posed frames of a static scene. Without a workspace, it is inferred from where the cameras look.

    `frames` is a list or a `Recording`. It is gone through twice at most, and few of its frames are kept.
    Each of the CAD `models` is placed wherever it is found, except at the places that a person has `removed`.
    """
    settings = settings or GroundTruthSettings()
    views, key_frames = read_frames(frames, progress)
    distance = viewing_distance(views)

    # Filter: keep the depth that is of the scene.
    views = mark_carried_obstacles(views, distance)
    thumbnails = filtered_thumbnails(views, workspace, distance, settings)

    # Register: refine the poses, and correct each camera's depth.
    partners = choose_partners(views, distance, settings.neighbours)
    registration = register(views, thumbnails, partners, distance, settings, progress)
    views = registration.views
    del thumbnails  # a copy of every view's depth

    # Integrate: filter each frame again at full size, and fuse it into a mesh.
    setup = find_scene_setup(views, workspace, distance, settings)
    views = mark_passing_obstacles(views, partners, setup)
    surface = fuse(frames, key_frames, Preprocessor(views, setup, settings), progress)

    # Hold the mesh against the views, for what hides it and for known parts.
    views = mark_occluders(views, surface.model, setup)
    placed = None
    if models:
        key_views = list(parallel_map(Preprocessor(views, setup, settings).preprocess, key_frames))
        placed = place_models(models, surface.model, key_views, setup, removed, progress)

    views_by_id = {view.id: view for view in views}
    return Reconstruction(views_by_id, confirmed_readings(views), registration, setup, surface, settings, placed)


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A fused scene. Lengths are metres, in the base frame."""

    views: dict[int, View]  # by frame id
    confirmed_readings: dict[int, Mask]  # by frame id
    registration: Registration
    setup: SceneSetup
    surface: SceneSurface
    settings: GroundTruthSettings
    placed: PlacedModels | None = None  # if CAD models were looked for

    @property
    def model(self) -> FusedModel:
        """The fused surface, which has no CAD models."""
        return self.surface.model

    @property
    def workspace(self) -> Workspace:
        return self.setup.workspace

    @property
    def depth_corrections(self) -> dict[str, DepthCorrection]:
        """By camera: the correction that its frames came with, followed by the one that was fitted."""
        return {view.camera: view.depth_correction for view in self.views.values()}

    def coloured_mesh(self) -> tuple[Mesh, Array]:
        """Return the scene's mesh, with any placed models in it, and its uint8 vertex colours."""
        if self.placed is None:
            return self.model.mesh, self.model.colours
        return with_parts(self.placed.remainder, self.placed.placements, self.model)

    def label(self, frame: Frame) -> Labels:
        """Render and fill the ground truth of a frame that was fused. Threads may label different frames at once."""
        view = self.views[frame.id]
        labels = label_frame(frame, view, self.model, self.setup, self.settings)
        if self.placed:
            return label_with_models(frame, labels, view, self.placed, self.settings)
        return labels

    def measure(self, labels: Labels) -> FrameMeasures:
        """Judge a frame's fusion. CAD models are left out, since they would not mend what is wrong around them."""
        if isinstance(labels, CadLabels):
            labels = labels.fused
        view = self.views[labels.id]
        hand_eye = self.registration.cameras[view.camera].hand_eye
        estimate = estimate_frame(labels, view, self.confirmed_readings[view.id], self.setup, self.surface.method)
        return measure_frame(labels, view, hand_eye, estimate, self.setup)

    def quality(self, frames: Mapping[int, FrameMeasures]) -> Quality:
        """Give the verdict on the scene, from the `measure` of each of its frames, by id."""
        measures = measure_scene(list(self.views.values()), frames, self.registration, self.setup, self.model)
        return judge(measures, self.surface.findings)
