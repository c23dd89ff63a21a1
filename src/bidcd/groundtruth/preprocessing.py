"""Keeping only the depth that is of the scene, for registration and for fusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Depth, Mask
from bidcd.geometry.frame import Frame
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.filtering import clean_depth
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import Observation, Thumbnail, View
from bidcd.groundtruth.workspace import box_around_readings, farthest_depth, project_workspace

SCENE_DEPTHS = 0.45, 2.0  # in viewing distances: what is registered, where no workspace says what the scene is


def filtered_thumbnails(
    views: Sequence[View], workspace: Workspace | None, distance: float, settings: GroundTruthSettings
) -> list[Thumbnail]:
    """Copy the views' thumbnails for registration, without obstacles and the depth that is not of the scene."""
    if workspace is None:
        box_around_readings(views, distance)  # refuses poses that are nonsense before any time is spent on them
        thumbnails = [_near_viewing_distance(view, distance) for view in views]
    else:
        bounds = workspace.grown(settings.workspace_margin)
        thumbnails = [_within_bounds(view, bounds) for view in views]
    if not any(thumbnail.depth.any() for thumbnail in thumbnails):
        raise BidcdError(
            f"No view has depth in the workspace ({workspace}). Check that it is in metres in the base frame, "
            "and the poses' direction and unit."
        )
    return thumbnails


def filtered_depth(depth: Depth, view: View, setup: SceneSetup, settings: GroundTruthSettings) -> Depth:
    """Run Algorithm 1 on what a full-size frame shows of the workspace."""
    is_near_enough = depth < np.float32(setup.farthest_depth(view))
    allowed = setup.workspace_mask(view) & ~view.enlarged(view.obstacles) & is_near_enough
    return clean_depth(depth, allowed, settings)


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Turns frames into observations for fusion, with what is known about their registered views."""

    views: Sequence[View]
    setup: SceneSetup
    settings: GroundTruthSettings

    @cached_property
    def view_of(self) -> dict[int, View]:
        """The views by frame id."""
        return {view.id: view for view in self.views}

    def preprocess(self, frame: Frame) -> Observation:
        """Correct and filter a frame's depth, and put it at its refined pose."""
        view = self.view_of[frame.id]
        depth = filtered_depth(view.corrected_depth(frame), view, self.setup, self.settings)
        return Observation(view.intrinsics, view.pose, frame.rgb, depth, view.enlarged(view.obstacles))

    def thumbnail_observation(self, view: View) -> Observation:
        """Make a small observation, which needs no frame."""
        thumbnail = _within_bounds(view, self.setup.bounds)
        return Observation(thumbnail.intrinsics, view.pose, thumbnail.rgb, thumbnail.depth, view.obstacles)


def _within_bounds(view: View, bounds: Workspace) -> Thumbnail:
    meets_bounds = project_workspace(bounds, view.thumbnail.intrinsics, view.pose)
    is_near_enough = view.thumbnail.depth < farthest_depth(bounds, view.pose)
    return view.thumbnail.masked(meets_bounds & is_near_enough & ~view.obstacles)


def _near_viewing_distance(view: View, distance: float) -> Thumbnail:
    nearest, farthest = np.multiply(SCENE_DEPTHS, distance)
    is_in_range: Mask = (view.thumbnail.depth > nearest) & (view.thumbnail.depth < farthest)
    return view.thumbnail.masked(is_in_range & ~view.obstacles)
