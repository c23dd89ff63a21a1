"""From posed frames to a model of the scene, and from that to each frame's ground truth, all in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.depth_correction import DepthCorrection
from bidcd.geometry.frame import Frame
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth import obstacles
from bidcd.groundtruth.accuracy import estimate_frame, sound_readings
from bidcd.groundtruth.cad.drawing import CadLabels, label_with_models
from bidcd.groundtruth.cad.merging import with_parts
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.placing import PlacedModels, place_models
from bidcd.groundtruth.labelling import Labels, label_frame
from bidcd.groundtruth.measures import measure_frame, measure_scene
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.observing import Frames, Observer, read_frames
from bidcd.groundtruth.registration.pairing import choose_partners
from bidcd.groundtruth.registration.register import Registration, register
from bidcd.groundtruth.site import Site, scene_images, survey_site
from bidcd.groundtruth.surface import Surface, find_surface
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
    Each of the CAD `models` is placed wherever it is found, but for the places that a person has `removed`.
    """
    settings = settings or GroundTruthSettings()
    views, key_frames = read_frames(frames, progress)
    distance = viewing_distance(views)
    views = obstacles.with_carried(views, distance)

    partners = choose_partners(views, distance, settings.neighbours)
    images = scene_images(views, workspace, distance, settings)
    registration = register(views, images, partners, distance, settings, progress)
    views = registration.views
    del images  # a copy of every thumbnail's depth

    site = survey_site(views, workspace, distance, settings)
    views = obstacles.with_passing(views, partners, site)
    surface = find_surface(frames, key_frames, Observer(views, site, settings), progress)
    views = obstacles.with_in_front(views, surface.model, site)

    placed = None
    if models:
        key_views = list(parallel_map(Observer(views, site, settings).observe, key_frames))
        placed = place_models(models, surface.model, key_views, site, removed, progress)
    by_id = {view.id: view for view in views}
    return Reconstruction(by_id, sound_readings(views), registration, site, surface, settings, placed)


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A fused scene. Lengths are metres, in the base frame."""

    views: dict[int, View]  # by frame id
    sound_readings: dict[int, Mask]
    registration: Registration
    site: Site
    surface: Surface
    settings: GroundTruthSettings
    placed: PlacedModels | None = None  # if CAD models were looked for

    @property
    def model(self) -> Model:
        """The fused surface, which has no CAD models."""
        return self.surface.model

    def coloured_mesh(self) -> tuple[Mesh, Array]:
        """Return the scene's mesh, with any placed models in it, and its uint8 vertex colours."""
        if self.placed is None:
            return self.model.mesh, self.model.colours
        return with_parts(self.placed.remainder, self.placed.placements, self.model)

    @property
    def workspace(self) -> Workspace:
        return self.site.workspace

    @property
    def depth_corrections(self) -> dict[str, DepthCorrection]:
        """By camera: the correction that its frames came with, followed by the one that was fitted."""
        return {view.camera: view.depth_correction for view in self.views.values()}

    def label(self, frame: Frame) -> Labels:
        """The ground truth of one of the frames that were fused. Threads may label different frames at once."""
        view = self.views[frame.id]
        fused = label_frame(frame, view, self.model, self.site, self.settings)
        return label_with_models(frame, fused, view, self.placed, self.settings) if self.placed else fused

    def measure(self, labels: Labels) -> FrameMeasures:
        """Judge a frame's fusion. CAD models have no say, since they would not mend what is wrong around them."""
        labels = labels.fused if isinstance(labels, CadLabels) else labels
        view = self.views[labels.id]
        hand_eye = self.registration.cameras[view.camera].hand_eye
        estimate = estimate_frame(labels, view, self.sound_readings[view.id], self.site, self.surface.method)
        return measure_frame(labels, view, hand_eye, estimate, self.site)

    def quality(self, frames: Mapping[int, FrameMeasures]) -> Quality:
        """The verdict on the scene, from the `measure` of each of its frames, by id."""
        measures = measure_scene(list(self.views.values()), frames, self.registration, self.site, self.model)
        return judge(measures, self.surface.gaps)
