"""A scene's report: one HTML file that needs nothing beside it."""

import base64
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from bidcd.geometry.arrays import Rgb
from bidcd.parallel import parallel_map
from bidcd.pictures import depth_range, paint_depth, paint_error
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import REPORT_FILE, Layer

MAX_ROWS = 8
PICTURE_WIDTH = 640
DEPTH_TITLES = {
    Layer.DEPTH: "Raw",
    Layer.DEPTH_CLEAN: "Cleaned",
    Layer.DEPTH_GT: "Ground truth",
    Layer.DEPTH_COMPLETED: "Completed",
}

PAGES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


def write_report(scene: SceneFolder) -> Path:
    rows = list(parallel_map(lambda frame_id: _row(scene, frame_id), scene.spread_ids(MAX_ROWS)))
    page = PAGES.get_template("report.html").render(
        name=scene.path.name, frames=len(scene), info=scene.info, rows=rows, titles=DEPTH_TITLES
    )
    path = scene.path / REPORT_FILE
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def frame_pictures(scene: SceneFolder, frame_id: int) -> tuple[dict[str, Rgb], tuple[float, float]]:
    """Pictures by title, and the near and far end of their depth scale."""
    depths = {layer: scene.read(layer, frame_id) for layer in DEPTH_TITLES if scene.has(layer, frame_id)}
    scale = depth_range(depths.get(Layer.DEPTH_GT, depths[Layer.DEPTH])[::4, ::4])
    pictures = {"Colour": scene.read(Layer.RGB, frame_id)}
    pictures |= {DEPTH_TITLES[layer]: paint_depth(depth, *scale) for layer, depth in depths.items()}
    if Layer.DEPTH_GT in depths:
        pictures["Raw against ground truth"] = paint_error(depths[Layer.DEPTH], depths[Layer.DEPTH_GT])
    return pictures, scale


def _row(scene: SceneFolder, frame_id: int) -> dict[str, object]:
    pictures, scale = frame_pictures(scene, frame_id)
    images = {title: _data_url(picture) for title, picture in pictures.items()}
    return {"id": frame_id, "camera": scene.records[frame_id].camera, "scale": scale, "images": images}


def _data_url(picture: Rgb) -> str:
    scale = min(PICTURE_WIDTH / picture.shape[1], 1)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
