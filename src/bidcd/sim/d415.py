"""A RealSense D415: a colour imager, and depth by matching two infrared views of projected dots."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.arrays import Array, Depth, Mask, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transforms import rigid
from bidcd.sim.tracer import Tracer

PROJECTOR_FIELD = Intrinsics(640, 400, 380.0, 380.0, 319.5, 199.5)
SEARCH_PX = 128

# Offsets along x from the colour imager.
LEFT_IMAGER = 0.015
PROJECTOR = 0.044


@dataclass(frozen=True)
class Shot:
    rgb: Rgb
    depth: Depth  # aligned to colour, in whole millimetres as the driver gives it
    true_depth: Depth
    body: Array  # index into the scene's bodies; -1 for none
    is_part: Mask


@dataclass(frozen=True)
class D415:
    colour: Intrinsics = Intrinsics(1280, 720, 921.0, 920.4, 641.3, 357.6)
    infrared: Intrinsics = Intrinsics(1280, 720, 941.0, 941.0, 636.0, 359.0)
    baseline: float = 0.055
    disparity_shift: int = 64
    depth_scale: float = 1.0  # measured over true depth
    block_px: int = 13
    uniqueness: int = 4  # percent by which the best match must beat every other
    read_noise: float = 1.5  # grey levels

    def at_width(self, width: int) -> Self:
        """The same camera streaming another image size, with the same far limit."""
        height = round(width * self.colour.height / self.colour.width)
        return replace(
            self,
            colour=self.colour.resized(width, height),
            infrared=self.infrared.resized(width, height),
            disparity_shift=self.disparity_shift * width // self.colour.width,
        )

    def shoot(self, tracer: Tracer, base_from_camera: Transform, rng: Generator) -> Shot:
        traced = tracer.trace(self.colour, base_from_camera, tracer.room_lights)
        depth = self.measure(self.infrared_pair(tracer, base_from_camera), rng)
        return Shot(develop(traced.radiance, rng), depth, traced.depth, traced.body, tracer.is_part(traced.body))

    def infrared_pair(self, tracer: Tracer, base_from_camera: Transform) -> Array:
        """(2, H, W): the light on the left and right imagers, exposed, in grey levels, before noise."""

        def at(offset: float) -> Transform:
            return base_from_camera @ rigid(translation=(offset, 0, 0))

        slide = _dots(self.infrared.width)
        lights = tracer.spotlights(
            PROJECTOR_FIELD, [at(PROJECTOR)], np.ones((1, 3)), slide, 0.0, 0.6 * tracer.scene.ambient
        )
        views = [
            tracer.trace(self.infrared, at(offset), lights).radiance
            for offset in (LEFT_IMAGER, LEFT_IMAGER + self.baseline)
        ]
        pair = np.stack([cv2.GaussianBlur(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), (0, 0), 0.6) for view in views])
        return np.asarray(pair * np.float32(150 / max(np.percentile(pair[0, ::8, ::8], 95), 0.05)))

    def measure(self, pair: Array, rng: Generator) -> Depth:
        """One depth image. Calling this again with the same pair gives the next image of a still scene."""
        noise = np.sqrt(self.read_noise**2 + 0.08 * pair) * rng.standard_normal(pair.shape, np.float32)
        # Padded, because the matcher gives up wherever any of its search would leave the image.
        band, edge = self.disparity_shift + SEARCH_PX, self.block_px
        images = np.clip(pair + noise, 0, 255).astype(np.uint8)
        left, right = np.pad(images, ((0, 0), (edge, edge), (band, edge)), mode="edge")
        matcher = cv2.StereoBM.create(SEARCH_PX, self.block_px)
        matcher.setMinDisparity(self.disparity_shift)
        matcher.setUniquenessRatio(self.uniqueness)
        matcher.setDisp12MaxDiff(1)
        matcher.setSpeckleWindowSize(40)
        matcher.setSpeckleRange(16)
        disparity = matcher.compute(left, right)[edge:-edge, band:-edge] / np.float32(16)
        matched = (disparity > self.disparity_shift) & (disparity <= np.arange(self.infrared.width))
        focal_baseline = self.infrared.fx * self.baseline * self.depth_scale
        depth = np.divide(focal_baseline, disparity, out=np.zeros_like(disparity), where=matched)
        aligned = align_depth(depth, self.infrared, self.colour, rigid(translation=(LEFT_IMAGER, 0, 0)))
        return np.round(aligned, 3)


def develop(radiance: Array, rng: Generator) -> Rgb:
    """Lens blur, an exposure and white balance that wander, gamma and noise."""
    gain = 0.22 / max(float(radiance[::8, ::8].mean()), 0.1) * rng.lognormal(0, 0.1) * rng.lognormal(0, 0.015, 3)
    levels = cv2.sqrt(cv2.transform(cv2.GaussianBlur(radiance.clip(0), (0, 0), 0.6), np.diag(255**2 * gain)))
    return np.asarray(np.clip(levels + 1.5 * rng.standard_normal(levels.shape, np.float32), 0, 255), np.uint8)


@cache
def _dots(imager_width: int) -> Array:
    """The projector's slide: dots on a jittered grid, about five imager pixels apart."""
    rng = np.random.default_rng(415)
    columns, pitch = round(1.25 * imager_width), 5
    rows = columns * PROJECTOR_FIELD.height // PROJECTOR_FIELD.width
    grid = np.mgrid[: rows - pitch : pitch, : columns - pitch : pitch]
    slide = np.zeros((rows, columns), np.float32)
    slide[*(grid + rng.integers(pitch, size=grid.shape))] = rng.uniform(3, 7, grid.shape[1:])
    return np.asarray(cv2.GaussianBlur(slide, (0, 0), 0.8))
