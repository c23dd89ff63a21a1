"""Random changes to a training sample's colour image."""

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.completion.samples import Sample
from bidcd.geometry.arrays import Mask, Rgb
from bidcd.learning.grid import smooth_noise

CHANNEL_SWAP_CHANCE = 0.4
UNEVEN_LIGHT_CHANCE = 0.25
LIGHT_OFF_CHANCE = 0.01
BLUR_CHANCE = 0.15
NOISE_CHANCE = 0.2

MAX_MARKS = 300


def recoloured(rgb: Rgb, rng: Generator) -> Rgb:
    """Vary hue, saturation, exposure and gamma, and sometimes the light, the sharpness and the noise."""
    swap = np.eye(3)[rng.permutation(3)] if rng.random() < CHANNEL_SWAP_CHANCE else np.eye(3)
    saturation = rng.uniform(0.3, 1.3)
    exposure = rng.lognormal(0, 0.2)
    white_balance = rng.lognormal(0, 0.04, (3, 1))
    gamma = rng.lognormal(0, 0.25)
    colour_matrix = (saturation * swap + (1 - saturation) / 3) * exposure * white_balance
    tone_curve = 255 * (np.arange(256) / 255) ** gamma
    rgb = cv2.LUT(cv2.transform(rgb, colour_matrix), tone_curve.round().astype(np.uint8))

    if rng.random() < UNEVEN_LIGHT_CHANCE:
        unevenness = smooth_noise(rgb.shape[:2], rng.uniform(80, 250), rng)
        gain = 1 + unevenness * np.float32(rng.uniform(0, 0.15))
        rgb = cv2.multiply(rgb, cv2.merge([gain] * 3), dtype=cv2.CV_8U)
    if rng.random() < LIGHT_OFF_CHANCE:
        rgb = rgb // np.uint8(rng.integers(16, 256))
    if rng.random() < BLUR_CHANCE:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < NOISE_CHANCE:
        noise = rng.standard_normal(rgb.shape, np.float32) * np.float32(rng.uniform(1, 5))
        rgb = cv2.add(rgb, noise, dtype=cv2.CV_8U)
    return np.asarray(rgb)


def printed_on(sample: Sample, rng: Generator) -> tuple[Rgb, Mask]:
    """Draw labels, tape and pictures on the background, which look like things but are flat.

    Gives the colour image, and where the ink is dark enough to hide the projector's dots.
    """
    rgba = np.zeros((*sample.depth.shape, 4), np.uint8)
    side_px = 6 * 10 ** rng.random()
    tile_angle_deg = rng.uniform(0, 90)
    is_tiled = rng.random() < 0.5
    coverage = rng.uniform(0.1, 3)
    count = min(int(coverage * sample.depth.size / side_px**2), MAX_MARKS)
    for x, y in rng.uniform(0, sample.depth.shape[::-1], (count, 2)):
        sides_px = tuple(side_px * rng.lognormal(0, 0.4, 2))
        angle_deg = tile_angle_deg if is_tiled else rng.uniform(0, 90)
        corner_count = 3 if rng.random() < 0.3 else 4
        corners = cv2.boxPoints(((x, y), sides_px, angle_deg))[:corner_count]
        is_coloured = rng.random() < 0.7
        colour = 255 * rng.beta(0.6, 0.6, 3 if is_coloured else 1) * np.ones(3)
        cv2.fillConvexPoly(rgba, corners.astype(np.int32), (*colour, 255), cv2.LINE_AA)
    rgba *= ~sample.is_part[..., None]

    ink, alpha = rgba[..., :3], rgba[..., 3]
    showing_through = sample.rgb * (1 - alpha[..., None] / np.float32(255))
    rgb = cv2.add(ink, showing_through.astype(np.uint8))
    dark_level = rng.uniform(-60, 60)  # half of the time, no ink is dark enough
    return np.asarray(rgb), (alpha > 127) & (ink.max(axis=2) < dark_level)
