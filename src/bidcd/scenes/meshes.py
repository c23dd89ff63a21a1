"""Mesh files."""

from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh

GREY = np.array([160, 160, 160], np.uint8)
PLY_HEADER = """\
ply
format binary_little_endian 1.0
element vertex {vertices}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face {faces}
property list uchar int vertex_indices
end_header
"""


def read_mesh(path: Path) -> tuple[Mesh, Array]:
    """The mesh in the file's own unit, and its uint8 vertex colours, which may be empty."""
    import open3d as o3d  # it takes a second, which writing a mesh should not cost

    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        content = o3d.io.read_triangle_mesh(str(path)).remove_duplicated_vertices()
    if not content.has_triangles() or not np.isfinite(content.vertices).all():
        raise BidcdError(f"{path} is missing or holds no valid triangles. Use an STL, PLY, OBJ or glTF file.")
    colours = np.rint(255 * np.asarray(content.vertex_colors)).astype(np.uint8)
    return Mesh(np.array(content.vertices), np.array(content.triangles)), colours


def write_mesh(path: Path, mesh: Mesh, colours: Array = GREY) -> None:
    """Write a binary PLY file, with uint8 colours: one for each vertex, or one for all."""
    vertices = np.empty(len(mesh.vertices), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = mesh.vertices, colours
    faces = np.empty(len(mesh.triangles), [("corners", "u1"), ("vertices", "<i4", 3)])
    faces["corners"], faces["vertices"] = 3, mesh.triangles
    header = PLY_HEADER.format(vertices=len(vertices), faces=len(faces))
    path.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())
