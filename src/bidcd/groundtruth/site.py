"""What the thumbnails tell of a scene before it is fused: its extent, its support, and where depth fails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Mask, Points, Transform
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.clear.detection import SuspectRegion, find_suspect_regions
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.support import find_support, heights_above
from bidcd.groundtruth.views import Thumbnail, View, tolerance
from bidcd.groundtruth.workspace import (
    box_around_readings,
    farthest_depth,
    project_workspace,
    with_headroom,
    with_whole_parts,
)

VOXEL_PX = 2.4  # the default voxel, in pixels at the viewing distance
MIN_VOXEL = 0.001
REGISTERED_DEPTHS = 0.45, 2.0  # in viewing distances, where there is no workspace to say what the scene is


@dataclass(frozen=True, eq=False)
class Site:
    workspace: Workspace
    bounds: Workspace  # the workspace with its margin
    distance: float  # from the cameras
    voxel: float
    unit: float  # about the sensor's noise, and no less than a voxel
    base_from_support: Transform | None
    suspect_regions: list[SuspectRegion]  # where depth fails as it does in clear parts

    def in_image(self, view: View) -> Mask:
        """The pixels whose ray meets the bounds."""
        return project_workspace(self.bounds, view.intrinsics, view.pose)

    def farthest_depth(self, view: View) -> float:
        return farthest_depth(self.bounds, view.pose)

    def is_on_support(self, points: Points) -> Array:
        if self.base_from_support is None:
            return np.zeros(points.shape[:-1], bool)
        return np.asarray(np.abs(heights_above(self.base_from_support, points)) < THICKNESS * self.unit)

    def may_come_and_go(self, points: Points) -> Array:
        """Which points of the base frame could be on something that moves, if other views see through them."""
        return np.asarray(~self.is_on_support(points) & ~self.holds_suspect(points))

    def holds_suspect(self, points: Points) -> Array:
        """Which points of the base frame lie where readings are not to be believed."""
        is_inside = np.zeros(points.shape[:-1], bool)
        for region in self.suspect_regions:
            is_inside |= region.bounds.contains(points)
        return is_inside


def scene_images(
    views: Sequence[View], workspace: Workspace | None, distance: float, settings: GroundTruthSettings
) -> list[Thumbnail]:
    """The views' thumbnails, with only the depth that is of the scene."""
    bounds = workspace.grown(settings.workspace_margin) if workspace else None
    if bounds is None:
        box_around_readings(views, distance)  # refuses poses that are nonsense before any time is spent on them
    images = [view.small.within(_is_of_scene(view, bounds, distance) & ~view.obstacles) for view in views]
    if not any(image.depth.any() for image in images):
        raise BidcdError(
            f"No view has depth in the workspace ({workspace}). Check that it is in metres in the base frame, "
            "and the poses' direction and unit."
        )
    return images


def _is_of_scene(view: View, bounds: Workspace | None, distance: float) -> Mask:
    depth = view.small.depth
    if bounds is None:
        nearest, farthest = np.multiply(REGISTERED_DEPTHS, distance)
        return np.asarray((depth > nearest) & (depth < farthest))
    return project_workspace(bounds, view.small.intrinsics, view.pose) & (depth < farthest_depth(bounds, view.pose))


def survey_site(
    views: Sequence[View], workspace: Workspace | None, distance: float, settings: GroundTruthSettings
) -> Site:
    pixel = distance / views[0].intrinsics.fx
    voxel = settings.voxel or round(max(VOXEL_PX * pixel, MIN_VOXEL), 4)
    unit = max(voxel, tolerance(distance) / 2)

    box = workspace or box_around_readings(views, distance)
    support = find_support(views, box.grown(settings.workspace_margin), THICKNESS * unit)
    searched = workspace.grown(settings.workspace_margin) if workspace else with_headroom(box, views, support, distance)
    thumbnails = [view.small_frame for view in views]
    regions = [] if support is None else find_suspect_regions(thumbnails, support, searched)
    workspace = workspace or with_whole_parts(box, searched, views, [region.extent for region in regions], distance)
    return Site(workspace, workspace.grown(settings.workspace_margin), distance, voxel, unit, support, regions)
