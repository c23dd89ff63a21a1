#!/usr/bin/env python3
"""Draw the README's picture from the scene that `make demo` leaves.

python tools/demo_picture.py out/demo/dataset/demo docs/images/demo.jpg
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from bidcd.pictures import depth_range, paint_depth, shading
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

TILE_WIDTH_PX = 400
MARGIN_PX = 24  # around the parts
CAPTION_HEIGHT_PX = 36
GAP_PX = 4


def tiles(scene: SceneFolder) -> dict[str, np.ndarray]:
    """Paint the parts in a typical frame, which is the median by their area. The keys are captions."""
    by_area = sorted(scene.ids, key=lambda frame_id: scene.parts_mask(frame_id).sum())
    frame = scene.frame(by_area[len(by_area) // 2])
    left, top, width, height = cv2.boundingRect(scene.parts_mask(frame.id).view(np.uint8))
    rows = slice(max(top - MARGIN_PX, 0), top + height + MARGIN_PX)
    columns = slice(max(left - MARGIN_PX, 0), left + width + MARGIN_PX)
    window = rows, columns
    depths = {
        "The camera's depth": frame.depth,
        "Ground truth, from all views": scene.read(Layer.DEPTH_GT, frame.id),
        "Completed, from this view alone": scene.read(Layer.DEPTH_COMPLETED, frame.id),
    }
    limits = depth_range(frame.depth[window])
    pictures = {"Colour": frame.rgb[window]}
    for caption, depth in depths.items():
        light = shading(depth[window], frame.intrinsics.fx)
        pictures[caption] = (paint_depth(depth[window], *limits) * light[..., None]).astype(np.uint8)
    return pictures


def main(scene: Path, output: Path) -> None:
    pictures = tiles(SceneFolder(scene))
    rows, columns, _ = pictures["Colour"].shape
    tile_height = TILE_WIDTH_PX * rows // columns
    pitch = TILE_WIDTH_PX + GAP_PX
    sheet = Image.new("RGB", (len(pictures) * pitch - GAP_PX, tile_height + CAPTION_HEIGHT_PX), "white")
    for place, (caption, picture) in enumerate(pictures.items()):
        sheet.paste(Image.fromarray(picture).resize((TILE_WIDTH_PX, tile_height)), (place * pitch, 0))
        ImageDraw.Draw(sheet).text((place * pitch + GAP_PX, tile_height + GAP_PX), caption, "black", font_size=22)
    sheet.save(output, quality=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
