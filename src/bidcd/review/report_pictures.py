"""One frame's pictures for the report: cropped to the parts, and on scales that fit them."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Rgb
from bidcd.pictures import depth_range, shading
from bidcd.review.layers import layer_names, read_layer
from bidcd.review.picture_kinds import (
    DIFFERENCE_LIMITS_MM,
    DIFFERENCE_SHARE,
    MISSING_COLOUR,
    SOURCES,
    PictureKind,
    depth_colours,
    difference_colours,
    kinds_showing,
)
from bidcd.scenes.folder import SceneFolder

SHOWN_KINDS = "colour", "source", "raw", "truth", "raw-error", "cleaned", "completed", "completed-error"
MAX_PICTURE_WIDTH = 720  # pixels
JPEG_QUALITY = 85
CROP_MARGIN = 0.05  # around the parts, as a share of the image's side
MIN_CROP_SHARE = 0.25  # of the image's side
CROP_ASPECT = 3 / 2  # width over height, where the image has room
SCALE_STRIDE = 4  # a depth scale is fitted to every 4th row and column


@dataclass(frozen=True)
class Picture:
    kind: PictureKind
    url: str  # a data URL, which holds the JPEG
    scale: tuple[float, float] | None  # the values at the two ends of its colour map, in millimetres


def frame_pictures(scene: SceneFolder, frame_id: int, *, is_cropped: bool) -> list[Picture]:
    """Paint those of `SHOWN_KINDS` that the scene has the layers for."""
    available = kinds_showing(layer_names(scene))
    kinds = [available[name] for name in SHOWN_KINDS if name in available]
    needed_layers = {name for kind in kinds for name in kind.layers}
    layers = {name: read_layer(scene, frame_id, name) for name in needed_layers}

    window: tuple[slice, ...] = np.s_[:, :]
    parts = scene.parts_mask(frame_id) if is_cropped else None
    if parts is not None and parts.any():
        window = _window_around(parts)
    rows, columns = layers["truth"][window].shape
    zoom = min(MAX_PICTURE_WIDTH / columns, 1)
    size = max(round(zoom * columns), 2), max(round(zoom * rows), 2)  # shading needs two pixels each way

    resized = {}
    for name, image in layers.items():
        interpolation = cv2.INTER_AREA if name == "colour" else cv2.INTER_NEAREST_EXACT
        resized[name] = cv2.resize(image[window], size, interpolation=interpolation)
    focal_length = zoom * float(scene.records[frame_id].matrix[0, 0])
    return [_paint(kind, resized, focal_length) for kind in kinds]


def jpeg(picture: Rgb) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    _, content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return bytes(content)


def _window_around(parts: Array) -> tuple[slice, ...]:
    """Choose the rows and columns of a window that holds the parts."""
    left, top, width, height = cv2.boundingRect(parts.view(np.uint8))
    image_shape = np.array(parts.shape)
    parts_shape = np.array([height, width])
    min_rows, min_columns = np.maximum(parts_shape + 2 * CROP_MARGIN * image_shape, MIN_CROP_SHARE * image_shape)
    rows = max(min_rows, min_columns / CROP_ASPECT)
    window_shape = np.minimum(np.ceil([rows, CROP_ASPECT * rows]), image_shape)
    centred_start = (top, left) + (parts_shape - window_shape) / 2
    start = np.clip(centred_start, 0, image_shape - window_shape)
    return tuple(slice(int(first), int(first + length)) for first, length in zip(start, window_shape, strict=True))


def _paint(kind: PictureKind, layers: Mapping[str, Array], focal_length: float) -> Picture:
    image = layers[kind.layers[0]]
    truth = layers["truth"]
    scale = None
    match kind.style:
        case "colour":
            colours = image
        case "source":
            palette = [colour for _, (_, colour) in sorted(SOURCES.items())]
            colours = np.array(palette, np.uint8)[image]
        case "depth":
            near, far = depth_range(truth[::SCALE_STRIDE, ::SCALE_STRIDE])
            scale = 1000 * near, 1000 * far
            colours = _apply_colour_map(depth_colours(), image, near, far)
            colours[image == 0] = 0
        case "difference":
            colours, limit_mm = _paint_difference(image, layers[kind.layers[1]])
            scale = -limit_mm, limit_mm
    if kind.style != "colour":
        relief = image if kind.style == "depth" else truth
        colours = (colours * shading(relief, focal_length)[..., None]).astype(np.uint8)
    content = base64.b64encode(jpeg(colours)).decode()
    return Picture(kind, f"data:image/jpeg;base64,{content}", scale)


def _paint_difference(first: Depth, second: Depth) -> tuple[Rgb, float]:
    """Paint one depth minus another, and give the end of the colour scale in millimetres."""
    difference_mm = 1000 * (first - second)
    has_both = (first > 0) & (second > 0)
    usual_mm = np.quantile(np.abs(difference_mm[has_both]), DIFFERENCE_SHARE) if has_both.any() else 0
    limit_mm = next((limit for limit in DIFFERENCE_LIMITS_MM if limit >= usual_mm), DIFFERENCE_LIMITS_MM[-1])
    colours = _apply_colour_map(difference_colours(), difference_mm, -limit_mm, limit_mm)
    colours[~has_both] = MISSING_COLOUR
    colours[second == 0] = 0
    return colours, limit_mm


def _apply_colour_map(colour_map: Array, values: Array, low: float, high: float) -> Rgb:
    shades = 255 * np.clip((values - low) / (high - low), 0, 1)
    return np.asarray(colour_map.take(shades.astype(np.uint8), axis=0))
