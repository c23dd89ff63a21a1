"""Active stereo cameras of many builds and tunings, so that a network does not learn the habits of one."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Depth, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transforms import rigid
from bidcd.sim.d415 import Shot, develop
from bidcd.sim.tracer import Tracer

SEARCH_PX = 96
MARGIN_PX = 32  # of infrared image on each side of the colour image


def shoot_varied(tracer: Tracer, colour: Intrinsics, base_from_camera: Transform, rng: Generator) -> Shot:
    """One frame from a random camera. `colour` may be a small window of its image; only that is traced."""
    traced = tracer.trace(colour, base_from_camera, tracer.room_lights)
    on_part = np.array([*(body.is_part for body in tracer.scene.bodies), False])[traced.body]
    seen = traced.depth[traced.depth > 0]
    distance = float(np.percentile(seen, 70)) if seen.size else 1.0
    depth = _stereo_depth(tracer, colour, base_from_camera, distance, rng)
    return Shot(_compressed(develop(traced.radiance, rng), rng), depth, traced.depth, traced.body, on_part)


def _stereo_depth(tracer: Tracer, colour: Intrinsics, pose: Transform, distance: float, rng: Generator) -> Depth:
    baseline = rng.choice([0.055, 0.05, rng.uniform(0.03, 0.095)], p=[0.6, 0.2, 0.2])
    left = rng.choice([0.015, -0.015, 0.0, rng.uniform(-0.03, 0.03)], p=[0.4, 0.2, 0.2, 0.2])
    projector = left + baseline * rng.choice([0.53, rng.uniform(-0.3, 1.3)], p=[0.7, 0.3])
    zoom = rng.choice([rng.uniform(0.97, 1.05), rng.uniform(0.55, 0.97)], p=[0.75, 0.25])

    def view_from(offset: float) -> tuple[Intrinsics, Transform]:
        """What the colour window shows at `distance`, seen from further along the baseline."""
        view = colour.resized(round(zoom * colour.width), round(zoom * colour.height))
        cx = view.cx + MARGIN_PX + view.fx * offset / distance
        return replace(view, width=view.width + 2 * MARGIN_PX, cx=cx), pose @ rigid(translation=(offset, 0, 0))

    field, base_from_projector = view_from(projector)
    slide = _dots(int(rng.integers(3, 9)), float(rng.choice([0.0, 0.1, 0.3])))[: field.height, : field.width]
    power = np.full((1, 3), distance**2 * rng.uniform(1.5, 8))
    ambient = tracer.scene.ambient * rng.uniform(0.05, 1)
    lights = tracer.spotlights(
        field.resized(field.width // 2, field.height // 2), [base_from_projector], power, slide, 0.0, ambient
    )
    imagers = view_from(left), view_from(left + baseline)
    pair = np.stack([tracer.trace(*imager, lights).radiance.mean(axis=2) for imager in imagers])
    (infrared, _), (right, _) = imagers
    disparity = _match(_exposed(pair, rng), rng) + np.float32(right.cx - infrared.cx)
    depth = np.where(disparity > 1, infrared.fx * baseline / np.fmax(disparity, 1), 0).astype(np.float32)
    aligned = align_depth(depth, infrared, colour, rigid(translation=(left, 0, 0)))
    return np.round(aligned, rng.choice([3, 4], p=[0.7, 0.3]))


def _exposed(pair: Array, rng: Generator) -> Array:
    blur, gamma = rng.uniform(0.3, 0.9), rng.choice([1.0, 0.6])
    light = np.stack([cv2.GaussianBlur(view, (0, 0), blur) for view in pair]).clip(0)
    levels = light * np.float32(rng.uniform(70, 260) / max(np.percentile(light[0, ::8, ::8], 95), 0.05))
    noise = np.sqrt(rng.uniform(0.4, 2.5) ** 2 + rng.uniform(0, 0.15) * levels)
    levels = np.clip(levels + noise * rng.standard_normal(pair.shape, np.float32), 0, 255)
    return np.asarray(255 * (levels / 255) ** np.float32(gamma), np.uint8)


def _match(pair: Array, rng: Generator) -> Array:
    """Disparity between the two windows, by block or semi-global matching; NaN where there is none."""
    lowest = -int(rng.integers(16, 48))
    if rng.random() < 0.5:
        matcher = cv2.StereoBM.create(SEARCH_PX, int(rng.choice([7, 9, 11, 13, 15, 19])))
        matcher.setPreFilterType(int(rng.random() < 0.7))
        matcher.setTextureThreshold(int(rng.choice([0, 10, 300])))
    else:
        block = int(rng.choice([3, 5, 7, 9, 11]))
        step = round(block**2 * rng.uniform(1, 10))
        matcher = cv2.StereoSGBM.create(0, SEARCH_PX, block, step, 4 * step, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    matcher.setMinDisparity(lowest)
    matcher.setPreFilterCap(int(rng.choice([15, 31, 63])))
    matcher.setUniquenessRatio(int(rng.integers(3, 22)))
    matcher.setDisp12MaxDiff(int(rng.choice([1, 2, SEARCH_PX], p=[0.7, 0.2, 0.1])))
    padded = np.pad(pair, ((0, 0), (0, 0), (SEARCH_PX, -lowest)))
    sixteenths = np.ascontiguousarray(matcher.compute(*padded)[:, SEARCH_PX:lowest])
    cv2.filterSpeckles(sixteenths, 16 * (lowest - 1), int(rng.choice([0, 15, 40, 100, 200])), int(rng.choice([16, 32])))
    if rng.random() < 0.3:
        sixteenths = cv2.medianBlur(sixteenths, 5)
    return np.where(sixteenths > 16 * lowest, sixteenths / np.float32(16), np.float32("nan"))


def _compressed(rgb: Rgb, rng: Generator) -> Rgb:
    if rng.random() < 0.5:
        return rgb
    _, encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


@cache
def _dots(pitch: int, glow: float) -> Array:
    """A slide of scattered dots, on average `pitch` pixels apart, with some stray light between them."""
    dots = np.random.default_rng(pitch).random((1024, 1536)) < 1 / pitch**2
    return np.asarray(cv2.GaussianBlur(dots * np.float32(0.2 * pitch**2), (0, 0), 0.5 + 0.07 * pitch) + glow / 5)
