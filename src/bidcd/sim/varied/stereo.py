"""Depth from active stereo cameras of many builds and tunings."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Depth, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transforms import rigid
from bidcd.learning.grid import smooth_noise
from bidcd.sim.d415 import SUBPIXELS, auto_exposed
from bidcd.sim.tracer import Tracer

MARGIN = 0.04  # of infrared image on each side of the colour image, in focal lengths
SEARCH_MULTIPLE = 16  # OpenCV's matchers take no other ranges of disparity
MAX_BLOCK_MATCHER_CAP = 31  # above it, StereoBM's result depends on uninitialised memory
PATTERN_SHAPE = 1024, 1536


@dataclass(frozen=True)
class StereoCamera:
    """A depth camera's optics and matcher. An x is in metres to the right of the colour imager."""

    focal_px: float
    left_imager_x: float
    baseline: float
    projector_x: float
    dot_pitch_px: int
    dot_power: float
    ambient_share: float
    block_px: int
    is_semi_global: bool
    uniqueness: int  # percent by which the best match must beat every other
    speckle_px: int  # smaller patches are dropped
    rounding_px: float  # how far the outlines of holes are smoothed
    ripple_px: float  # deviation of smooth noise in disparity
    sees_far: bool  # or its disparity is shifted, for close work

    @classmethod
    def like_a_d415(cls, rng: Generator) -> Self:
        """Draw a narrow lens and dense dots, at full resolution."""
        return cls(
            focal_px=rng.uniform(880, 950),
            left_imager_x=0.015,
            baseline=0.055,
            projector_x=0.044,
            dot_pitch_px=int(rng.integers(4, 7)),
            dot_power=rng.uniform(2, 8),
            ambient_share=rng.uniform(0.3, 0.9),
            block_px=int(rng.choice([11, 13, 13, 15])),
            is_semi_global=False,
            uniqueness=int(rng.integers(3, 9)),
            speckle_px=40,
            rounding_px=0,
            ripple_px=rng.uniform(0.03, 0.16),
            sees_far=False,
        )

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        """Draw any camera. Most have wide lenses, so that their depth is coarser than their colour."""
        baseline = rng.choice([0.05, 0.055, rng.uniform(0.03, 0.095)], p=[0.6, 0.2, 0.2])
        left = rng.choice([0.015, -0.015, 0.0, rng.uniform(-0.06, 0.03)], p=[0.45, 0.2, 0.15, 0.2])
        is_semi_global = rng.random() < 0.65
        return cls(
            focal_px=rng.choice([425, 640, rng.uniform(350, 800)], p=[0.35, 0.35, 0.3]),
            left_imager_x=left,
            baseline=baseline,
            projector_x=left + baseline * rng.choice([0.55, rng.uniform(-0.3, 1.3)], p=[0.7, 0.3]),
            dot_pitch_px=int(rng.integers(3, 11)),
            dot_power=np.exp(rng.uniform(np.log(0.3), np.log(8))),
            ambient_share=rng.uniform(0.05, 1),
            block_px=int(rng.choice([5, 7, 9, 11, 13] if is_semi_global else [9, 11, 13, 15, 19])),
            is_semi_global=is_semi_global,
            uniqueness=int(rng.integers(3, 30)),
            speckle_px=int(rng.choice([0, 15, 40, 100, 200])),
            rounding_px=rng.choice([0, rng.uniform(0.7, 3)], p=[0.35, 0.65]),
            ripple_px=rng.uniform(0, 0.16),
            sees_far=rng.random() < 0.85,
        )


