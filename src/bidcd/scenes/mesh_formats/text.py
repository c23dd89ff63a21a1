"""What the text formats share. They stay bytes, since only names and comments can be other than ASCII."""

import codecs
import re

import numpy as np

from bidcd.geometry.arrays import Points
from bidcd.geometry.mesh import Mesh

ENDS_TOO_EARLY = "it ends too early"


def plain_text(content: bytes) -> bytes:
    """Give text decimal points and no byte order mark, and start every line with a line feed."""
    return b"\n" + content.removeprefix(codecs.BOM_UTF8).translate(bytes.maketrans(b"\r\t,", b"\n ."))


def find_statements(text: bytes, keyword: bytes) -> list[bytes]:
    """List what follows a keyword on each line of `plain_text` that starts with it, without any comment."""
    return re.findall(rb"\n *" + keyword + rb"(?![^ \n])([^\n#]*)", text)


def parse_points(lines: list[bytes]) -> Points:
    """Read the first three numbers of each line."""
    if not lines:
        return np.empty((0, 3))
    try:
        points = np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2)
    except ValueError as error:
        raise ValueError(f"a vertex is not three numbers ({str(error).rstrip('.')})") from None
    if len(points) < len(lines):  # loadtxt skips blank lines
        raise ValueError("a vertex has no numbers")
    return points


def check_last_line(content: bytes, mesh: Mesh) -> None:
    """Refuse a file that may be cut in its last number: it stops in mid-line, and its surface is open."""
    if not content.endswith((b"\n", b"\r")) and _has_border(mesh):
        raise ValueError(ENDS_TOO_EARLY)


def _has_border(mesh: Mesh) -> bool:
    """Tell whether some edge belongs to only one triangle."""
    _, merged_index = np.unique(mesh.vertices, axis=0, return_inverse=True)
    starts = merged_index.ravel()[mesh.triangles]
    ends = np.roll(starts, 1, axis=1)
    edge_keys = np.minimum(starts, ends) * len(mesh.vertices) + np.maximum(starts, ends)
    _, uses = np.unique(edge_keys[starts != ends], return_counts=True)
    return bool(np.any(uses == 1))
