"""Procedural surfaces: square float32 images of linear albedo."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array

SIZE = 1024
_ROWS, _COLUMNS = np.ogrid[:SIZE, :SIZE]


def noise(rng: Generator, rows: int, columns: int | None = None) -> Array:
    """Draw smooth values in about 0–1, with that many bumps down and across."""
    return np.asarray(
        cv2.resize(rng.random((rows, columns or rows), np.float32), (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)
    )


def colour(rng: Generator, darkest: float = 0.05, lightest: float = 0.8) -> Array:
    tint = 1 - rng.random() * rng.random(3)
    return np.asarray(rng.uniform(darkest, lightest) * tint / tint.max())


def _blend(weight: Array, first: Array, second: Array) -> Array:
    share = np.broadcast_to(np.clip(weight, 0, 1), (SIZE, SIZE)).astype(np.float32)[..., None]
    return np.asarray(first.astype(np.float32) + share * (second - first).astype(np.float32))


def _two_tone(weight: Array, rng: Generator) -> Array:
    return _blend(weight, colour(rng, 0.03, 0.3), colour(rng, 0.3, 0.8))


def _shaded(weight: Array, base: Array, contrast: float) -> Array:
    return _blend(weight, base * (1 - contrast), base)


def plain(rng: Generator) -> Array:
    return _shaded(np.ones(1), colour(rng, 0.15), 0)


def wood(rng: Generator) -> Array:
    grain = 0.5 + 0.3 * np.sin(40 * noise(rng, 3, 14)) + 0.5 * (noise(rng, 12, 400) - 0.5)
    return _shaded(grain, rng.uniform(0.4, 1) * np.array([0.75, 0.48, 0.25]), 0.5)


def cardboard(rng: Generator) -> Array:
    flutes = 0.15 * np.sin(_COLUMNS * rng.uniform(0.4, 0.9)) + noise(rng, 300)
    return _shaded(flutes, np.array([0.52, 0.36, 0.2]), 0.25)


def concrete(rng: Generator) -> Array:
    return _shaded(np.mean([noise(rng, bumps) for bumps in (6, 25, 100, 400)], axis=0), colour(rng, 0.3), 0.8)


def speckled(rng: Generator) -> Array:
    return _two_tone(6 * (noise(rng, int(rng.integers(100, 400))) - 0.35), rng)


def fabric(rng: Generator) -> Array:
    return _shaded((noise(rng, 20, 500) + noise(rng, 500, 20)) / 2, colour(rng), 0.7)


def checked(rng: Generator) -> Array:
    side = rng.integers(20, 120)
    return _two_tone((_ROWS // side + _COLUMNS // side) % 2, rng)


def striped(rng: Generator) -> Array:
    return _two_tone(3 * np.sin(_COLUMNS * rng.uniform(0.03, 0.3)), rng)


def cutting_mat(rng: Generator) -> Array:
    pitch = rng.integers(16, 80)
    return _two_tone((_ROWS % pitch < 2) | (_COLUMNS % pitch < 2), rng)


def breadboard(rng: Generator) -> Array:
    pitch = rng.integers(30, 70)
    distance_to_hole = np.hypot(_ROWS % pitch - pitch / 2, _COLUMNS % pitch - pitch / 2) - pitch / 8
    return _shaded(distance_to_hole, colour(rng, 0.3), 0.9)


def printed(rng: Generator) -> Array:
    image = plain(rng)
    count = rng.integers(60, 600)
    for x, y, width, height in rng.integers((0, 0, 4, 4), (SIZE, SIZE, 120, 120), (count, 4)):
        image[y : y + height, x : x + width] = colour(rng)
    return image


def wear(rng: Generator) -> Array:
    """Draw three independent channels near 1: marks on parts, and the slopes of their surface finish."""
    channels = [0.6 * noise(rng, 400) + 0.4 * noise(rng, 50) for _ in range(3)]
    return np.asarray(0.75 + 0.25 * np.dstack(channels), np.float32)


BACKGROUNDS: dict[str, Callable[[Generator], Array]] = {
    make.__name__: make
    for make in (plain, wood, cardboard, concrete, speckled, fabric, checked, striped, cutting_mat, breadboard, printed)
}
