"""PLY files, in ASCII and in both byte orders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.polygons import triangulate
from bidcd.scenes.mesh_formats.text import ENDS_TOO_EARLY, check_last_line, plain_text

HEADER_END = re.compile(rb"[\r\n]end_header *(\r\n|\n|\r)")
BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
OLD_TYPE_NAMES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
COLOUR_CHANNELS = "red", "green", "blue"
FIRST_RUN_ROWS = 16


@dataclass(frozen=True)
class PlyProperty:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None = None  # for a list


@dataclass(frozen=True)
class PlyElement:
    """A table, such as the vertices or the faces."""

    name: str
    rows: int
    properties: list[PlyProperty] = field(default_factory=list)


def parse_ply(content: bytes) -> tuple[Mesh, Array]:
    """Read a mesh and its uint8 vertex colours, which may be empty."""
    if (header_end := HEADER_END.search(content)) is None:
        raise ValueError("it has no whole PLY header")
    is_ascii, elements = _parse_header(content[: header_end.start()])
    body = content[header_end.end() :]
    if is_ascii:
        body = _as_binary(body)

    tables, offset = {}, 0
    for element in elements:
        tables[element.name] = runs = list(_read_runs(element, body, offset))
        offset += sum(run.nbytes for run in runs)
    left_over = body[offset:]
    if left_over if is_ascii else left_over.strip():
        raise ValueError("it holds more than its header says")

    vertices = np.column_stack([_column(tables, "vertex", axis) for axis in "xyz"]).astype(float)
    corners = _column(tables, "face", "vertex_indices").astype(int)
    corner_counts = _column(tables, "face", "length of vertex_indices").astype(int)
    colours = np.empty((0, 3))
    if set(COLOUR_CHANNELS) <= set(tables["vertex"][0].dtype.names or ()):
        colours = np.column_stack([_column(tables, "vertex", channel) for channel in COLOUR_CHANNELS])
    mesh = triangulate(vertices, corners, corner_counts)
    if is_ascii:
        check_last_line(content, mesh)
    return mesh, colours.astype(np.uint8)


def _parse_header(header: bytes) -> tuple[bool, list[PlyElement]]:
    """Return whether the body is ASCII, and its tables. An ASCII body's types are those that `_as_binary` gives it."""
    encoding = "ascii"
    elements: list[PlyElement] = []

    def dtype(name: str) -> np.dtype:
        stored = "f8" if encoding == "ascii" else OLD_TYPE_NAMES.get(name, name)
        return np.dtype(BYTE_ORDERS[encoding] + np.dtype(stored).char)

    for line in header.decode("ascii", "replace").splitlines()[1:]:  # the first says "ply"
        try:
            match line.split():
                case ["format", name, _]:
                    encoding = name
                case ["element", name, rows]:
                    elements.append(PlyElement(name, int(rows)))
                case ["property", "list", length_type, item_type, name]:
                    name = "vertex_indices" if name == "vertex_index" else name
                    elements[-1].properties.append(PlyProperty(name, dtype(item_type), dtype(length_type)))
                case ["property", value_type, name]:
                    elements[-1].properties.append(PlyProperty(name, dtype(value_type)))
                case [keyword, *_] if keyword not in ("comment", "obj_info"):
                    raise ValueError(keyword)
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"its header has a wrong line at or before {line!r}") from None
    return encoding == "ascii", elements


def _as_binary(body: bytes) -> bytes:
    try:
        return np.fromstring(plain_text(body), np.float64, sep=" ").tobytes()
    except ValueError:
        raise ValueError("it has other than numbers after its header") from None


def _read_runs(element: PlyElement, body: bytes, offset: int) -> Iterator[Array]:
    """Read a table as structured arrays, each of successive rows whose lists have the same lengths."""
    rows_left, rows_to_try = element.rows, FIRST_RUN_ROWS
    while rows_left > 0 and element.properties:
        row_type = _row_type(element, body, offset)
        rows_present = (len(body) - offset) // row_type.itemsize
        if not rows_present:
            raise ValueError(ENDS_TOO_EARLY)
        run = np.frombuffer(body, row_type, min(rows_to_try, rows_left, rows_present), offset)
        for column in element.properties:
            if column.length_dtype is not None:
                lengths = run[f"length of {column.name}"]
                first_other = (lengths != lengths[0]).argmax()
                run = run[: first_other or None]
        yield run
        offset += run.nbytes
        rows_left -= len(run)
        rows_to_try = max(2 * len(run), FIRST_RUN_ROWS)


def _row_type(element: PlyElement, body: bytes, offset: int) -> np.dtype:
    """Make the structured type of the row that starts at `offset`."""
    fields: list[tuple[str, np.dtype, tuple[int, ...]]] = []
    for column in element.properties:
        if column.length_dtype is None:
            fields.append((column.name, column.dtype, ()))
            offset += column.dtype.itemsize
            continue
        if offset + column.length_dtype.itemsize > len(body):
            raise ValueError(ENDS_TOO_EARLY)
        length = np.frombuffer(body, column.length_dtype, 1, offset).item()
        if not 0 <= length <= len(body) or length % 1:
            raise ValueError(f"a list of {column.name} has the length {length}")
        fields += [(f"length of {column.name}", column.length_dtype, ()), (column.name, column.dtype, (int(length),))]
        offset += column.length_dtype.itemsize + int(length) * column.dtype.itemsize
    return np.dtype(fields)


def _column(tables: dict[str, list[Array]], element: str, name: str) -> Array:
    """Join a property's values from all rows. Lists are flattened."""
    runs = tables.get(element)
    if not runs or name not in (runs[0].dtype.names or ()):
        raise ValueError(f"it has no {element} with {name}, so it is no mesh")
    return np.concatenate([run[name].ravel() for run in runs])
