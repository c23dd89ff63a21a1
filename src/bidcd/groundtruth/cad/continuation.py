"""Noticing that a model covers only a piece of an object, as a short screw does of a long one."""

import numpy as np

from bidcd.geometry.transforms import invert, transform_points
from bidcd.groundtruth.cad.fused_scene import CLEAR_TOLERANCE
from bidcd.groundtruth.cad.model import LONGEST_AXIS
from bidcd.groundtruth.cad.oriented_points import dot, normalised
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.surface_fit import UnexplainedSurface

SAME_NORMAL_COSINE = 0.9
MAX_PROBE_GAP_VOXELS = 1.5
MAX_WALL_COSINE = 0.4  # between a wall's normal and the longest axis. The cone that tops a visual hull has more

# Lengths are in `SceneSetup.unit`.
BAND = 5.0  # around the model
INWARDS = 2.5  # from the model's edge, to where the surface is surely its own
SAME_PLANE = 0.8
HULL_BAND = 10.0  # past the model's ends


def continuing_area(placement: Placement, unexplained: UnexplainedSurface) -> float:
    """Measure, in square units, the unexplained fused surface that goes on from the model's own."""
    return _coplanar_area(placement, unexplained) + _hull_wall_area(placement, unexplained)


def _coplanar_area(placement: Placement, unexplained: UnexplainedSurface) -> float:
    """Measure the surface that depth confirms, and that runs smoothly on over any of the model's edges."""
    scene = unexplained.scene
    band = BAND * scene.unit
    beside = scene.surface[unexplained.mask & scene.is_measured & ~scene.is_clear]
    beside = beside[placement.distances(beside.points, band) < band]
    if not len(beside):
        return 0.0
    beside = beside.downsampled(scene.unit)

    # From each such point, go on past the model's edge, and see if the fused surface there is in the same plane.
    on_model = placement.shape.caster.nearest_points(placement.to_shape(beside.points))
    on_model = transform_points(placement.base_from_shape, on_model)
    probes = on_model + INWARDS * scene.unit * normalised(on_model - beside.points)
    probed = scene.surface[scene.nearest_to(probes)]
    is_found = np.linalg.norm(probed.points - probes, axis=1) < MAX_PROBE_GAP_VOXELS * scene.voxel
    is_coplanar = np.abs(dot(probed.points - beside.points, beside.normals)) < SAME_PLANE * scene.unit
    is_parallel = dot(probed.normals, beside.normals) > SAME_NORMAL_COSINE
    return float(np.count_nonzero(is_found & is_coplanar & is_parallel))


def _hull_wall_area(placement: Placement, unexplained: UnexplainedSurface) -> float:
    """Measure the walls of a clear part's visual hull that go on past either end of the model's longest axis."""
    scene = unexplained.scene
    hull = scene.surface[unexplained.mask & scene.is_clear].moved(invert(placement.base_from_shape))
    box = placement.shape.box
    past_box = (np.abs(hull.points - box.centre) - box.size / 2) / scene.unit
    past_end = past_box[:, LONGEST_AXIS]
    past_side = past_box[:, :LONGEST_AXIS].max(axis=1)
    is_in_line = (past_end > CLEAR_TOLERANCE) & (past_end < HULL_BAND) & (past_side < CLEAR_TOLERANCE)
    walls = hull[is_in_line & (np.abs(hull.normals[:, LONGEST_AXIS]) < MAX_WALL_COSINE)]
    return float(len(walls.downsampled(scene.unit))) if len(walls) else 0.0
