"""Where a placed model's outlines and creases show in each view, and the colour edges beside them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Rgb
from bidcd.geometry.projection import bilinear, is_inside
from bidcd.groundtruth.cad.oriented_points import dot, normalised
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.sight import Sight
from bidcd.parallel import kernel

MAX_CONTOUR_POINTS, MAX_CREASE_POINTS = 300, 120  # in one view
MIN_EDGE_ANGLE_SINE = 0.35  # an edge that points at the camera has no direction in the image
CREASE_COSINE = 0.85

# Lengths are in `Site.unit`.
STEP = 0.4  # between the colour samples across an edge: about a pixel
SAME_DEPTH = 2.0

REACH_STEPS = 8
PEAKS = 3  # so many colour edges are kept for each point
NOISE_LEVELS = 4.0  # the change of colour over two steps at which an edge is as likely to be noise


@dataclass(frozen=True, eq=False)
class Contours:
    """Points on a model's edges, once for each view that sees them. Lengths are metres, in the shape's frame."""

    points: Points
    across: Points  # the direction that crosses the edge in the image, and points outwards on an outline
    views: Array
    lengths: Array  # of the edge that each stands for
    is_outline: Array  # with nothing of the model behind it
    offsets: Array  # (N, PEAKS): how far along `across` the colour image has an edge
    strengths: Array  # (N, PEAKS), from 0 to 1

    @classmethod
    def of(cls, sight: Sight) -> Self:
        shape, edges = sight.placement.shape, sight.placement.shape.edges
        views, samples, lengths = _chosen_samples(shape, sight.eyes)
        points, eyes = edges.points[samples], sight.eyes[views]
        across = np.cross(edges.tangents[samples], normalised(points - eyes))
        has_direction = np.linalg.norm(across, axis=1) > MIN_EDGE_ANGLE_SINE
        across = normalised(across)

        is_edge, outwards = _looks_of_edges(shape, eyes, points, across)
        kept = np.flatnonzero(has_direction & is_edge)
        kept = kept[sight.are_unhidden(views[kept], points[kept])]
        points, views, lengths, outwards = points[kept], views[kept], lengths[kept], outwards[kept]
        across = across[kept] * np.where(outwards < 0, -1, 1)[:, None]

        step = STEP * shape.unit
        pixels, _ = sight.project(views, points)
        pixel_steps = sight.project(views, points + step * across)[0] - pixels
        offsets, strengths = np.zeros((2, len(points), PEAKS), np.float32)
        for view, some in sight.by_view(views):
            _find_peaks(view.observation.rgb, pixels[some], pixel_steps[some], offsets[some], strengths[some])
        return cls(points, across, views, lengths, outwards != 0, step * offsets, strengths)

    @property
    def jacobian(self) -> Array:
        """(N, 6): how far a small turn and shift of the model move each point along `across`."""
        return np.column_stack([np.cross(self.points, self.across), self.across])


def _chosen_samples(shape: Shape, eyes: Points) -> tuple[Array, Array, Array]:
    """Pick edge samples for each eye. Returns their views, in order, their indices, and the lengths they stand for."""
    is_contour = shape.edges.are_contours(eyes)
    lengths = np.zeros(is_contour.shape, np.float32)
    for is_wanted, most in ((is_contour, MAX_CONTOUR_POINTS), (shape.edges.is_sharp & ~is_contour, MAX_CREASE_POINTS)):
        ranks = np.cumsum(is_wanted, axis=1, dtype=np.int16)
        thinning = np.maximum(ranks[:, -1:] / np.float32(most), 1)
        lengths += (is_wanted & (ranks <= most)) * thinning
    views, samples = np.nonzero(lengths)
    return views, samples, shape.edges.spacing * lengths[views, samples]


def _looks_of_edges(shape: Shape, eyes: Points, points: Points, across: Points) -> tuple[Array, Array]:
    """Cast a ray to each side of every point.

    Returns which points show as an edge, and for outlines the sign of `across` that leaves the model; else 0.
    """
    sights = points - eyes
    ranges = np.linalg.norm(sights, axis=1)
    sides = STEP * shape.unit * np.array([-1, 1], np.float32)[:, None, None] * across
    hits = shape.caster.cast_from(eyes, sights + sides)
    is_miss = hits.triangle < 0
    behind = np.where(is_miss, 1.0, (hits.distance - 1) * ranges) / shape.unit  # a miss counts as a metre
    is_visible = behind.max(axis=0) > -SAME_DEPTH
    is_step = np.abs(behind[0] - behind[1]) > SAME_DEPTH
    is_crease = np.abs(dot(*shape.face_normals[hits.triangle])) < CREASE_COSINE
    return is_visible & (is_step | is_crease) & ~is_miss.all(axis=0), is_miss[1].astype(int) - is_miss[0]


@kernel
def _find_peaks(rgb: Rgb, pixels: Array, steps: Array, offsets: Array, strengths: Array) -> None:
    """Find the strongest changes of colour along a line through each pixel. Offsets are in steps."""
    count = 2 * REACH_STEPS + 3
    colours, slopes = np.empty((count, 3)), np.zeros(count)
    for index in range(len(pixels)):
        du, dv = steps[index, 0], steps[index, 1]
        colours[:] = 0
        for place in range(count):
            for aside in (-0.8, 0.8):  # along the edge, so that texture counts less than a line
                u = pixels[index, 0] + (place - count // 2) * du - aside * dv
                v = pixels[index, 1] + (place - count // 2) * dv + aside * du
                if is_inside(rgb, u, v):
                    for channel in range(3):
                        colours[place, channel] += bilinear(rgb, u, v, channel) / 2
        steepest = 1e-6
        for place in range(1, count - 1):
            squares = 0.0
            for channel in range(3):
                squares += (colours[place + 1, channel] - colours[place - 1, channel]) ** 2
            slopes[place] = np.sqrt(squares / 3)
            steepest = max(steepest, slopes[place])
        for place in range(2, count - 2):
            before, slope, after = slopes[place - 1], slopes[place], slopes[place + 1]
            if slope > before and slope >= after:
                strength = np.sqrt(slope / steepest) * slope**2 / (slope**2 + NOISE_LEVELS**2)
                weakest = 0
                for peak in range(1, PEAKS):
                    if strengths[index, peak] < strengths[index, weakest]:
                        weakest = peak
                if strength > strengths[index, weakest]:
                    strengths[index, weakest] = strength
                    offsets[index, weakest] = place - count // 2 + (before - after) / (2 * (before - 2 * slope + after))
