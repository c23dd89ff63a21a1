"""A small scene of flat-shaded solids on a patterned plane, and their CAD files."""

from dataclasses import replace

import numpy as np
import open3d as o3d
from known_scene import orbit, render

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import from_rpy, invert
from bidcd.sim.shapes import box, tube

STEP = Mesh.joined([box((0, 0, 0), (0.09, 0.05, 0.02)), box((0, 0, 0.02), (0.03, 0.03, 0.05))])  # it has no symmetry
BUSH = tube(0.015, 0.03, 0, 0.035)
ABSENT = box((0, 0, 0), (0.04, 0.03, 0.025))  # it would fit into a corner of the unknown block
UNKNOWN = box((-0.12, -0.11, 0), (-0.05, -0.05, 0.04))

FILE_FROM_MESH = from_rpy((0.3, -0.2, 0.1), (0.7, -2.0, 1.1))
BASE_FROM_STEP = from_rpy((0.0, -0.1, 0), (0, 0, 0.4))
BASE_FROM_BUSHES = from_rpy((0.06, 0.06, 0), (0, 0, 0)), from_rpy((-0.08, 0.06, 0.03), (np.pi / 2, 0, 0.8))
STEP_POSE = BASE_FROM_STEP @ invert(FILE_FROM_MESH)
KNOWN = Mesh.joined([STEP.moved(BASE_FROM_STEP), *(BUSH.moved(pose) for pose in BASE_FROM_BUSHES)])


def frames():
    """The step gives no depth in a band of every image."""
    mesh = Mesh.joined([KNOWN, UNKNOWN])
    caster, normals = Raycaster(mesh), mesh.area_vectors / np.linalg.norm(mesh.area_vectors, axis=1, keepdims=True)
    shades = 55 + 40 * normals @ (0.5, 0.3, 0.8)
    result = []
    for frame in orbit(10):
        rgb, depth = render(frame.pose, balls=())
        hits = caster.view(frame.intrinsics, frame.pose)
        is_hit = hits.triangle >= 0
        rgb[is_hit], depth[is_hit] = shades[hits.triangle[is_hit], None], hits.distance[is_hit]
        depth[is_hit & (hits.triangle < len(STEP.triangles)) & (np.arange(len(depth))[:, None] % 20 < 5)] = 0
        result.append(replace(frame, rgb=rgb, depth=depth.round(3)))
    return result


def write_cad(path, mesh, per_metre=1000, **options):
    """By Open3D, which owes nothing to bidcd's own writer."""
    vertices, triangles = (
        o3d.utility.Vector3dVector(per_metre * mesh.vertices),
        o3d.utility.Vector3iVector(mesh.triangles),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    content = o3d.geometry.TriangleMesh(vertices, triangles)
    o3d.io.write_triangle_mesh(
        str(path), content.compute_triangle_normals() if path.suffix.lower() == ".stl" else content, **options
    )
    return path


def write_library(folder):
    inside_out = Mesh(BUSH.vertices, BUSH.triangles[:, ::-1])
    write_cad(folder / "step.STL", STEP.moved(FILE_FROM_MESH))
    write_cad(folder / "bush.obj", inside_out.moved(FILE_FROM_MESH))
    write_cad(folder / "bush_again.ply", BUSH)
    write_cad(folder / "absent.ply", ABSENT)
    return folder
