"""A scene's report: one HTML file that needs nothing beside it."""

import base64
from collections.abc import Mapping
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from bidcd.atomic import write_atomically
from bidcd.geometry.arrays import Depth, Rgb
from bidcd.geometry.frame import Frame
from bidcd.parallel import parallel_map
from bidcd.pictures import depth_range, paint_depth, paint_error
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import REPORT_FILE, Layer
from bidcd.scenes.manifest import record_written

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
    write_atomically(path, page.encode(errors="replace"))
    record_written(scene, [Path(REPORT_FILE)])
    return path


def frame_depths(scene: SceneFolder, frame: Frame) -> dict[str, Depth]:
    """Read a frame's depth images, by title. Raw depth comes corrected, and it and ground truth must be there."""
    depths = {DEPTH_TITLES[Layer.DEPTH]: frame.depth}
    for layer, title in DEPTH_TITLES.items():
        if layer is not Layer.DEPTH and (layer is Layer.DEPTH_GT or scene.has(layer, frame.id)):
            depths[title] = scene.read(layer, frame.id)
    return depths


def frame_pictures(frame: Frame, depths: Mapping[str, Depth]) -> tuple[dict[str, Rgb], tuple[float, float]]:
    """Pictures by title, and the near and far end of their depth scale."""
    raw, ground_truth = depths[DEPTH_TITLES[Layer.DEPTH]], depths[DEPTH_TITLES[Layer.DEPTH_GT]]
    scale = depth_range(ground_truth[::4, ::4])
    pictures = {"Colour": frame.rgb}
    pictures |= {title: paint_depth(depth, *scale) for title, depth in depths.items()}
    return pictures | {"Raw against ground truth": paint_error(raw, ground_truth)}, scale


def _row(scene: SceneFolder, frame_id: int) -> dict[str, object]:
    frame = scene.frame(frame_id)
    step = max(frame.intrinsics.width // PICTURE_WIDTH, 1)  # so that no more is painted than is shown
    depths = {title: depth[::step, ::step].copy() for title, depth in frame_depths(scene, frame).items()}
    pictures, scale = frame_pictures(frame, depths)
    images = {title: data_url(picture, PICTURE_WIDTH) for title, picture in pictures.items()}
    return {"id": frame_id, "camera": frame.camera, "scale": scale, "images": images}


def data_url(picture: Rgb, max_width: int) -> str:
    scale = min(max_width / picture.shape[1], 1)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
