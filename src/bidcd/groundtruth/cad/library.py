"""The CAD models of a folder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert, rigid


@dataclass(frozen=True, eq=False)
class CadModel:
    name: str
    mesh: Mesh

    @cached_property
    def part_from_centred(self) -> Transform:
        centre, covariance = self.mesh.moments
        axes = np.linalg.eigh(covariance)[1]
        return rigid(axes * np.linalg.det(axes), centre)

    @cached_property
    def centred(self) -> Mesh:
        return self.mesh.moved(invert(self.part_from_centred))

    @cached_property
    def spreads(self) -> Array:
        return np.sqrt(np.abs(np.diag(self.centred.moments[1])))

    @cached_property
    def diameter(self) -> float:
        v = self.mesh.vertices
        return float(pdist(v[ConvexHull(v).vertices][:3000]).max())
