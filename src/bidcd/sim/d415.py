"""A RealSense D415: a colour imager, and depth by matching two infrared views of projected dots."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from bidcd.geometry.aligned_depth import to_colour_z, to_depth_imager_z
from bidcd.geometry.arrays import Array, Depth, Mask, Rgb, Transform
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.geometry.projection import align_depth
from bidcd.geometry.transforms import from_rpy, rigid
from bidcd.sim.depth_errors import draw_ripple
from bidcd.sim.tracer import Tracer

PROJECTOR_FIELD = Intrinsics(640, 400, 380.0, 380.0, 319.5, 199.5)
SEARCH_PX = 128
SUBPIXELS = 16  # OpenCV's matchers count disparity in sixteenths
MATCHER_SPECKLE_PX = 40  # smaller patches of disparity are dropped

LENS_BLUR_PX = 0.6
INFRARED_AMBIENT_SHARE = 0.6  # of the room's light
INFRARED_EXPOSURE = 150  # the grey level of an image's highlights
SHOT_NOISE = 0.08  # variance per grey level
COLOUR_EXPOSURE = 0.22  # an image's mean, as a share of white before gamma
COLOUR_NOISE = 1.5  # grey levels

LEFT_IMAGER_OFFSET = 0.015  # right of the colour imager
PROJECTOR_OFFSET = 0.029  # right of the left imager
# The depth frame is the left imager's. No camera is built with the two imagers quite parallel.
COLOUR_FROM_DEPTH = from_rpy((LEFT_IMAGER_OFFSET, 0.0001, 0.0003), np.radians((0.15, -0.25, 0.1)))


@dataclass(frozen=True)
class Shot:
    """One simulated frame, with its truth. Depth is in metres."""

    rgb: Rgb
    depth: Depth  # aligned to colour: the driver's whole millimetres, converted to the colour frame's Z
    true_depth: Depth
    body: Array  # index into the scene's bodies; -1 for none
    is_part: Mask


@dataclass(frozen=True)
class D415:
    """One camera's optics, matcher and errors. Lengths are in metres."""

    colour: Intrinsics = Intrinsics(1280, 720, 921.0, 920.4, 641.3, 357.6)
    infrared: Intrinsics = Intrinsics(1280, 720, 941.0, 941.0, 636.0, 359.0)
    baseline: float = 0.055
    disparity_shift: int = 64
    depth_correction: DepthCorrection = NO_CORRECTION  # what its depth needs to be true
    ripple_seed: int = 0
    block_px: int = 13
    uniqueness: int = 4  # percent by which the best match must beat every other
    read_noise: float = 1.5  # grey levels

    def at_width(self, width: int) -> Self:
        """Give the same camera streaming another image size, with the same far limit."""
        height = round(width * self.colour.height / self.colour.width)
        return replace(
            self,
            colour=self.colour.resized(width, height),
            infrared=self.infrared.resized(width, height),
            disparity_shift=self.disparity_shift * width // self.colour.width,
        )

    def shoot(self, tracer: Tracer, base_from_camera: Transform, rng: Generator) -> Shot:
        return self.shoot_burst(tracer, base_from_camera, 1, rng)[0]

    def shoot_burst(self, tracer: Tracer, base_from_camera: Transform, count: int, rng: Generator) -> list[Shot]:
        """Take shots of a still scene. Their depth differs in the imagers' noise, but has the same ripple."""
        traced = tracer.trace(self.colour, base_from_camera, tracer.room_lights)
        pair = self._infrared_pair(tracer, base_from_camera)
        ripple = draw_ripple(self.infrared.shape, self.ripple_seed, rng)
        depths = [self._depth(self._disparity(pair, rng), ripple) for _ in range(count)]
        rgb, is_part = develop(traced.radiance, rng), tracer.is_part(traced.body)
        return [Shot(rgb, depth, traced.depth, traced.body, is_part) for depth in depths]

    def _infrared_pair(self, tracer: Tracer, base_from_camera: Transform) -> Array:
        """Render the left and right infrared images, (2, H, W), in grey levels and before noise."""

        def right_of_left_imager(offset: float) -> Transform:
            return np.asarray(base_from_camera @ COLOUR_FROM_DEPTH @ rigid(translation=(offset, 0, 0)))

        projector, pattern = right_of_left_imager(PROJECTOR_OFFSET), _dot_pattern(self.infrared.width)
        ambient = INFRARED_AMBIENT_SHARE * tracer.scene.ambient
        power = np.ones((1, 3))
        lights = tracer.spotlights(PROJECTOR_FIELD, [projector], power, pattern, spill=0.0, ambient=ambient)
        imagers = right_of_left_imager(0.0), right_of_left_imager(self.baseline)
        views = [tracer.trace(self.infrared, imager, lights).radiance for imager in imagers]
        pair = np.stack([_through_lens(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)) for view in views])
        return auto_exposed(pair, INFRARED_EXPOSURE)

    def _disparity(self, pair: Array, rng: Generator) -> Array:
        """Add noise and match the pair. Disparity is in pixels of the left image, and 0 where there is no match."""
        noise = np.sqrt(self.read_noise**2 + SHOT_NOISE * pair) * rng.standard_normal(pair.shape, np.float32)
        # Padded, because the matcher gives up wherever any of its search would leave the image.
        band, edge = self.disparity_shift + SEARCH_PX, self.block_px
        images = np.clip(pair + noise, 0, 255).astype(np.uint8)
        left, right = np.pad(images, ((0, 0), (edge, edge), (band, edge)), mode="edge")
        matcher = cv2.StereoBM.create(SEARCH_PX, self.block_px)
        matcher.setMinDisparity(self.disparity_shift)
        matcher.setUniquenessRatio(self.uniqueness)
        matcher.setDisp12MaxDiff(1)
        matcher.setSpeckleWindowSize(MATCHER_SPECKLE_PX)
        matcher.setSpeckleRange(SUBPIXELS)
        disparity = matcher.compute(left, right)[edge:-edge, band:-edge] / np.float32(SUBPIXELS)
        is_inside_right_image = disparity <= np.arange(self.infrared.width)
        matched = (disparity > self.disparity_shift) & is_inside_right_image
        return np.where(matched, disparity, np.float32(0))

    def _depth(self, disparity: Array, ripple: Array) -> Depth:
        """Turn disparity into aligned depth, with the camera's errors.

        Those are made before alignment, so they move pixels sideways too, as real ones do.
        """
        rippled = disparity + ripple
        matched = (disparity > 0) & (rippled > 0)
        depth = np.divide(self.infrared.fx * self.baseline, rippled, out=np.zeros_like(rippled), where=matched)
        reading = self._correction_in_left_image.distort(depth, self.infrared)
        aligned = align_depth(reading, self.infrared, self.colour, COLOUR_FROM_DEPTH)
        published = np.round(to_depth_imager_z(aligned, self.colour, COLOUR_FROM_DEPTH), decimals=3)
        return to_colour_z(published, self.colour, COLOUR_FROM_DEPTH)

    @property
    def _correction_in_left_image(self) -> DepthCorrection:
        """Parallax between the imagers grows with inverse depth, so it turns a part of the tilt into a scale."""
        parallax_share = self.depth_correction.tilt[0] * LEFT_IMAGER_OFFSET
        return self.depth_correction.then(DepthCorrection(scale=1 - parallax_share))


