"""Where a placed model's outlines and creases show in each view, and the colour edges beside them.

As in edge-based tracking, each point on a contour has a search line across it, along which colour edges are found.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bidcd.geometry.arrays import Array, Points, Rgb
from bidcd.geometry.projection import bilinear, is_inside
from bidcd.groundtruth.cad.oriented_points import dot, motion_jacobian, normalised
from bidcd.groundtruth.cad.shape import Shape
from bidcd.groundtruth.cad.visibility import PlacementViews
from bidcd.parallel import kernel

MAX_OCCLUDING_POINTS, MAX_CREASE_POINTS = 300, 120  # in one view
MIN_EDGE_ANGLE_SINE = 0.35  # an edge that points at the camera has no direction in the image
CREASE_COSINE = 0.85  # between the normals on the two sides of a crease
MISS_DISTANCE = 1.0  # metres behind an edge, for a ray that misses the model

# Lengths are in `SceneSetup.unit`.
STEP = 0.4  # between the colour samples of a search line: about a pixel
SAME_DEPTH = 2.0
EDGE_WIDTH = 0.45  # a colour edge this near to a contour confirms it

SEARCH_STEPS = 8  # to each side of a contour
LINE_SAMPLES = 2 * SEARCH_STEPS + 3  # the gradient needs one more at each end
SMOOTHING_STEPS = 0.8  # colour is averaged so far along the contour both ways, so that texture counts less than a line
PEAKS = 3  # so many colour edges are kept on each search line
NOISE_GRADIENT = 4.0  # in colour levels over two steps: an edge this strong is as likely to be noise as not


@dataclass(frozen=True, eq=False)
class Contours:
    """Points on a model's edges, once for each view that sees them. Lengths are metres, in the shape frame."""

    points: Points
    across: Points  # the unit direction of the search line. On an outline, it points away from the model
    lengths: Array  # of the edge that each point stands for
    is_outline: Array  # whether the model ends there in the image. The other points count as creases
    offsets: Array  # (N, PEAKS): how far along `across` the colour image has an edge
    strengths: Array  # (N, PEAKS): of those edges, from 0 to 1

    @classmethod
    def of(cls, seen: PlacementViews) -> Self:
        shape = seen.placement.shape
        views, samples, lengths = _choose_samples(shape, seen.cameras)
        points = shape.edges.points[samples]
        cameras = seen.cameras[views]
        across = np.cross(shape.edges.tangents[samples], normalised(points - cameras))
        has_direction = np.linalg.norm(across, axis=1) > MIN_EDGE_ANGLE_SINE
        across = normalised(across)

        is_visible_edge, outward_signs = _classify_edges(shape, cameras, points, across)
        across = across * np.where(outward_signs < 0, -1, 1)[:, None]
        kept = np.flatnonzero(has_direction & is_visible_edge)
        kept = kept[seen.are_unoccluded(views[kept], points[kept])]

        offsets, strengths = _colour_edges(seen, views[kept], points[kept], across[kept])
        return cls(points[kept], across[kept], lengths[kept], outward_signs[kept] != 0, offsets, strengths)

    @property
    def jacobian(self) -> Array:
        """(N, 6): how far a small motion of the model moves each point along `across`."""
        return motion_jacobian(self.points, self.across)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def confirmations(self, shifts: Array | float, unit: float) -> Array:
        """Tell how surely each point has a colour edge so many units along `across` from it, from 0 to 1."""
        closeness = robust_weight(self.offsets / unit - np.reshape(shifts, (-1, 1)), EDGE_WIDTH)
        return np.asarray(np.max(self.strengths * closeness, axis=1))


def robust_weight(residuals: Array, width: float) -> Array:
    """Weigh residuals by a bell that is 1 at zero, much like a Gaussian of this width, and 0 beyond three widths."""
    parabola = np.maximum(1 - np.square(residuals / (3 * width)), 0)
    return np.asarray(np.square(np.square(parabola)))


