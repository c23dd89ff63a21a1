"""Textures, materials and surroundings that look more like a real room than the simulated cell's do."""

from dataclasses import replace
from string import ascii_letters, digits

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array
from bidcd.sim import materials, textures
from bidcd.sim.materials import Material, Texture
from bidcd.sim.textures import colour

TEXTURE_SIZE = 512
PANORAMA_SHAPE = 96, 192
PRINTS = 3  # textures besides those of wear and of the table


def draw_textures(rng: Generator) -> Array:
    """Draw a scene's textures: wear, the table's, and then `PRINTS` others."""
    tables = textures.plain, _mottled, textures.wood, _any_texture
    table = tables[rng.choice(len(tables), p=[0.3, 0.2, 0.15, 0.35])]
    images = textures.wear(rng), table(rng), _collage(rng), *(_any_texture(rng) for _ in range(PRINTS - 1))
    size = TEXTURE_SIZE, TEXTURE_SIZE
    return np.stack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images])


def _any_texture(rng: Generator) -> Array:
    makers = *textures.BACKGROUNDS.values(), _mottled, _mottled, _collage, _collage, _collage
    return makers[rng.integers(len(makers))](rng)


def _mottled(rng: Generator) -> Array:
    """Draw stains, cloth or stone: noise at every scale, between two colours."""
    falloff, stretch = rng.uniform(0.1, 1), rng.choice([1, 1, 8])
    weight = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE), np.float32)
    for bumps in (4, 10, 25, 60, 150, 400):
        knots = rng.standard_normal((bumps, bumps // stretch + 2), np.float32)
        weight += cv2.resize(knots, weight.shape, interpolation=cv2.INTER_CUBIC) * np.float32(bumps**-falloff)
    first = _vivid(rng)
    second = first + (_vivid(rng) - first) * rng.random() ** 2
    share = np.clip(0.5 + weight / (4 * weight.std()), 0, 1)[..., None]
    return np.asarray(first + share * (second - first), np.float32)


def _collage(rng: Generator) -> Array:
    """Draw packaging or a poster: shapes, lines and words of every size, which look like things but are flat."""
    palette = [(255 * np.sqrt(_vivid(rng))).tolist() for _ in range(rng.choice([2, 4, 30]))]
    image = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), palette[0], np.uint8)
    count = rng.choice([15, 80, 400])
    sizes = 4 / rng.uniform(0.03, 1, count)  # many small ones, and a few large
    for size in np.sort(sizes)[::-1]:
        ink = palette[rng.integers(len(palette))]
        x, y = rng.integers(TEXTURE_SIZE, size=2).tolist()
        aspect = rng.choice([1, rng.random()])
        angle_deg = rng.choice([0, rng.uniform(0, 180)])
        outline = (x, y), (2 * size, 2 * size * aspect), angle_deg
        kind = rng.integers(4)
        if kind == 0:
            cv2.ellipse(image, outline, ink, int(rng.choice([cv2.FILLED, cv2.FILLED, 1, 2])), cv2.LINE_AA)
        elif kind == 1:
            word = "".join(rng.choice(list(ascii_letters + digits), rng.integers(3, 12)))
            cv2.putText(image, word, (x, y), cv2.FONT_HERSHEY_SIMPLEX, min(size / 20, 2), ink, 1, cv2.LINE_AA)
        else:
            cv2.fillConvexPoly(image, cv2.boxPoints(outline).astype(np.int32), ink, cv2.LINE_AA)
    return np.asarray(np.square(image * np.float32(1 / 255)))


def _vivid(rng: Generator) -> Array:
    """Draw an albedo: as often a strong colour as a grey."""
    tint = rng.random(3) ** rng.choice([0.05, 0.3, 2]) + 0.01
    return np.asarray(rng.uniform(0.15, 0.95) ** 2 * tint / tint.max())


