"""One L-shaped prism, in the forms that CAD programs and people save."""

import json
import re
import struct
import zipfile

import numpy as np
import pytest

from bidcd.errors import BidcdError
from bidcd.geometry.polygons import triangulate
from bidcd.scenes.meshes import read_mesh

OUTLINE = [(40.5, 10), (15, 10), (15, 30), (0, 30), (0, 0), (40.5, 0)]  # a fan around the first corner leaves it
VERTICES = np.array([(x, y, z) for z in (1.5, 21.5) for x, y in OUTLINE])
AREA = 2 * (40.5 * 10 + 15 * 20) + 141 * 20
SIDES = [(corner, (corner + 1) % 6, (corner + 1) % 6 + 6, corner + 6) for corner in range(6)]
POLYGONS = [(0, 5, 4, 3, 2, 1), (6, 7, 8, 9, 10, 11), *SIDES]
ENDS = [(3, 2, 1), (4, 3, 1), (5, 4, 1), (0, 5, 1), (7, 8, 9), (7, 9, 10), (7, 10, 11), (7, 11, 6)]
TRIANGLES = ENDS + [triangle for a, b, c, d in SIDES for triangle in ((a, b, c), (a, c, d))]


def lines(keyword, rows):
    return "".join(f"{keyword} {' '.join(map(str, row))}\n" for row in rows)


def binary_stl(header=b"", faces=TRIANGLES):
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *VERTICES[list(face)].ravel(), 0) for face in faces)
    return header.ljust(80) + struct.pack("<I", len(faces)) + facets


def ascii_stl(name="part", faces=TRIANGLES):
    loops = (lines("    vertex", VERTICES[list(face)]) for face in faces)
    facets = "".join(f"facet normal 0 0 1\n  outer loop\n{loop}  endloop\nendfacet\n" for loop in loops)
    return f"solid {name}\n{facets}endsolid {name}\n"


def obj(faces=TRIANGLES, corner="{}", first=1):
    return lines("v", VERTICES) + lines("f", [[corner.format(index + first) for index in face] for face in faces])


def ply(encoding, faces=TRIANGLES):
    """It has properties and an element that a mesh does not need."""
    header = [
        f"ply\nformat {encoding} 1.0\ncomment Gehäuse\nelement vertex 12\nproperty float quality",
        *(f"property double {axis}" for axis in "xyz"),
        *(f"property uchar {channel}" for channel in ("red", "green", "blue")),
        f"element face {len(faces)}\nproperty list uint8 int32 vertex_index\nproperty list uchar float texcoord",
        "element edge 1\nproperty int vertex1\nproperty int vertex2\nend_header\n",
    ]
    rows = [("f3d3B", (0.5, *vertex, 10, 20, 30)) for vertex in VERTICES]
    rows += [(f"B{len(face)}iB2f", (len(face), *face, 2, 0.5, 0.5)) for face in faces]
    rows += [("2i", (0, 1))]
    if encoding == "ascii":
        body = lines("", (values for _, values in rows)).encode()
    else:
        byte_order = ">" if "big" in encoding else "<"
        body = b"".join(struct.pack(byte_order + layout, *values) for layout, values in rows)
    return "\n".join(header).encode("latin-1") + body


def glb(primitive_mode=4):
    """Its node doubles the mesh, and its parent lifts it. Mode 4 is triangles, and mode 1 is lines."""
    stored = ((VERTICES - (0, 0, 4)) / 2)[TRIANGLES].astype("<f4").tobytes()
    content = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "scene": 0,
        "nodes": [{"translation": [0, 0, 4], "children": [1]}, {"scale": [2, 2, 2], "mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": primitive_mode}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3 * len(TRIANGLES), "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": len(stored)}],
        "buffers": [{"byteLength": len(stored)}],
    }
    text = json.dumps(content).encode().ljust(1024)
    chunks = struct.pack("<I", len(text)) + b"JSON" + text + struct.pack("<I", len(stored)) + b"BIN\0" + stored
    return b"glTF" + struct.pack("<2I", 2, 12 + len(chunks)) + chunks


def with_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


WHOLE = {
    "binary.STL": binary_stl(),
    "header starts with solid.stl": binary_stl(b"solid part\nfacet normal"),
    "Gehäuse.stl": ascii_stl("Gehäuse: facet and vertex").encode("latin-1"),
    "from Windows.stl": "\ufeff" + ascii_stl().replace("\n", "\r\n"),
    "capitals and tabs.stl": ascii_stl().upper().replace(" ", "\t"),
    "two solids.stl": ascii_stl("a", TRIANGLES[:8]) + ascii_stl("b", TRIANGLES[8:]),
    "decimal commas.stl": with_commas(ascii_stl()),
    "plain.OBJ": obj().rstrip(),
    "from Windows.obj": "\ufeff" + obj().replace("\n", "\r\n"),
    "comments.obj": ("mtllib gone.mtl\n" + obj().replace("\n", " # Gehäuse\ng a b\nusemtl c\n")).encode("latin-1"),
    "decimal commas.obj": with_commas(obj()),
    "textures and normals.obj": "vt 0 0\nvn 0 0 1\n" + obj(corner="{}/1/1") + "l 1 8\n",
    "negative.obj": obj(TRIANGLES[:8], first=-12) + "v 99 99 99\n" + obj(TRIANGLES[8:], first=-12),
    "continued lines.obj": obj().replace("f ", "f \\\n"),
    "quads.obj": obj(ENDS + SIDES),
    "ascii.ply": ply("ascii"),
    "from Windows.ply": b"\xef\xbb\xbf" + ply("ascii").replace(b"\n", b"\r\n"),
    "little.ply": ply("binary_little_endian"),
    "big with quads.ply": ply("binary_big_endian", ENDS + SIDES),
    "nodes.glb": glb(),
    "plain.off": f"OFF\n12 20 0\n{lines('', VERTICES)}{lines(3, TRIANGLES)}",
}