def _choose_samples(shape: Shape, cameras: Points) -> tuple[Array, Array, Array]:
    """Pick edge samples for each camera. Returns their views, their indices, and the lengths that they stand for."""
    is_occluding = shape.edges.are_occluding(cameras)
    is_crease = shape.edges.is_sharp & ~is_occluding
    weights = np.zeros(is_occluding.shape, np.float32)
    for is_wanted, limit in ((is_occluding, MAX_OCCLUDING_POINTS), (is_crease, MAX_CREASE_POINTS)):
        # The samples are in random order, so the first ones can stand for the rest.
        ranks = np.cumsum(is_wanted, axis=1, dtype=np.int16)
        wanted_counts = ranks[:, -1:]
        weights += (is_wanted & (ranks <= limit)) * np.maximum(wanted_counts / np.float32(limit), 1)
    views, samples = np.nonzero(weights)
    return views, samples, shape.edges.spacing * weights[views, samples]


def _classify_edges(shape: Shape, cameras: Points, points: Points, across: Points) -> tuple[Array, Array]:
    """Tell which points show as an edge, by casting a ray at the model to each side of them.

    The second result is the sign of `across` that leaves the model, which is 0 except on an outline.
    """
    rays = points - cameras
    to_sides = STEP * shape.unit * np.array([-1, 1], np.float32)[:, None, None] * across
    hits = shape.caster.cast_from(cameras, rays + to_sides)  # (2, N)
    is_miss = hits.triangle < 0
    metres_behind = np.where(is_miss, MISS_DISTANCE, (hits.distance - 1) * np.linalg.norm(rays, axis=1))
    behind = metres_behind / shape.unit

    is_visible = (behind.max(axis=0) > -SAME_DEPTH) & ~is_miss.all(axis=0)
    is_depth_step = np.abs(behind[0] - behind[1]) > SAME_DEPTH
    is_crease = np.abs(dot(*shape.face_normals[hits.triangle])) < CREASE_COSINE
    outward_signs = is_miss[1].astype(int) - is_miss[0]
    return is_visible & (is_depth_step | is_crease), outward_signs


def _colour_edges(seen: PlacementViews, views: Array, points: Points, across: Points) -> tuple[Array, Array]:
    """Return the offsets in metres, and the strengths, of the colour edges on each point's search line."""
    step = STEP * seen.placement.shape.unit
    pixels, _ = seen.project(views, points)
    next_pixels, _ = seen.project(views, points + step * across)
    pixel_steps = next_pixels - pixels
    offsets, strengths = np.zeros((2, len(points), PEAKS), np.float32)
    for view, of_view in seen.by_view(views):
        _find_peaks(view.observation.rgb, pixels[of_view], pixel_steps[of_view], offsets[of_view], strengths[of_view])
    return step * offsets, strengths


@kernel
def _find_peaks(rgb: Rgb, pixels: Array, steps: Array, offsets: Array, strengths: Array) -> None:
    """Fill in the strongest peaks of the colour gradient on a search line through each pixel. Offsets are in steps."""
    middle = LINE_SAMPLES // 2
    colours = np.empty((LINE_SAMPLES, 3))
    gradients = np.zeros(LINE_SAMPLES)
    for line in range(len(pixels)):
        du, dv = steps[line, 0], steps[line, 1]
        colours[:] = 0
        for sample in range(LINE_SAMPLES):
            for aside in (-SMOOTHING_STEPS, SMOOTHING_STEPS):
                u = pixels[line, 0] + (sample - middle) * du - aside * dv
                v = pixels[line, 1] + (sample - middle) * dv + aside * du
                if is_inside(rgb, u, v):
                    for channel in range(3):
                        colours[sample, channel] += bilinear(rgb, u, v, channel) / 2

        steepest = 1e-6
        for sample in range(1, LINE_SAMPLES - 1):
            squares = 0.0
            for channel in range(3):
                squares += (colours[sample + 1, channel] - colours[sample - 1, channel]) ** 2
            gradients[sample] = np.sqrt(squares / 3)
            steepest = max(steepest, gradients[sample])

        for sample in range(2, LINE_SAMPLES - 2):
            before, gradient, after = gradients[sample - 1], gradients[sample], gradients[sample + 1]
            if gradient <= before or gradient < after:
                continue
            prominence = np.sqrt(gradient / steepest)
            strength = prominence * gradient**2 / (gradient**2 + NOISE_GRADIENT**2)
            weakest = 0
            for peak in range(1, PEAKS):
                if strengths[line, peak] < strengths[line, weakest]:
                    weakest = peak
            if strength > strengths[line, weakest]:
                parabola_vertex = (before - after) / (2 * (before - 2 * gradient + after))
                strengths[line, weakest] = strength
                offsets[line, weakest] = sample - middle + parabola_vertex
