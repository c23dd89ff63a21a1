"""From posed frames to the layers of a scene folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth import obstacles
from bidcd.groundtruth.filling import fill_holes
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.fusion import Volume, require_room, without_small_clusters
from bidcd.groundtruth.hull.carving import Carver
from bidcd.groundtruth.hull.evidence import weigh_colour
from bidcd.groundtruth.hull.support import NoFootingError
from bidcd.groundtruth.model import Model, tolerance
from bidcd.groundtruth.pairing import choose_partners
from bidcd.groundtruth.quality import FrameQuality, measure_frame, measure_scene
from bidcd.groundtruth.registration import register
from bidcd.groundtruth.verdict import judge
from bidcd.groundtruth.views import View, spread
from bidcd.groundtruth.workspace import farthest_depth, infer_workspace, project_workspace, viewing_distance
from bidcd.parallel import parallel_map
from bidcd.progress import Progress
from bidcd.recordings import Recording
from bidcd.scenes.layout import MESH_FILE, Layer
from bidcd.scenes.meshes import write_mesh
from bidcd.scenes.writer import SceneWriter

MAX_FRAMES = 2000

Result = TypeVar("Result")


@dataclass
class Pipeline:
    recording: Recording
    settings: GroundTruthSettings
    writer: SceneWriter
    spool: Path  # an empty folder for full-size images between stages
    progress: Progress

    def run(self, workspace: Workspace | None) -> dict[str, Any]:
        """Write every layer and the mesh. Returns what scene.json should say of the result."""
        views = self._load()
        distance = viewing_distance(views)
        obstacles.mark_carried(views, distance)
        workspace = workspace or infer_workspace(views, distance)
        bounds = workspace.grown(self.settings.workspace_margin)

        self._each(lambda view: self._clean(view, bounds), views, "Filtering")
        if not any(view.small.depth.any() for view in views):
            raise _nothing_in(workspace)
        voxel = self.settings.voxel or round(max(2.4 * distance / views[0].intrinsics.fx, 0.001), 4)
        require_room(np.vstack([view.points(2) for view in spread(views, 8)]), 0.02 * distance, voxel)

        partners = choose_partners(views, distance, self.settings.neighbours)
        registration = register(views, partners, self.settings, self.progress)
        obstacles.mark_passing(views, partners)

        carver, method = self._weigh_colour(views, bounds, max(voxel, tolerance(distance) / 2))
        model = self._fuse(views, voxel, bounds, carver)
        obstacles.mark_in_front(views, model)

        frames = self._each(lambda view: self._label(view, model, bounds), views, "Projecting")
        write_mesh(self.writer.path / MESH_FILE, model.mesh, model.colours)
        measures = measure_scene(views, frames, registration, model.mesh.vertices, distance, voxel)
        quality = judge(measures) | measures
        return {"workspace": workspace.limits.ravel().tolist(), "voxel": voxel, "method": method, "quality": quality}

    def _load(self) -> list[View]:
        frames = self.recording
        if len(frames) > MAX_FRAMES:
            raise BidcdError(f"It has {len(frames)} frames, and the limit for one scene is {MAX_FRAMES}.")
        return list(self.progress(parallel_map(self._keep, frames), "Reading", len(frames)))

    def _keep(self, frame: Frame) -> View:
        view = View(frame, self.spool)
        self.writer.add_frame(frame)
        return view

    def _clean(self, view: View, bounds: Workspace) -> None:
        depth, in_workspace = view.depth(), _in_workspace(view, bounds)
        allowed = in_workspace & ~view.enlarged(view.obstacles) & (depth < farthest_depth(bounds, view.pose))
        cleaned = clean_depth(depth, allowed, self.settings)
        view.set_depth(cleaned)
        self.writer.add_image(Layer.DEPTH_CLEAN, view.id, cleaned)
        self.writer.add_image(Layer.MASK_WORKSPACE, view.id, in_workspace)

    def _weigh_colour(self, views: Sequence[View], bounds: Workspace, unit: float) -> tuple[Carver | None, str]:
        """Also says which method that makes it."""
        if self.settings.method == "paper":
            return None, "paper"
        try:
            return weigh_colour(views, bounds, unit, self.progress), "outlines"
        except NoFootingError as reason:
            return None, f"paper ({reason})"

    def _fuse(self, views: Sequence[View], voxel: float, bounds: Workspace, carver: Carver | None) -> Model:
        volume = Volume(voxel, carver.blocks(voxel, bounds) if carver else None)
        for view in self.progress(views, "Fusing", len(views)):
            volume.integrate(view.scene_depth(), view.intrinsics, view.pose)
        if carver:
            carver.carve(volume)
        mesh = volume.mesh(min(self.settings.min_views, len(views)))
        mesh = without_small_clusters(mesh, self.settings.min_cluster_area)
        if not len(mesh.triangles):
            raise BidcdError(
                "Fusion left no surface. Check the depth unit, the poses' direction and the workspace, "
                "and that groundtruth.voxel is no finer than a pixel."
            )
        return Model(mesh, views)

    def _label(self, view: View, model: Model, bounds: Workspace) -> FrameQuality:
        """Algorithm 3."""
        wanted = _in_workspace(view, bounds) & ~view.enlarged(view.obstacles)
        seen = model.render(view.intrinsics, view.pose)
        measured = seen.depth * wanted
        ground_truth = fill_holes(measured, view.rgb(), self.settings) * wanted
        support = model.support.take(seen.vertex) * (measured > 0)
        self.writer.add_image(Layer.DEPTH_GT, view.id, ground_truth)
        self.writer.add_image(Layer.GT_SUPPORT, view.id, support)
        self.writer.refine_pose(view.id, view.pose)
        return measure_frame(view, ground_truth, support, wanted, farthest_depth(bounds, view.pose))

    def _each(self, work: Callable[[View], Result], views: Sequence[View], stage: str) -> list[Result]:
        return list(self.progress(parallel_map(work, views), stage, len(views)))


def _in_workspace(view: View, bounds: Workspace) -> Mask:
    """By the kinematic pose, before and after registration alike; the margin covers the difference."""
    return project_workspace(bounds, view.intrinsics, view.kinematic_pose)


def _nothing_in(workspace: Workspace) -> BidcdError:
    return BidcdError(
        f"No view has depth in the workspace ({workspace}). Check that it is in metres in the base frame, "
        "and the poses' direction and unit."
    )