def auto_exposed(pair: Array, highlight_level: float) -> Array:
    """Scale a stereo pair so that the left image's 95th percentile is at that grey level, unless it is very dark."""
    highlights = max(np.percentile(pair[0, ::8, ::8], 95), 0.05)
    return np.asarray(pair * np.float32(highlight_level / highlights))


def develop(radiance: Array, rng: Generator) -> Rgb:
    """Turn linear radiance into a colour image: lens blur, exposure and white balance that wander, gamma and noise."""
    brightness = max(float(radiance[::8, ::8].mean()), 0.1)
    exposure = COLOUR_EXPOSURE / brightness * rng.lognormal(0, 0.1)
    gain = exposure * rng.lognormal(0, 0.015, 3)
    linear = cv2.transform(_through_lens(radiance.clip(0)), np.diag(255**2 * gain))
    levels = cv2.sqrt(linear)  # a gamma of 2
    noise = COLOUR_NOISE * rng.standard_normal(levels.shape, np.float32)
    return np.asarray(np.clip(levels + noise, 0, 255), np.uint8)


def _through_lens(image: Array) -> Array:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), LENS_BLUR_PX))


@cache
def _dot_pattern(imager_width: int) -> Array:
    """Make the projector's pattern: dots on a jittered grid, about five imager pixels apart."""
    rng = np.random.default_rng(415)
    columns, pitch = round(1.25 * imager_width), 5
    rows = columns * PROJECTOR_FIELD.height // PROJECTOR_FIELD.width
    grid = np.mgrid[: rows - pitch : pitch, : columns - pitch : pitch]
    pattern = np.zeros((rows, columns), np.float32)
    brightness = rng.uniform(3, 7, grid.shape[1:])
    dot_rows, dot_columns = grid + rng.integers(pitch, size=grid.shape)
    pattern[dot_rows, dot_columns] = brightness
    return np.asarray(cv2.GaussianBlur(pattern, (0, 0), 0.8))
