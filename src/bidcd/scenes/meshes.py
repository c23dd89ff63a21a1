"""Mesh files."""

from pathlib import Path

import numpy as np
import open3d as o3d

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh


def read_mesh(path: Path) -> tuple[Mesh, Array]:
    """The mesh in the file's own unit, and its uint8 vertex colours, which may be empty."""
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        content = o3d.io.read_triangle_mesh(str(path)).remove_duplicated_vertices()
    if not content.has_triangles() or not np.isfinite(content.vertices).all():
        raise BidcdError(f"{path} is missing or holds no valid triangles. Use an STL, PLY, OBJ or glTF file.")
    colours = np.rint(255 * np.asarray(content.vertex_colors)).astype(np.uint8)
    return Mesh(np.array(content.vertices), np.array(content.triangles)), colours


def write_mesh(path: Path, mesh: Mesh, colours: Array) -> None:
    content = o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(mesh.vertices.astype(float)),
        o3d.utility.Vector3iVector(mesh.triangles.astype(np.int32)),
    )
    content.vertex_colors = o3d.utility.Vector3dVector(colours / 255)
    if not o3d.io.write_triangle_mesh(str(path), content):
        raise BidcdError(f"Could not write {path}. Is the disk full?")
