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
from bidcd.scenes.layout import TruthSource

SHOWN = "colour", "source", "raw", "truth", "raw-error", "cleaned", "completed", "completed-error"
PICTURE_WIDTH = 720  # at most
JPEG_QUALITY = 85
MARGIN = 0.05  # around the parts, as a share of the image
MIN_CROP = 0.25  # likewise
ASPECT = 3 / 2  # of a crop, where the image has room


@dataclass(frozen=True)
class Picture:
    kind: PictureKind
    url: str
    scale: tuple[float, float] | None  # the ends of its colours, in millimetres


def frame_pictures(scene: SceneFolder, frame_id: int, *, is_cropped: bool) -> list[Picture]:
    available = kinds_showing(layer_names(scene))
    kinds = [available[name] for name in SHOWN if name in available]
    layers = {name: read_layer(scene, frame_id, name) for name in {name for kind in kinds for name in kind.layers}}

    parts = scene.parts_mask(frame_id) if is_cropped else None
    window = _window_around(parts) if parts is not None and parts.any() else np.s_[:, :]
    rows, columns = layers["truth"][window].shape
    zoom = min(PICTURE_WIDTH / columns, 1)
    size = max(round(zoom * columns), 2), max(round(zoom * rows), 2)

    def fitted(name: str) -> Array:
        method = cv2.INTER_AREA if name == "colour" else cv2.INTER_NEAREST_EXACT
        return np.asarray(cv2.resize(layers[name][window], size, interpolation=method))

    shown = {name: fitted(name) for name in layers}
    focal_length = zoom * float(scene.records[frame_id].matrix[0, 0])
    return [_picture(kind, shown, focal_length) for kind in kinds]


def jpeg(picture: Rgb) -> bytes:
    _, content = cv2.imencode(
        ".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    )
    return bytes(content)


def _window_around(parts: Array) -> tuple[slice, ...]:
    """Choose the rows and columns of a window that holds the parts."""
    left, top, width, height = cv2.boundingRect(parts.view(np.uint8))
    image, extent = np.array(parts.shape), np.array([height, width])
    least_rows, least_columns = np.maximum(extent + 2 * MARGIN * image, MIN_CROP * image)
    rows = max(least_rows, least_columns / ASPECT)
    size = np.minimum(np.ceil([rows, ASPECT * rows]), image)
    start = np.clip((top, left) + (extent - size) / 2, 0, image - size)
    return tuple(slice(int(first), int(first + length)) for first, length in zip(start, size, strict=True))


def _picture(kind: PictureKind, layers: Mapping[str, Array], focal_length: float) -> Picture:
    first, truth, scale = layers[kind.layers[0]], layers["truth"], None
    match kind.style:
        case "colour":
            colours = first
        case "source":
            colours = np.array([SOURCES[source][1] for source in sorted(TruthSource)], np.uint8)[first]
        case "depth":
            near, far = depth_range(truth[::4, ::4])
            colours, scale = _look_up(depth_colours(), first, near, far), (1000 * near, 1000 * far)
            colours[first == 0] = 0
        case "difference":
            colours, limit_mm = _paint_difference(first, layers[kind.layers[1]])
            scale = -limit_mm, limit_mm
    if kind.style != "colour":
        light = shading(first if kind.style == "depth" else truth, focal_length)
        colours = (colours * light[..., None]).astype(np.uint8)
    return Picture(kind, f"data:image/jpeg;base64,{base64.b64encode(jpeg(colours)).decode()}", scale)


def _paint_difference(first: Depth, second: Depth) -> tuple[Rgb, float]:
    """Also returns the end of the scale, in millimetres."""
    difference_mm, has_both = 1000 * (first - second), (first > 0) & (second > 0)
    usual_mm = np.quantile(np.abs(difference_mm[has_both]), DIFFERENCE_SHARE) if has_both.any() else 0
    limit_mm = next((limit for limit in DIFFERENCE_LIMITS_MM if limit >= usual_mm), DIFFERENCE_LIMITS_MM[-1])
    colours = _look_up(difference_colours(), difference_mm, -limit_mm, limit_mm)
    colours[~has_both] = MISSING_COLOUR
    colours[second == 0] = 0
    return colours, limit_mm


def _look_up(colours: Array, values: Array, low: float, high: float) -> Rgb:
    shades = 255 * np.clip((values - low) / (high - low), 0, 1)
    return np.asarray(colours.take(shades.astype(np.uint8), axis=0))