def stereo_depth(
    tracer: Tracer,
    colour: Intrinsics,
    base_from_camera: Transform,
    distance: float,
    camera: StereoCamera,
    rng: Generator,
) -> Depth:
    """Measure depth, aligned to the `colour` window, of a scene whose parts are about `distance` away."""
    zoom, margin = camera.focal_px / colour.fx, round(MARGIN * camera.focal_px)

    def view_from(offset: float) -> tuple[Intrinsics, Transform]:
        """Give a view from further along the baseline that shows what the colour window does at `distance`."""
        view = colour.resized(round(zoom * colour.width), round(zoom * colour.height))
        cx = view.cx + margin + view.fx * offset / distance
        pose = base_from_camera @ rigid(translation=(offset, 0, 0))
        return replace(view, width=view.width + 2 * margin, cx=cx), pose

    field, base_from_projector = view_from(camera.projector_x)
    glow = float(rng.choice([0.0, 0.1, 0.3]))
    pattern = _dot_pattern(camera.dot_pitch_px, glow)[: field.height, : field.width]
    power = np.full((1, 3), distance**2 * camera.dot_power)
    shadow_field = field.resized(field.width // 2, field.height // 2)
    ambient = tracer.scene.ambient * camera.ambient_share
    lights = tracer.spotlights(shadow_field, [base_from_projector], power, pattern, spill=0.0, ambient=ambient)
    lights = lights._replace(panorama=tracer.scene.panorama * np.float32(camera.ambient_share))
    imagers = view_from(camera.left_imager_x), view_from(camera.left_imager_x + camera.baseline)
    pair = np.stack([cv2.cvtColor(tracer.trace(*imager, lights).radiance, cv2.COLOR_RGB2GRAY) for imager in imagers])

    (infrared, _), (right, _) = imagers
    window_shift = right.cx - infrared.cx
    disparity = _match(_infrared_images(pair, rng), window_shift, camera, rng) + np.float32(window_shift)
    disparity += smooth_noise(disparity.shape, rng.uniform(6, 20), rng) * np.float32(camera.ripple_px)
    depth = np.where(disparity > 1, infrared.fx * camera.baseline / np.fmax(disparity, 1), 0).astype(np.float32)
    aligned = align_depth(depth, infrared, colour, rigid(translation=(camera.left_imager_x, 0, 0)))
    return np.round(aligned, decimals=rng.choice([3, 4], p=[0.8, 0.2]))


def _infrared_images(pair: Array, rng: Generator) -> Array:
    blur, gamma = rng.uniform(0.3, 0.9), rng.choice([1.0, 0.6])
    light = np.stack([cv2.GaussianBlur(view, (0, 0), blur) for view in pair]).clip(0)
    levels = auto_exposed(light, highlight_level=rng.uniform(70, 260))
    read_noise, shot_noise = rng.uniform(0.4, 2.5), rng.uniform(0, 0.15)
    noise = np.sqrt(read_noise**2 + shot_noise * levels)
    levels = np.clip(levels + noise * rng.standard_normal(pair.shape, np.float32), 0, 255)
    return np.asarray(255 * (levels / 255) ** np.float32(gamma), np.uint8)


def _match(pair: Array, window_shift: float, camera: StereoCamera, rng: Generator) -> Array:
    """Find the disparity between the two windows, which is `-window_shift` at infinity; NaN where there is none."""
    far_reach_px = min(window_shift, 96) if camera.sees_far else rng.integers(24, 56)
    near_reach_px = np.clip(0.6 * window_shift, 24, 64)
    min_disparity = -int(far_reach_px) - 1
    search = SEARCH_MULTIPLE * int(np.ceil((near_reach_px - min_disparity) / SEARCH_MULTIPLE))
    if camera.is_semi_global:
        penalty = round(camera.block_px**2 * rng.uniform(1, 10))
        mode = cv2.STEREO_SGBM_MODE_SGBM_3WAY
        matcher = cv2.StereoSGBM.create(0, search, camera.block_px, penalty, 4 * penalty, mode=mode)
    else:
        matcher = cv2.StereoBM.create(search, camera.block_px)
        matcher.setTextureThreshold(int(rng.choice([0, 10, 300])))
    matcher.setMinDisparity(min_disparity)
    prefilter_cap = int(rng.choice([15, 31, 63]))
    matcher.setPreFilterCap(prefilter_cap if camera.is_semi_global else min(prefilter_cap, MAX_BLOCK_MATCHER_CAP))
    matcher.setUniquenessRatio(camera.uniqueness)
    matcher.setDisp12MaxDiff(int(rng.choice([1, 2, search], p=[0.75, 0.2, 0.05])))
    # Padded, because the matcher gives up wherever any of its search would leave the image.
    edge = camera.block_px
    padded = np.pad(pair, ((0, 0), (edge, edge), (search, edge - min_disparity)), mode="edge")
    disparity = np.ascontiguousarray(matcher.compute(*padded)[edge:-edge, search : min_disparity - edge])
    no_match, speckle_step = SUBPIXELS * (min_disparity - 1), int(rng.choice([16, 32]))
    cv2.filterSpeckles(disparity, no_match, camera.speckle_px, speckle_step)
    if camera.rounding_px:
        disparity = cv2.medianBlur(disparity, 5)
    matched = disparity > SUBPIXELS * min_disparity
    if camera.rounding_px:
        matched &= _passes_hole_filter(disparity, matched, camera.rounding_px, rng)
    return np.where(matched, disparity / np.float32(SUBPIXELS), np.float32("nan"))


def _passes_hole_filter(disparity: Array, matched: Array, rounding_px: float, rng: Generator) -> Array:
    """Mark what a camera's own filters keep: pixels with few holes and steps around them."""
    step = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_sound = matched & (step < SUBPIXELS * rng.uniform(1, 8))
    sound_share = cv2.GaussianBlur(is_sound.astype(np.float32), (0, 0), rounding_px)
    return np.asarray(sound_share > rng.uniform(0.35, 0.85))


@cache
def _dot_pattern(pitch: int, glow: float) -> Array:
    """Make a pattern of scattered dots, on average `pitch` pixels apart, with some stray light between them."""
    rng = np.random.default_rng(pitch)
    grid = np.mgrid[: PATTERN_SHAPE[0] - pitch : pitch, : PATTERN_SHAPE[1] - pitch : pitch]
    dots = np.zeros(PATTERN_SHAPE, np.float32)
    brightness = rng.uniform(0.12, 0.28, grid.shape[1:]) * pitch**2
    rows, columns = grid + rng.integers(pitch, size=grid.shape)
    dots[rows, columns] = brightness
    return np.asarray(cv2.GaussianBlur(dots, (0, 0), 0.5 + 0.06 * pitch) + glow / 5)
