"""Depth and its errors as RGB pictures. Holes are black."""

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb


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


def _paint(share: Array, shown: Mask, colour_map: int) -> Rgb:
    picture = cv2.applyColorMap((255 * np.clip(share, 0, 1)).astype(np.uint8), colour_map)
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) * shown[..., None])
