"""Mesh files."""

import re
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh

PEEK_BYTES = 4096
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
        if path.suffix.lower() == ".obj":  # the plain reader would drop every face that is not a triangle
            pieces = (piece.mesh for piece in o3d.io.read_triangle_model(str(path)).meshes)
            content = sum(pieces, o3d.geometry.TriangleMesh())
        else:
            content = o3d.io.read_triangle_mesh(str(path))
    corners = np.asarray(content.triangles)
    has_triangles = len(corners) and 0 <= corners.min() <= corners.max() < len(content.vertices)
    if not has_triangles or not np.isfinite(content.vertices).all():
        raise BidcdError(f"{path} is missing, damaged or empty: it holds no valid STL, PLY, OBJ or glTF triangles.")
    content = content.remove_duplicated_vertices()
    if _is_cut_short(path, np.asarray(content.triangles)):
        raise BidcdError(f"{path} is damaged: it ends too early. Export or copy it again.")
    colours = np.rint(255 * np.asarray(content.vertex_colors)).astype(np.uint8)
    return Mesh(np.array(content.vertices), np.array(content.triangles)), colours


def _is_cut_short(path: Path, triangles: Array) -> bool:
    """Open3D returns what it could read of such a file, which would pass for a model."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        start = file.read(PEEK_BYTES)
        file.seek(max(path.stat().st_size - PEEK_BYTES, 0))
        end = file.read()
    if suffix == ".ply":
        faces = re.search(rb"^element face (\d+)", start, re.MULTILINE)
        return faces is not None and len(triangles) < int(faces[1])
    if suffix == ".stl":
        return b"endfacet" in start and b"endsolid" not in end
    # An OBJ file does not say how long it is, but one that stops in mid-line and leaves its surface open is not whole.
    return suffix == ".obj" and not end.endswith((b"\n", b"\r")) and _has_border(triangles)


def _has_border(triangles: Array) -> bool:
    edges = np.sort(np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=-1).reshape(-1, 2), axis=1)
    return bool(np.any(np.unique(edges, axis=0, return_counts=True)[1] == 1))


def write_mesh(path: Path, mesh: Mesh, colours: Array = GREY) -> None:
    """Write a binary PLY file, with uint8 colours: one for each vertex, or one for all."""
    vertices = np.empty(len(mesh.vertices), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = mesh.vertices, colours
    faces = np.empty(len(mesh.triangles), [("corners", "u1"), ("vertices", "<i4", 3)])
    faces["corners"], faces["vertices"] = 3, mesh.triangles
    header = PLY_HEADER.format(vertices=len(vertices), faces=len(faces))
    path.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())
