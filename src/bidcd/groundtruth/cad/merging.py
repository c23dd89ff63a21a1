"""Cutting the placed parts out of the fused mesh, and putting their models in."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import invert
from bidcd.groundtruth.cad.fused_scene import MIN_MEASURING_VIEWS, FusedScene, vertex_normals
from bidcd.groundtruth.cad.oriented_points import OrientedPoints, dot, normalised
from bidcd.groundtruth.cad.placement import Placement
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.model import FusedModel

MIN_FACING_AWAY_COSINE = 0.3  # a part's own surface faces away from its model, and a neighbour's does not
MIN_REMNANT_SHARE = 0.85  # of a leftover piece's vertices must be near a model, for the piece to be its remnant

# These are distances of the fused surface from a model, in `SceneSetup.unit`.
ON_MODEL = 1.0  # all that is this near is the part's
OWN_DISTANCE = 2.5  # so is what faces away from the model, or lies in its convex hull
CLEAR_DISTANCE = 6.0  # so is the visual hull of a clear part
REMNANT_DISTANCE = 7.0
CONVEX_HULL_MARGIN = 1.5

# These are distances from the support, in `SceneSetup.unit`.
MIN_HEIGHT = 0.7  # nothing lower is cut out
FLOOR_DEPTH = 0.2  # the new floor lies so far below
FLOOR_PROBE_DEPTH = 3.0  # if the views see so far below the new floor, the support has a hole there


def without_parts(fused: FusedModel, placements: Sequence[Placement], scene: FusedScene) -> FusedModel:
    """Remove the placed parts' fused surface, with what fusion put in their bores and gaps, and close the support."""
    mesh = fused.mesh
    surface = OrientedPoints.of(mesh.vertices, vertex_normals(mesh))
    raised = np.flatnonzero(scene.heights(mesh.vertices) > MIN_HEIGHT * scene.unit)
    is_inferred = fused.is_clear | (fused.support < MIN_MEASURING_VIEWS)

    is_own, is_near = np.zeros((2, len(surface)), bool)
    for placement in placements:
        box = placement.shape.box.grown(REMNANT_DISTANCE * scene.unit)
        around = raised[box.contains(placement.to_shape(surface.points[raised]))]
        own, near = _assign_to_part(placement, surface[around], fused.is_clear[around], is_inferred[around])
        is_own[around] |= own
        is_near[around] |= near
    is_own[raised] |= _are_remnants(mesh, raised, is_own, is_near)

    is_cut_triangle = np.asarray(is_own[mesh.triangles].any(axis=1))
    floor = _floor_under(mesh, is_cut_triangle, scene)
    return _with_floor(fused, ~is_cut_triangle, floor, _median_colour(fused.colours[~is_own]))


def with_parts(remainder: FusedModel, placements: Sequence[Placement], fused: FusedModel) -> tuple[Mesh, Array]:
    """Return the whole scene's mesh and its uint8 vertex colours. Models take those of the nearest fused surface."""
    tree = KDTree(fused.mesh.vertices, balanced_tree=False)
    meshes, colours = [remainder.mesh], [remainder.colours]
    for placement in placements:
        mesh = placement.mesh
        _, nearest = tree.query(mesh.vertices)
        meshes.append(mesh)
        colours.append(fused.colours[nearest])
    return Mesh.joined(meshes), np.concatenate(colours)


def _assign_to_part(
    placement: Placement, surface: OrientedPoints, is_clear: Array, is_inferred: Array
) -> tuple[Array, Array]:
    """Tell which points of the fused surface are the part's own, and which are near enough to be its remnants."""
    shape = placement.shape
    local = surface.moved(invert(placement.base_from_shape))
    from_model = local.points - shape.caster.nearest_points(local.points)
    distances = np.linalg.norm(from_model, axis=1) / shape.unit
    faces_away = dot(normalised(from_model), local.normals) > MIN_FACING_AWAY_COSINE
    is_in_hull = _are_in_convex_hull(shape, local.points)

    is_own = distances < ON_MODEL
    is_own |= (distances < OWN_DISTANCE) & (faces_away | is_in_hull)
    is_own |= (distances < CLEAR_DISTANCE) & is_clear
    is_own |= is_in_hull & is_inferred
    return is_own, is_own | (distances < REMNANT_DISTANCE)


def _are_in_convex_hull(shape: Shape, points: Points) -> Array:
    planes = ConvexHull(shape.landmarks, qhull_options="QJ").equations.astype(np.float32)
    distances_outside = np.max(points @ planes[:, :3].T + planes[:, 3], axis=1)
    return np.asarray(distances_outside < CONVEX_HULL_MARGIN * shape.unit)


def _are_remnants(mesh: Mesh, raised: Array, is_own: Array, is_near: Array) -> Array:
    """Tell which of the `raised` vertices are in a leftover connected piece that lies nearly all beside the models."""
    is_left = np.zeros(len(mesh.vertices), bool)
    is_left[raised] = ~is_own[raised]
    pieces = mesh.pieces(np.asarray(is_left[mesh.triangles].all(axis=1)))
    near_shares = np.bincount(pieces, is_near) / np.bincount(pieces)
    return np.asarray(near_shares[pieces[raised]] >= MIN_REMNANT_SHARE)


def _floor_under(mesh: Mesh, is_cut_triangle: Array, scene: FusedScene) -> Mesh:
    """Flatten the cut triangles onto the support, which no view saw under the parts and which may now show."""
    up = scene.support[:3]
    faces_up = mesh.area_vectors @ up > 0
    top = mesh.keeping(is_cut_triangle & faces_up & scene.has_support)
    flattened = top.vertices - np.outer(scene.heights(top.vertices) + FLOOR_DEPTH * scene.unit, up)
    is_over_hole = scene.sees_through(flattened - FLOOR_PROBE_DEPTH * scene.unit * up)
    floor = Mesh(flattened.astype(np.float32), top.triangles)
    return floor.keeping(np.asarray(~is_over_hole[top.triangles].any(axis=1)))


def _median_colour(colours: Array) -> Array:
    return np.median(colours, axis=0).astype(np.uint8) if len(colours) else np.zeros(3, np.uint8)


def _with_floor(fused: FusedModel, is_kept_triangle: Array, floor: Mesh, floor_colour: Array) -> FusedModel:
    """Join the kept triangles to a floor that no view measured and that is no part."""
    is_kept = np.zeros(len(fused.mesh.vertices), bool)
    is_kept[fused.mesh.triangles[is_kept_triangle]] = True
    floor_size = len(floor.vertices)
    return FusedModel(
        Mesh.joined([fused.mesh.keeping(is_kept_triangle), floor]),
        np.concatenate([fused.colours[is_kept], np.tile(floor_colour, (floor_size, 1))]),
        np.pad(fused.support[is_kept], (0, floor_size)),
        np.pad(fused.is_part[is_kept], (0, floor_size)),
        np.pad(fused.is_clear[is_kept], (0, floor_size)),
    )
