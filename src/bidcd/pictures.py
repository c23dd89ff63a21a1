"""Depth and its errors as RGB pictures. Holes are black."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb

TILE_WIDTH = 640
AMBIENT_LIGHT = 0.35
TOWARDS_LIGHT = -0.35, -0.5, -0.79  # in the optical frame: from above the viewer's left shoulder


def sheet(rows: Sequence[Sequence[Rgb]]) -> Rgb:
    """Pictures of one size, side by side and small enough to take in."""
    scale = min(1, TILE_WIDTH / rows[0][0].shape[1])
    whole = np.vstack([np.hstack(row) for row in rows])
    return np.asarray(cv2.resize(whole, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def depth_range(depth: Depth) -> tuple[float, float]:
    """Limits for `paint_depth` that a few outliers do not stretch."""
    near, far = np.percentile(depth[depth > 0], (1, 99)) if depth.any() else (0.0, 1.0)
    return float(near), float(max(far, near + 0.01))


def paint_depth(depth: Depth, near: float, far: float) -> Rgb:
    """Blue is near, red is far."""
    return _paint(0.05 + 0.9 * np.clip((depth - near) / (far - near), 0, 1), depth > 0, cv2.COLORMAP_TURBO)


def paint_error(depth: Depth, truth: Depth, limit: float = 0.01) -> Rgb:
    """Purple is right, yellow is wrong by `limit` or more."""
    return _paint(np.abs(depth - truth) / limit, (depth > 0) & (truth > 0), cv2.COLORMAP_VIRIDIS)


def shading(depth: Depth, focal_length: float) -> Array:
    """How brightly each pixel's surface is lit, up to 1. A picture times this shows relief that colour alone hides."""
    pixel_size = np.maximum(depth, 1e-6) / focal_length
    slope_down, slope_across = (slope / pixel_size for slope in np.gradient(depth))
    light_x, light_y, light_z = TOWARDS_LIGHT
    facing = (light_x * slope_across + light_y * slope_down - light_z) / np.sqrt(slope_across**2 + slope_down**2 + 1)
    return np.asarray(AMBIENT_LIGHT + (1 - AMBIENT_LIGHT) * np.clip(facing, 0, 1))


def _paint(share: Array, shown: Mask, colour_map: int) -> Rgb:
    picture = cv2.applyColorMap((255 * np.clip(share, 0, 1)).astype(np.uint8), colour_map)
    return np.asarray(cv2.copyTo(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB), shown.view(np.uint8)))
