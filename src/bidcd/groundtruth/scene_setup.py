"""What the thumbnails tell of a scene before it is fused: its extent, its support plane, and where depth fails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bidcd.config.groundtruth import GroundTruthSettings
from bidcd.geometry.arrays import Array, Mask, Points, Transform
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth.clear.detection import SuspectRegion, find_suspect_regions
from bidcd.groundtruth.hull.raster import THICKNESS
from bidcd.groundtruth.support import find_support, heights_above
from bidcd.groundtruth.views import View, tolerance
from bidcd.groundtruth.workspace import (
    box_around_readings,
    farthest_depth,
    project_workspace,
    with_headroom,
    with_whole_parts,
)

VOXEL_PX = 2.4  # the default voxel, in pixels at the viewing distance
MIN_VOXEL = 0.001  # metres


@dataclass(frozen=True, eq=False)
class SceneSetup:
    """The layout and the length scales of one scene. Lengths are metres, and places are in the base frame."""

    workspace: Workspace
    bounds: Workspace  # the workspace with its margin
    distance: float  # from the cameras
    voxel: float
    unit: float  # what thresholds are measured in: about the sensor's noise, and no less than a voxel
    base_from_support: Transform | None  # the plane that the parts rest on, if there is one
    suspect_regions: list[SuspectRegion]  # where depth fails as it does in clear parts

    def workspace_mask(self, view: View) -> Mask:
        """Mark the pixels of a full-size frame whose ray meets the bounds."""
        return project_workspace(self.bounds, view.intrinsics, view.pose)

    def farthest_depth(self, view: View) -> float:
        return farthest_depth(self.bounds, view.pose)

    def is_on_support(self, points: Points) -> Array:
        if self.base_from_support is None:
            return np.zeros(points.shape[:-1], bool)
        heights = heights_above(self.base_from_support, points)
        return np.asarray(np.abs(heights) < THICKNESS * self.unit)

    def is_in_suspect_region(self, points: Points) -> Array:
        is_inside = np.zeros(points.shape[:-1], bool)
        for region in self.suspect_regions:
            is_inside |= region.bounds.contains(points)
        return is_inside

    def could_be_moving(self, points: Points) -> Array:
        """Tell which points would be on something that moves, if other views saw through them.

        The support does not move, and views see through a clear part that stands still.
        """
        return np.asarray(~self.is_on_support(points) & ~self.is_in_suspect_region(points))


def find_scene_setup(
    views: Sequence[View], workspace: Workspace | None, distance: float, settings: GroundTruthSettings
) -> SceneSetup:
    """Find a scene's support plane and suspect regions from registered views, and its workspace if none is given."""
    voxel = settings.voxel or _default_voxel(views[0], distance)
    unit = max(voxel, tolerance(distance) / 2)
    margin = settings.workspace_margin

    box = workspace or box_around_readings(views, distance)
    base_from_support = find_support(views, box.grown(margin), THICKNESS * unit)
    searched = workspace.grown(margin) if workspace else with_headroom(box, views, base_from_support, distance)
    regions = []
    if base_from_support is not None:
        regions = find_suspect_regions([view.thumbnail_frame for view in views], base_from_support, searched)
    if workspace is None:
        workspace = with_whole_parts(box, searched, views, [region.extent for region in regions], distance)
    return SceneSetup(workspace, workspace.grown(margin), distance, voxel, unit, base_from_support, regions)


def _default_voxel(view: View, distance: float) -> float:
    pixel_footprint = distance / view.intrinsics.fx
    voxel = max(VOXEL_PX * pixel_footprint, MIN_VOXEL)
    return round(voxel, 4)  # to a tenth of a millimetre
