"""Projecting a placed model's points into the key frames, and testing them for occlusion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.groundtruth.cad.fused_scene import FusedScene, SceneView
from bidcd.groundtruth.cad.placement import Placement

BORDER_PX = 12
MIN_DEPTH = 1e-6  # metres
MIN_OCCLUDER_GAP = 2.5  # in `SceneSetup.unit`: a surface must be so far in front of a point to hide it


@dataclass(frozen=True, eq=False)
class PlacementViews:
    """The scene's views of one placement.

    The methods take (N, 3) `points` in the shape frame, and `views`: each point's view index, in rising order.
    """

    placement: Placement
    scene: FusedScene

    @cached_property
    def cameras(self) -> Points:
        """The cameras' positions in the shape frame."""
        positions = np.array([view.observation.pose[:3, 3] for view in self.scene.views], np.float32)
        return self.placement.to_shape(positions)

    def by_view(self, views: Array) -> Iterator[tuple[SceneView, slice]]:
        """Yield each view with the slice of the points that belong to it."""
        bounds = np.searchsorted(views, np.arange(len(self.scene.views) + 1))
        for index, view in enumerate(self.scene.views):
            yield view, slice(bounds[index], bounds[index + 1])

    def project(self, views: Array, points: Points) -> tuple[Array, Array]:
        """Return each point's pixel coordinates (u, v), and its depth in metres."""
        homogeneous = np.empty((len(points), 3))
        for view, of_view in self.by_view(views):
            matrix = view.projection @ self.placement.base_from_shape
            homogeneous[of_view] = points[of_view] @ matrix[:, :3].T + matrix[:, 3]
        depths = np.maximum(homogeneous[:, 2], MIN_DEPTH)
        return homogeneous[:, :2] / depths[:, None], depths

    def look_up(self, images: Sequence[Array], views: Array, pixels: Array) -> Array:
        """Read each pixel from its view's image. At the image's border and beyond, the value is NaN."""
        values = np.full(len(pixels), np.nan, np.float32)
        for image, (_, of_view) in zip(images, self.by_view(views), strict=True):
            height, width = image.shape
            columns, rows = np.rint(pixels[of_view]).astype(int).T
            is_within = (rows >= BORDER_PX) & (rows < height - BORDER_PX)
            is_within &= (columns >= BORDER_PX) & (columns < width - BORDER_PX)
            values[of_view][is_within] = image[rows[is_within], columns[is_within]]
        return values

    def are_unoccluded(self, views: Array, points: Points) -> Array:
        """Tell which points are in their image, with no other object of the fused scene in front of them."""
        pixels, depths = self.project(views, points)
        fused_depths = self.look_up([view.fused_depth for view in self.scene.views], views, pixels)
        is_unoccluded = np.isfinite(fused_depths)

        covered = np.flatnonzero((fused_depths > 0) & (fused_depths < depths - MIN_OCCLUDER_GAP * self.scene.unit))
        cameras = self.cameras[views[covered]]
        occluders = cameras + (points[covered] - cameras) * (fused_depths / depths)[covered, None]
        is_unoccluded[covered] = self.placement.shape.is_near(occluders)  # then it is the part's own fused surface
        return is_unoccluded
