"""Wavefront OBJ files. Only vertices and faces are read, so groups and materials make no difference."""

import re

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.polygons import triangulate
from bidcd.scenes.mesh_formats.text import ENDS_TOO_EARLY, check_last_line, find_statements, parse_points, plain_text


def parse_obj(content: bytes) -> Mesh:
    """Read a mesh with only the vertices that its faces use."""
    text = plain_text(content.replace(b"\r\n", b"\n"))
    text = re.sub(rb"#[^\n]*", b"", text).replace(b"\\\n", b" ")  # a backslash continues a line
    if find_statements(text, b"surf"):
        raise ValueError("it has NURBS surfaces, and only polygons are read")
    vertices = parse_points(find_statements(text, b"v"))
    corners, corner_counts = _parse_faces(text)
    mesh = triangulate(vertices, corners, corner_counts)
    last_line = text[text.rfind(b"\n") + 1 :]
    if last_line.startswith(b"v"):  # the objects before it may all be whole
        raise ValueError(ENDS_TOO_EARLY)
    check_last_line(content, mesh)
    return Mesh(vertices[mesh.triangles.ravel()], np.arange(mesh.triangles.size).reshape(-1, 3))


def _parse_faces(text: bytes) -> tuple[Array, Array]:
    """Return the vertex indices of all faces in a row, from 0, and how many each face has."""
    faces = find_statements(text, b"f")
    # Vertex numbers start at 1, so a 0 can mark the end of each face. Textures and normals follow a slash.
    listed = re.sub(rb"/\S*", b"", b" 0 ".join([*faces, b""]))
    try:
        numbers = np.fromstring(listed, np.int64, sep=" ")
    except ValueError:
        raise ValueError("a face has other than whole numbers") from None
    ends = np.flatnonzero(numbers == 0)
    if len(ends) != len(faces):
        raise ValueError("a face has other than vertex numbers, which start at 1")
    corner_counts = np.diff(ends, prepend=-1) - 1
    numbers = numbers[numbers != 0]
    if np.all(numbers > 0):
        return numbers - 1, corner_counts
    # A negative number counts back from the last vertex before its face.
    is_vertex = np.array(re.findall(rb"\n *([vf])(?![^ \n])", text)) == b"v"
    vertices_so_far = np.repeat(np.cumsum(is_vertex)[~is_vertex], corner_counts)
    return np.where(numbers < 0, vertices_so_far + numbers, numbers - 1), corner_counts
