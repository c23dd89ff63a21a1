"""A part's CAD model, and the measures of it that do not depend on a scene."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, rigid

LONGEST_AXIS = 2  # of the principal frame
MAX_HULL_POINTS = 3000  # the diameter is measured on at most so many corners of the convex hull


@dataclass(frozen=True, eq=False)
class CadModel:
    """A named mesh in metres, in the frame of its file, which is called the part frame."""

    name: str
    mesh: Mesh

    @cached_property
    def part_from_centred(self) -> Transform:
        """The pose of the principal frame: its origin is the surface's centroid, and z is the longest axis."""
        centroid, covariance = self.mesh.moments
        _, axes = np.linalg.eigh(covariance)
        right_handed_axes = axes * np.sign(np.linalg.det(axes))
        return rigid(right_handed_axes, centroid)

    @cached_property
    def centred(self) -> Mesh:
        """The mesh in the principal frame."""
        return self.mesh.moved(invert(self.part_from_centred))

    @cached_property
    def caster(self) -> Raycaster:
        """The ray caster of the mesh in the principal frame."""
        return Raycaster(self.centred)

    @cached_property
    def spreads(self) -> Array:
        """The surface's standard deviation along each principal axis, in rising order."""
        _, covariance = self.centred.moments
        return np.asarray(np.sqrt(np.abs(np.diag(covariance))))

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two of its points."""
        vertices = self.centred.vertices
        corners = np.random.default_rng(0).permutation(vertices[ConvexHull(vertices).vertices])
        return float(pdist(corners[:MAX_HULL_POINTS]).max())
