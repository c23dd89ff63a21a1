"""What surfaces are made of, and random materials of each kind."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.sim.textures import colour


class Texture(IntEnum):
    WEAR = 0
    BACKGROUND = 1
    PRINT = 2


@dataclass(frozen=True, eq=False)
class Material:
    kind: str
    albedo: Array  # RGB; also tints a metal's reflection
    diffuse: float = 1.0  # share of light that is scattered
    mirror: float = 0.0  # share of light that is reflected, or for a clear material let through, as an image
    gloss: float = 0.02  # share that makes highlights
    roughness: float = 0.4  # radians of surface slope
    texture: int = Texture.WEAR  # index into the scene's textures
    casts_shadow: bool = True
    texels_per_metre: float = 1600.0
    fresnel: float = 0.0  # 1 for glass or varnish, which mirrors the panorama, and most at a grazing angle
    haze: float = 0.0  # share of light that is scattered at a grazing angle, as by dust and scratches
    waviness: float = 0.0  # radians of slope over a few centimetres, as in blown plastic or sheet metal


# Steel, aluminium, zinc, brass and copper.
METAL_TINTS = np.array([[0.6, 0.6, 0.62], [0.9, 0.9, 0.92], [0.7, 0.75, 0.82], [0.88, 0.72, 0.38], [0.9, 0.58, 0.45]])


def metal(rng: Generator) -> Material:
    """Draw a metal from polished, which is nearly a mirror, to blasted, which mostly scatters."""
    dullness = rng.random() ** 2
    return Material(
        "metal",
        METAL_TINTS[rng.choice(len(METAL_TINTS), p=[0.35, 0.35, 0.15, 0.1, 0.05])],
        diffuse=0.02 + 0.3 * dullness,
        mirror=0.75 - 0.5 * dullness,
        gloss=0.3,
        roughness=0.06 + 0.25 * dullness,
    )


def matt(rng: Generator) -> Material:
    if rng.random() < 0.3:
        return Material("matt", np.ones(3), texture=Texture.PRINT)
    return Material("matt", colour(rng, 0.2))


def dark(rng: Generator) -> Material:
    return Material("dark", colour(rng, 0.01, 0.05), gloss=0.03, roughness=rng.uniform(0.1, 0.4))


def clear(rng: Generator) -> Material:
    return Material("clear", 1 - 0.15 * rng.random(3), diffuse=0.01, mirror=0.9, gloss=0.04, roughness=0.04)


def thin_clear(rng: Generator) -> Material:
    """Draw a material for thin walls, which let the lamps and the projector's dots through."""
    tint = 1 - 0.03 * rng.random(3)
    return Material("clear", tint, diffuse=0.015, mirror=0.94, gloss=0.04, roughness=0.04, casts_shadow=False)


def table(rng: Generator, glossy: bool = False) -> Material:
    """Draw a table's finish. Even without `glossy`, one in four is."""
    if rng.random() < 0.25 or glossy:
        return Material("table", np.ones(3), mirror=0.05, gloss=0.04, roughness=0.08, texture=Texture.BACKGROUND)
    return Material("table", np.ones(3), texture=Texture.BACKGROUND)


SHARES: dict[Callable[[Generator], Material], float] = {metal: 0.7, matt: 0.15, dark: 0.1, clear: 0.05}


def random_material(rng: Generator) -> Material:
    makers, shares = list(SHARES), list(SHARES.values())
    return makers[rng.choice(len(makers), p=shares)](rng)
