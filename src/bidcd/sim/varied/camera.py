"""One frame from a random RGB-D camera, so that a network does not learn the habits of one."""

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Depth, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.sim.d415 import Shot, develop
from bidcd.sim.tracer import Tracer
from bidcd.sim.varied.stereo import StereoCamera, stereo_depth

NOOK_DEPTH = 0.02  # a point this far behind its surroundings gets least light from the room


def shoot_varied(
    tracer: Tracer, colour: Intrinsics, base_from_camera: Transform, rng: Generator, d415_share: float
) -> Shot:
    """Take a frame. `colour` may be a small window of the camera's image; only that is traced."""
    traced = tracer.trace(colour, base_from_camera, tracer.room_lights)
    is_part = tracer.is_part(traced.body)
    seen = traced.depth[is_part] if is_part.any() else traced.depth[traced.depth > 0]
    distance = float(np.percentile(seen, 70)) if seen.size else 1.0
    is_d415 = rng.random() < d415_share
    camera = StereoCamera.like_a_d415(rng) if is_d415 else StereoCamera.draw(rng)
    depth = stereo_depth(tracer, colour, base_from_camera, distance, camera, rng)
    radiance = traced.radiance
    if not is_d415:
        is_opaque = np.array([*(body.material.kind != "clear" for body in tracer.scene.bodies), False])
        opaque_depth = traced.depth * is_opaque[traced.body]
        radiance = radiance * _ambient_occlusion(opaque_depth, rng)[..., None]
    rgb = _processed(develop(radiance, rng), rng)
    return Shot(rgb, depth, traced.depth, traced.body, is_part)


def _ambient_occlusion(depth: Depth, rng: Generator) -> Array:
    """Estimate the share of light that reaches each pixel: less in nooks and at the feet of things."""
    known = (depth > 0).astype(np.float32)
    inverse = known / np.maximum(depth, np.float32(0.01))
    side_px = 2 * int(rng.integers(4, 16)) + 1
    window = side_px, side_px
    around = cv2.stackBlur(inverse, window) / np.maximum(cv2.stackBlur(known, window), 1e-3)
    behind = (around - inverse) * depth**2 / NOOK_DEPTH
    # Far behind a thing, a surface is no longer shaded by it.
    nook = np.clip(4 * behind, 0, 1) / (1 + np.square(behind))
    return np.asarray(1 - np.float32(rng.uniform(0, 0.5)) * nook)


def _processed(rgb: Rgb, rng: Generator) -> Rgb:
    """Denoise, sharpen and compress an image, as a camera may."""
    if rng.random() < 0.5:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 0.8))
    if rng.random() < 0.3:
        sharpening = rng.uniform(0.3, 1.2)
        rgb = cv2.addWeighted(rgb, 1 + sharpening, cv2.GaussianBlur(rgb, (0, 0), 1.3), -sharpening, 0)
    if rng.random() < 0.5:
        return rgb
    _, encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
