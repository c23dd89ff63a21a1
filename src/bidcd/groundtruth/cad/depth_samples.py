"""The depth readings on a placed model's surface, as point-to-plane residuals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, dot, motion_jacobian, normalised
from bidcd.groundtruth.cad.visibility import PlacementViews

SAMPLED_POINTS = 400
MIN_FACING_COSINE = 0.4  # stereo fails on faces that are seen more steeply


@dataclass(frozen=True, eq=False)
class DepthSamples:
    """Points on a model, once for each view that sees them. Lengths are metres, in the shape frame."""

    surface: OrientedPoints
    offsets: Array  # how far along the normal the reading lies. It is NaN where there is no reading to trust

    @classmethod
    def of(cls, seen: PlacementViews) -> Self:
        shape = seen.placement.shape
        envelope = shape.envelope[:SAMPLED_POINTS]
        facing_cosines = dot(normalised(seen.cameras[:, None] - envelope.points), envelope.normals)
        views, samples = np.nonzero(facing_cosines > MIN_FACING_COSINE)
        surface = envelope[samples]

        # The model hides a point from a camera if the ray hits it earlier.
        cameras = seen.cameras[views]
        rays = surface.points - cameras
        hit_early_by = (1 - shape.caster.cast_from(cameras, rays).distance) * np.linalg.norm(rays, axis=1)
        kept = np.flatnonzero(np.abs(hit_early_by) < shape.unit)
        kept = kept[seen.are_unoccluded(views[kept], surface.points[kept])]
        views, surface, rays = views[kept], surface[kept], rays[kept]

        pixels, depths = seen.project(views, surface.points)
        readings = seen.look_up([view.trusted_depth for view in seen.scene.views], views, pixels)
        offsets = (readings / depths - 1) * dot(rays, surface.normals)
        return cls(surface, np.where(readings > 0, offsets, np.nan))

    @property
    def jacobian(self) -> Array:
        """(N, 6): how far a small motion of the model moves each point along its normal."""
        return motion_jacobian(self.surface.points, self.surface.normals)
