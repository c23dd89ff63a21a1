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

MAX_HULL_POINTS = 3000  # of a larger convex hull, so many give the diameter


@dataclass(frozen=True, eq=False)
class CadModel:
    """Its mesh is in metres, in the frame of its file."""

    name: str
    mesh: Mesh

    @cached_property
    def part_from_centred(self) -> Transform:
        """Its principal frame: at the middle of its surface, with z along the direction in which that spreads most."""
        centre, covariance = self.mesh.moments
        axes = np.linalg.eigh(covariance)[1]
        return rigid(axes * np.sign(np.linalg.det(axes)), centre)

    @cached_property
    def centred(self) -> Mesh:
        return self.mesh.moved(invert(self.part_from_centred))

    @cached_property
    def caster(self) -> Raycaster:
        """Rays and distances in the principal frame."""
        return Raycaster(self.centred)

    @cached_property
    def spreads(self) -> Array:
        """The surface's standard deviation along each principal axis."""
        return np.asarray(np.sqrt(np.abs(np.diag(self.centred.moments[1]))))

    @cached_property
    def diameter(self) -> float:
        """The largest distance between two of its points."""
        corners = self.centred.vertices[ConvexHull(self.centred.vertices).vertices]
        return float(pdist(np.random.default_rng(0).permutation(corners)[:MAX_HULL_POINTS]).max())
