"""Noticing that a model covers only a piece of an object, as a short screw does of a long one."""

import numpy as np

from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.cad.oriented_points import dot, normalised
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.cad.surface_fit import OpenSurface

SAME_NORMAL = 0.9  # a cosine

# Lengths are in `Site.unit`.
BAND = 5.0  # around the model
INWARDS = 2.5  # from the model's edge, to where the surface is surely its own
SAME_PLANE = 0.8


def continuing_area(placement: Placement, left: OpenSurface) -> float:
    """Measure, in square units, the unexplained fused surface that runs smoothly on from the model's own."""
    scene = left.scene
    reach = BAND * scene.unit
    beside = scene.surface[left.is_open & scene.is_measured & ~scene.is_clear]
    beside = beside[placement.distances(beside.points, reach) < reach]
    if not len(beside):
        return 0.0
    beside = beside.thinned(scene.unit)
    on_model = placement.shape.caster.nearest_points(placement.to_shape(beside.points))
    on_model = transform_points(placement.base_from_shape, on_model)
    probes = on_model + INWARDS * scene.unit * normalised(on_model - beside.points)
    further = scene.surface[scene.nearest_to(probes)]

    is_there = np.linalg.norm(further.points - probes, axis=1) < 1.5 * scene.voxel
    is_level = np.abs(dot(further.points - beside.points, beside.normals)) < SAME_PLANE * scene.unit
    return float(np.count_nonzero(is_there & is_level & (dot(further.normals, beside.normals) > SAME_NORMAL)))
