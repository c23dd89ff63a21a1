"""The depth readings on a placed model's surface."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, dot, normalised
from bidcd.groundtruth.cad.sight import Sight

POINTS = 400
MIN_FACING = 0.4  # a cosine: stereo fails on steeper faces


@dataclass(frozen=True, eq=False)
class Readings:
    """Points on a model, once for each view that sees them. Lengths are metres, in the shape's frame."""

    surface: OrientedPoints
    samples: Array  # indices into the shape's envelope
    offsets: Array  # how far along the normal the reading lies; NaN where there is none to trust
    area: float  # that each stands for

    @classmethod
    def of(cls, sight: Sight) -> Self:
        shape = sight.placement.shape
        envelope = shape.envelope[:POINTS]
        facing = dot(normalised(sight.eyes[:, None] - envelope.points), envelope.normals)
        views, samples = np.nonzero(facing > MIN_FACING)
        eyes = sight.eyes[views]
        sights = envelope.points[samples] - eyes
        short_by = (1 - shape.caster.cast_from(eyes, sights).distance) * np.linalg.norm(sights, axis=1)
        kept = np.flatnonzero(np.abs(short_by) < shape.unit)
        kept = kept[sight.are_unhidden(views[kept], envelope.points[samples[kept]])]
        views, samples, sights = views[kept], samples[kept], sights[kept]

        surface = envelope[samples]
        pixels, depths = sight.project(views, surface.points)
        readings = sight.look_up([view.trusted_depth for view in sight.scene.views], views, pixels)
        offsets = np.where(readings > 0, (readings / depths - 1) * dot(sights, surface.normals), np.nan)
        return cls(surface, samples, offsets, shape.envelope_area / len(envelope))

    @property
    def jacobian(self) -> Array:
        """(N, 6): how far a small turn and shift of the model move each point along its normal."""
        return np.column_stack([np.cross(self.surface.points, self.surface.normals), self.surface.normals])