@pytest.mark.parametrize("name", WHOLE)
def test_every_form_gives_the_same_triangles_in_the_same_order(tmp_path, name):
    mesh, colours = read_mesh(saved(tmp_path, name, WHOLE[name]))
    assert len(mesh.vertices) == len(VERTICES)
    np.testing.assert_array_equal(mesh.vertices[mesh.triangles], VERTICES[TRIANGLES])
    assert colours.tolist() == ([[10, 20, 30]] * 12 if name.endswith(".ply") else [])


def test_3mf_is_read(tmp_path):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in VERTICES)
    triangles = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in TRIANGLES)
    part = f'<object id="1"><mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh></object>'
    kind = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
    with zipfile.ZipFile(tmp_path / "part.3mf", "w") as archive:
        relation = f'<Relationship Target="/3D/3dmodel.model" Id="model" Type="{kind}"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{relation}</Relationships>")
        build = '<build><item objectid="1"/></build>'
        archive.writestr("3D/3dmodel.model", f"<model><resources>{part}</resources>{build}</model>")
    assert read_mesh(tmp_path / "part.3mf")[0].area == pytest.approx(AREA)


@pytest.mark.parametrize("name", ["part.obj", "part.ply"])
def test_concave_faces_keep_their_outline(tmp_path, name):
    content = obj(POLYGONS) if name == "part.obj" else ply("binary_little_endian", POLYGONS)
    mesh, _ = read_mesh(saved(tmp_path, name, content))
    assert mesh.area == pytest.approx(AREA)
    np.testing.assert_allclose(mesh.area_vectors.sum(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("step", [1, -1])
def test_a_face_may_have_a_cut_to_a_hole_and_straight_corners(step):
    outside = [(0, 0), (2, 0), (4, 0), (4, 4), (0, 4), (0, 0)]
    hole = [(1, 1), (1, 3), (3, 3), (3, 1), (1, 1)]
    outline = np.array([(x, 5.0, z) for x, z in outside + hole])[::step]
    for start in range(len(outline)):
        corners = np.roll(np.arange(len(outline)), start)
        assert triangulate(outline, corners, np.array([len(corners)])).area == pytest.approx(12)


@pytest.mark.parametrize("name", ["binary.STL", "two solids.stl", "ascii.ply", "big with quads.ply", "nodes.glb"])
def test_a_file_that_is_cut_anywhere_is_refused(tmp_path, name):
    content = saved(tmp_path, name, WHOLE[name]).read_bytes()
    for length in range(0, len(content) - 4, 37):
        with pytest.raises(BidcdError, match=f"{name} cannot be read"):
            read_mesh(saved(tmp_path, name, content[:length]))


DAMAGED = {
    "cut in a second object.obj": (obj() + "o second\nv 1 2 3", "ends too early"),
    "cut in the last number.obj": (obj(TRIANGLES[:-2]).removesuffix("1\n"), "ends too early"),
    "counted from 0.obj": (obj(first=0), "start at 1"),
    "missing vertex.obj": (obj() + "f 1 2 13\n", "vertex that does not exist"),
    "thousands.obj": (obj().replace("40.5", "1,040.5"), "1.040.5"),
    "nan.obj": (obj().replace("40.5", "nan"), "not a finite number"),
    "nurbs.obj": (obj() + "surf 0 1 0 1 1 2 3 4\n", "NURBS"),
    "utf-16.obj": (obj().encode("utf-16"), "UTF-16"),
    "copied as text.stl": (binary_stl(b"part\n").replace(b"\n", b"\r\n"), "ends too early|longer than"),
    "quads.stl": (ascii_stl(faces=ENDS + SIDES), "three vertices"),
    "renamed.stl": ("ISO-10303-21;\nHEADER;\n" * 9, "holds no STL triangles"),
    "typing error.ply": (ply("ascii").replace(b"element face", b"elemnt face"), "elemnt face 20"),
    "point cloud.ply": (ply("ascii", faces=[]), "no face"),
    "false count.ply": (ply("binary_big_endian").replace(b"vertex 12", b"vertex 2000000000"), "ends too early"),
    "lines.glb": (glb(primitive_mode=1), "lines or points"),
    "part.STEP": ("ISO-10303-21;\n", "export the part as STL"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_file_that_is_no_sound_mesh_is_refused_with_the_cause(tmp_path, name):
    content, cause = DAMAGED[name]
    with pytest.raises(BidcdError, match=f"{name}.*({cause})"):
        read_mesh(saved(tmp_path, name, content))