def draw_panorama(ambient: Array, table_radiance: Array, rng: Generator) -> Array:
    """Draw what reflections show: the table below, a room of light and dark patches, windows and ceiling lights."""
    rows, columns = PANORAMA_SHAPE
    patches = rng.lognormal(0, 0.7, (8, 16, 1)) * rng.lognormal(0, 0.1, (8, 16, 3)) * ambient * rng.uniform(0.3, 1.2)
    panorama = cv2.resize(patches.astype(np.float32), (columns, rows), interpolation=cv2.INTER_NEAREST)
    light_count = rng.integers(1, 9)
    for top, left, height, width in rng.integers(1, (rows // 2, columns, 16, 24), (light_count, 4)):
        panorama[top : top + height, left : left + width] = ambient * rng.lognormal(2.3, 0.7)
    table_brightness = rng.uniform(0.5, 1.1)
    table_row = int(rows * rng.uniform(0.52, 0.7))
    panorama[table_row:] = table_radiance * table_brightness
    return np.asarray(cv2.GaussianBlur(panorama, (0, 0), rng.uniform(0.5, 1.5)))


def glass(rng: Generator) -> Material:
    """Draw glass or clear plastic, from spotless to dusty or frosted."""
    tint = 1 - rng.random(3) * rng.choice([0.01, 0.04, 0.3], p=[0.6, 0.3, 0.1])
    frosting = float(np.exp(rng.uniform(np.log(0.002), np.log(0.12))))
    return Material(
        "clear",
        tint,
        diffuse=frosting,
        mirror=1 - frosting - rng.uniform(0, 0.02),
        gloss=rng.uniform(0.005, 0.04),
        roughness=rng.uniform(0.015, 0.06),
        casts_shadow=rng.random() < 0.15,
        texels_per_metre=rng.uniform(100, 1000),
        fresnel=rng.uniform(0.5, 1),
        haze=rng.choice([0, 0.4 * rng.random() ** 2]),
        waviness=rng.choice([0, rng.uniform(0, 0.12)]),
    )


def shiny_metal(rng: Generator) -> Material:
    """Draw a metal, from a perfect mirror to a blasted casting."""
    dullness = rng.random() ** 2
    return Material(
        "metal",
        materials.metal(rng).albedo,
        diffuse=0.005 + 0.5 * dullness,
        mirror=0.9 - 0.75 * dullness,
        gloss=rng.uniform(0.05, 0.4),
        roughness=0.02 + 0.3 * dullness,
        texels_per_metre=rng.uniform(400, 2500),
        waviness=rng.choice([0, rng.uniform(0, 0.06)]),
    )


def plastic(rng: Generator, printed_share: float = 0.4, coarseness: float = 1.0) -> Material:
    """Draw something opaque: plain, black or printed, and matt or glossy."""
    is_printed = rng.random() < printed_share
    plain = colour(rng, 0.01, 0.05) if rng.random() < 0.2 else _vivid(rng)
    return Material(
        "matt",
        np.ones(3) if is_printed else plain,
        gloss=rng.uniform(0.005, 0.06),
        roughness=rng.uniform(0.08, 0.5),
        texture=int(Texture.PRINT + rng.integers(PRINTS)) if is_printed else Texture.WEAR,
        texels_per_metre=rng.uniform(800, 3000) / coarseness if is_printed else rng.choice([5, 2000]),
        fresnel=rng.choice([0, rng.random()]),
    )


def table_top(rng: Generator) -> Material:
    """Draw a table's finish. One in four mirrors what stands on it, and a few are bare steel."""
    mirror = rng.choice([0, rng.uniform(0.025, 0.1), rng.uniform(0.1, 0.4)], p=[0.75, 0.2, 0.05])
    return Material(
        "table",
        np.ones(3),
        diffuse=1 - 1.5 * mirror,
        mirror=mirror,
        gloss=rng.uniform(0.005, 0.08),
        roughness=rng.uniform(0.1, 0.5),
        texture=Texture.BACKGROUND,
        texels_per_metre=rng.uniform(400, 1500),
        waviness=rng.uniform(0, 0.01),
    )


def far_away(rng: Generator) -> Material:
    """Draw the finish of a wall or of furniture, which casts no shadow on the bench."""
    return replace(plastic(rng, coarseness=rng.uniform(2, 10)), casts_shadow=False)
