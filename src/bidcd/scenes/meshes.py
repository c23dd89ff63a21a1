"""Mesh files."""

import codecs
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.mesh import Mesh
from bidcd.scenes.mesh_formats.assimp import ASSIMP_SUFFIXES, read_with_assimp
from bidcd.scenes.mesh_formats.obj import parse_obj
from bidcd.scenes.mesh_formats.ply import parse_ply
from bidcd.scenes.mesh_formats.stl import parse_stl

READ_SUFFIXES = ".stl", ".obj", ".ply", *ASSIMP_SUFFIXES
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
    """Read a mesh in the file's own unit, and a PLY file's uint8 vertex colours, which are otherwise empty.

    Vertices at the same place become one. Vertices and triangles keep their order.
    """
    suffix = path.suffix.lower()
    if suffix not in READ_SUFFIXES:
        formats = "STL, OBJ, PLY, glTF or 3MF"
        raise BidcdError(f"{path} is not a mesh. In your CAD program, export the part as {formats}.")
    if not path.is_file():
        raise BidcdError(f"{path} is missing.")
    try:
        mesh, colours = _parse(path, suffix)
        if not len(mesh.triangles):
            raise ValueError(f"it holds no {suffix[1:].upper()} triangles")
        if not np.isfinite(mesh.vertices).all():
            raise ValueError("a vertex is not a finite number")
    except ValueError as error:
        raise BidcdError(f"{path} cannot be read: {error}. Export or copy it again.") from None
    kept, new_index = _distinct_rows(mesh.vertices)
    merged = Mesh(mesh.vertices[kept].astype(float), new_index[mesh.triangles])
    return merged, colours[kept] if len(colours) else colours


def _parse(path: Path, suffix: str) -> tuple[Mesh, Array]:
    no_colours = np.empty((0, 3), np.uint8)
    if suffix in ASSIMP_SUFFIXES:
        return read_with_assimp(path), no_colours
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16 text, and only ASCII and UTF-8 are read")
    if suffix == ".ply":
        return parse_ply(content)
    return parse_stl(content) if suffix == ".stl" else parse_obj(content), no_colours


def _distinct_rows(points: Points) -> tuple[Array, Array]:
    """Mark the first of each set of equal points, and give every point the index of its set among those."""
    order = np.lexsort(points.T)  # it is stable, and several times as fast as np.unique on rows
    ordered = points[order]
    starts_set = np.ones(len(points), bool)
    starts_set[1:] = np.any(ordered[1:] != ordered[:-1], axis=1)
    first_equal = np.empty_like(order)
    first_equal[order] = order[starts_set][np.cumsum(starts_set) - 1]
    is_first = first_equal == np.arange(len(points))
    return is_first, (np.cumsum(is_first, dtype=np.int32) - 1)[first_equal]


def write_mesh(path: Path, mesh: Mesh, colours: Array = GREY) -> None:
    """Write a binary PLY file, with uint8 colours: one for each vertex, or one for all."""
    vertices = np.empty(len(mesh.vertices), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"], vertices["colour"] = mesh.vertices, colours
    faces = np.empty(len(mesh.triangles), [("corners", "u1"), ("vertices", "<i4", 3)])
    faces["corners"], faces["vertices"] = 3, mesh.triangles
    header = PLY_HEADER.format(vertices=len(vertices), faces=len(faces))
    path.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())
