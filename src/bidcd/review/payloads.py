"""Images and meshes in the forms that the page reads. Numbers are little-endian."""

import re
from pathlib import Path

import cv2
import numpy as np

from bidcd.depth_units import depth_to_units
from bidcd.errors import BidcdError
from bidcd.geometry.arrays import Array
from bidcd.image_files import encode_png
from bidcd.review.report_pictures import jpeg
from bidcd.scenes import images
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import MM_PER_UNIT, Layer
from bidcd.scenes.meshes import PLY_HEADER, read_mesh

THUMBNAIL_WIDTH = 400  # pixels, at most
OWN_PLY_HEADER = re.compile(PLY_HEADER.format(vertices=r"(\d+)", faces=r"(\d+)").encode())
PLY_VERTEX = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])
PLY_FACE = np.dtype([("corners", "u1"), ("vertices", "<u4", 3)])
UNCOLOURED_GREY = 180


def packed_layer(image: Array) -> bytes:
    """Pack the width, the height and then each pixel as uint16. Depth is in steps of 0.1 mm."""
    values = image if image.dtype == np.uint8 else depth_to_units(image, MM_PER_UNIT)
    width_and_height = np.array(image.shape[::-1], "<u2")
    return width_and_height.tobytes() + values.astype("<u2", copy=False).tobytes()


def colour_png(scene: SceneFolder, frame_id: int) -> bytes:
    """Give a frame's colour as a PNG. A browser would turn a JPEG by its EXIF tag, out of line with depth."""
    scene.require(Layer.RGB, frame_id)
    file = scene.files(Layer.RGB)[frame_id]
    return file.read_bytes() if file.suffix == ".png" else encode_png(scene.read(Layer.RGB, frame_id))


def thumbnail(scene: Path, frame_id: int) -> bytes:
    """Shrink a frame's colour to a JPEG, without opening the whole scene."""
    file = images.numbered_images(scene / Layer.RGB).get(frame_id)
    if file is None:
        raise BidcdError(f"{scene} has no colour image of frame {frame_id}.")
    colour = images.read(Layer.RGB, file, MM_PER_UNIT)
    zoom = min(THUMBNAIL_WIDTH / colour.shape[1], 1)
    return jpeg(cv2.resize(colour, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))


def packed_mesh(path: Path) -> bytes:
    """Pack uint32 counts of vertices and triangles, float32 positions, uint32 triangles, and uint8 RGB colours."""
    positions, triangles, colours = _read_own_mesh(path.read_bytes()) or _read_any_mesh(path)
    counts = np.array([len(positions), len(triangles)], "<u4")
    arrays = counts, positions.astype("<f4"), triangles.astype("<u4"), colours
    return b"".join(array.tobytes() for array in arrays)


def _read_own_mesh(content: bytes) -> tuple[Array, Array, Array] | None:
    """Read the positions, triangles and colours of a file that `write_mesh` wrote, or give None for any other.

    It skips `read_mesh`'s search for equal vertices, which the pictures would have to wait for.
    """
    header = OWN_PLY_HEADER.match(content)
    if header is None:
        return None
    vertex_count, face_count = map(int, header.groups())
    faces_start = header.end() + vertex_count * PLY_VERTEX.itemsize
    if len(content) != faces_start + face_count * PLY_FACE.itemsize:
        return None
    vertices = np.frombuffer(content, PLY_VERTEX, vertex_count, header.end())
    faces = np.frombuffer(content, PLY_FACE, face_count, faces_start)
    return vertices["position"], faces["vertices"], vertices["colour"]


def _read_any_mesh(path: Path) -> tuple[Array, Array, Array]:
    mesh, colours = read_mesh(path)
    if len(colours) == 0:
        colours = np.full(mesh.vertices.shape, UNCOLOURED_GREY, np.uint8)
    return mesh.vertices, mesh.triangles, colours
