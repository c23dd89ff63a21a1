"""Taking out of the fused mesh what the placed models stand for, and putting them in."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert
from bidcd.groundtruth.cad.fused_scene import MEASURING_VIEWS, FusedScene, vertex_normals
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, dot, normalised
from bidcd.groundtruth.cad.shape import Placement
from bidcd.groundtruth.model import Model

MIN_FACING_AWAY = 0.3  # a cosine: a model's own surface faces away from it, and a neighbour's or a fixture's does not
MIN_REMNANT_SHARE = 0.85  # of a leftover piece that must be near to models, for it to be their remnant

# Lengths are in `Site.unit`.
ON_MODEL, OWN_REACH, CLEAR_REACH = 1.0, 2.5, 6.0
REMNANT_REACH = 7.0
HULL_MARGIN = 1.5
ON_SUPPORT = 0.7
FLOOR_DEPTH, FLOOR_PROBE = 0.2, 3.0  # below the support: where new floor goes, and where it must not be seen through


def without_parts(fused: Model, placements: Sequence[Placement], scene: FusedScene) -> Model:
    """Remove the placed parts' fused surface, and what fusion made of their bores and gaps. The support is closed."""
    mesh = fused.mesh
    surface = OrientedPoints.of(mesh.vertices, vertex_normals(mesh))
    heights = scene.heights(mesh.vertices)
    standing = np.flatnonzero(heights > ON_SUPPORT * scene.unit)
    is_guess = fused.is_clear | (fused.support < MEASURING_VIEWS)

    is_own, is_near = np.zeros((2, len(surface)), bool)
    for placement in placements:
        reach = placement.shape.box.grown(REMNANT_REACH * scene.unit)
        around = standing[reach.contains(placement.to_shape(surface.points[standing]))]
        own, near = _belonging(placement, surface[around], fused.is_clear[around], is_guess[around])
        is_own[around] |= own
        is_near[around] |= near
    is_own[standing] |= _are_remnants(mesh, standing, is_own, is_near)

    is_removed = np.asarray(is_own[mesh.triangles].any(axis=1))
    floor = _floor_under(mesh, is_removed, scene)
    return _joined([_keeping(fused, ~is_removed), _unmeasured(floor, fused, ~is_own)])


def with_parts(remainder: Model, placements: Sequence[Placement], fused: Model) -> tuple[Mesh, Array]:
    """Return the whole scene's mesh and its colours. Each model has the colours of the nearest fused surface."""
    meshes = [placement.mesh for placement in placements]
    tree = KDTree(fused.mesh.vertices, balanced_tree=False)
    colours = [fused.colours[tree.query(mesh.vertices)[1]] for mesh in meshes]
    return Mesh.joined([remainder.mesh, *meshes]), np.concatenate([remainder.colours, *colours])


def _belonging(placement: Placement, surface: OrientedPoints, is_clear: Array, is_guess: Array) -> tuple[Array, Array]:
    """Tell which points of the fused surface are the model's own, and which are near enough to be its remnants."""
    shape, local = placement.shape, surface.moved(invert(placement.base_from_shape))
    outwards = local.points - shape.caster.nearest_points(local.points)
    distances = np.linalg.norm(outwards, axis=1) / shape.unit
    faces = ConvexHull(shape.landmarks, qhull_options="QJ").equations.astype(np.float32)
    is_in_hull = np.max(local.points @ faces[:, :3].T + faces[:, 3], axis=1) < HULL_MARGIN * shape.unit

    faces_away = dot(normalised(outwards), local.normals) > MIN_FACING_AWAY
    is_own = (distances < ON_MODEL) | (is_in_hull & is_guess) | (is_clear & (distances < CLEAR_REACH))
    is_own |= (distances < OWN_REACH) & (faces_away | is_in_hull)
    return is_own, is_own | (distances < REMNANT_REACH)


def _are_remnants(mesh: Mesh, standing: Array, is_own: Array, is_near: Array) -> Array:
    """By standing vertex: whether its piece of what is left lies nearly all beside the models."""
    is_left = np.zeros(len(mesh.vertices), bool)
    is_left[standing] = ~is_own[standing]
    pieces = mesh.pieces(np.asarray(is_left[mesh.triangles].all(axis=1)))
    near_shares = np.bincount(pieces, is_near) / np.bincount(pieces)
    return np.asarray(near_shares[pieces[standing]] >= MIN_REMNANT_SHARE)


def _floor_under(mesh: Mesh, is_removed: Array, scene: FusedScene) -> Mesh:
    """Flatten the removed surface onto the support, which no view saw there and which may now show."""
    up = scene.support[:3]
    top = mesh.keeping(is_removed & (mesh.area_vectors @ up > 0) & scene.has_support)
    dropped = top.vertices - np.outer(scene.heights(top.vertices) + FLOOR_DEPTH * scene.unit, up)
    is_over_hole = scene.sees_through(dropped - FLOOR_PROBE * scene.unit * up)
    return Mesh(dropped.astype(np.float32), top.triangles).keeping(np.asarray(~is_over_hole[top.triangles].any(axis=1)))


def _keeping(model: Model, kept: Array) -> Model:
    is_used = np.zeros(len(model.mesh.vertices), bool)
    is_used[model.mesh.triangles[kept]] = True
    by_vertex = model.colours, model.support, model.is_part, model.is_clear
    return Model(model.mesh.keeping(kept), *(values[is_used] for values in by_vertex))


def _unmeasured(floor: Mesh, fused: Model, is_left: Array) -> Model:
    count = len(floor.vertices)
    colour = np.median(fused.colours[is_left], axis=0).astype(np.uint8) if is_left.any() else np.zeros(3, np.uint8)
    return Model(floor, np.tile(colour, (count, 1)), np.zeros(count, np.uint8), *np.zeros((2, count), bool))


def _joined(models: Sequence[Model]) -> Model:
    by_vertex = (np.concatenate([getattr(model, field.name) for model in models]) for field in fields(Model)[1:])
    return Model(Mesh.joined([model.mesh for model in models]), *by_vertex)
