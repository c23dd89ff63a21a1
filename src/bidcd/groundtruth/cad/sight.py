"""How all the views see one placed model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bidcd.geometry.arrays import Array, Points
from bidcd.groundtruth.cad.fused_scene import FusedScene, SceneView
from bidcd.groundtruth.cad.shape import Placement

BORDER_PX = 12
MIN_COVER = 2.5  # in `Site.unit`: how far in front of a point a surface must be to hide it


@dataclass(frozen=True, eq=False)
class Sight:
    """Its methods take points in the shape's frame, each with the index of its view, in the order of the views."""

    placement: Placement
    scene: FusedScene

    @cached_property
    def eyes(self) -> Points:
        """The cameras' positions."""
        positions = np.array([view.observation.pose[:3, 3] for view in self.scene.views], np.float32)
        return self.placement.to_shape(positions)

    def by_view(self, views: Array) -> Iterator[tuple[SceneView, slice]]:
        bounds = np.searchsorted(views, np.arange(len(self.scene.views) + 1))
        return zip(self.scene.views, map(slice, bounds, bounds[1:]), strict=False)

    def project(self, views: Array, points: Points) -> tuple[Array, Array]:
        """Return each point's pixel coordinates and depth."""
        scaled = np.empty((len(points), 3))
        for view, some in self.by_view(views):
            matrix = view.projection @ self.placement.base_from_shape
            scaled[some] = points[some] @ matrix[:, :3].T + matrix[:, 3]
        depths = np.maximum(scaled[:, 2], 1e-6)
        return scaled[:, :2] / depths[:, None], depths

    def look_up(self, images: Sequence[Array], views: Array, pixels: Array) -> Array:
        """Read each point's pixel from its view's image. At the image's border and beyond, it is NaN."""
        values = np.full(len(pixels), np.nan, np.float32)
        for image, (_, some) in zip(images, self.by_view(views), strict=True):
            columns, rows = np.rint(pixels[some]).astype(int).T
            is_within = (np.minimum(rows, columns) >= BORDER_PX) & (rows < image.shape[0] - BORDER_PX)
            is_within &= columns < image.shape[1] - BORDER_PX
            values[some][is_within] = image[rows[is_within], columns[is_within]]
        return values

    def are_unhidden(self, views: Array, points: Points) -> Array:
        """Which points are in their image, with nothing else of the fused scene in front of them."""
        pixels, depths = self.project(views, points)
        fused = self.look_up([view.fused_depth for view in self.scene.views], views, pixels)
        is_unhidden = np.isfinite(fused)
        covered = np.flatnonzero((fused > 0) & (fused < depths - MIN_COVER * self.scene.unit))
        eyes = self.eyes[views[covered]]
        covers = eyes + (points[covered] - eyes) * (fused / depths)[covered, None]
        is_unhidden[covered] = self.placement.shape.is_beside(covers)  # then it is the model's own fused surface
        return is_unhidden
