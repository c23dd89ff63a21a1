"""STL files, binary and ASCII."""

import numpy as np

from bidcd.geometry.arrays import Points
from bidcd.geometry.mesh import Mesh
from bidcd.scenes.mesh_formats.text import ENDS_TOO_EARLY, find_statements, parse_points, plain_text

COUNT_START, FACETS_START = 80, 84  # bytes; a header of free text comes first
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def parse_stl(content: bytes) -> Mesh:
    """Read a mesh in which every triangle has three vertices of its own."""
    # A binary header may start with "solid" too. But a count under 16 million has a zero byte, and text has none.
    is_binary = 0 in content[COUNT_START:FACETS_START]
    corners = _binary_corners(content) if is_binary else _ascii_corners(content)
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def _binary_corners(content: bytes) -> Points:
    stated = int.from_bytes(content[COUNT_START:FACETS_START], "little")
    length = FACETS_START + stated * FACET.itemsize
    if len(content) < length:
        raise ValueError(ENDS_TOO_EARLY)
    if len(content) > length:  # as when it was copied as text, which shifts the numbers
        raise ValueError(f"it is longer than the {stated} triangles that its header counts")
    return np.frombuffer(content, FACET, stated, FACETS_START)["corners"].reshape(-1, 3)


def _ascii_corners(content: bytes) -> Points:
    text = plain_text(content.lower())
    vertex_lines = find_statements(text, b"vertex")
    after_facets = text.rpartition(b"endloop")[2]
    solids_ended = len(find_statements(after_facets, b"end ?solid"))
    solids_begun = len(find_statements(after_facets, b"solid"))
    if vertex_lines and solids_ended <= solids_begun:
        raise ValueError(ENDS_TOO_EARLY)
    if len(vertex_lines) != 3 * text.count(b"endloop"):
        raise ValueError("a facet does not have three vertices")
    return parse_points(vertex_lines)
