"""Taking off a visual hull what no view could carve, as far as the silhouettes allow."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from bidcd.geometry.arrays import Array, Points
from bidcd.geometry.frame import Frame
from bidcd.groundtruth.clear.close_ups import pixels_of
from bidcd.groundtruth.clear.lids import cut_at_lid
from bidcd.groundtruth.clear.revolution import revolved
from bidcd.groundtruth.clear.trace import Trace, nearest_depth
from bidcd.groundtruth.clear.visual_hull import Silhouette, Solid

MAX_ROUNDING_LOSS = 0.045  # of agreement: a part that loses more as a solid of revolution is not one
PROTRUSION_PX = 3  # a silhouette that reaches this far past the body shows a protrusion
MIN_PROTRUSION_VIEWS = 0.15  # the share of the views that must put a protrusion at a voxel
NEARLY_BEST = 0.85  # of the most sightings along a ray
PROTRUSION_ROOT = 0.002  # what is kept around such voxels, to join them to the body


def trimmed(hull: Trace, frames: Sequence[Frame], neighbours: Sequence[Solid]) -> Trace:
    """Round a hull if its silhouettes fit that, and cut it at a lid that the frames' depth measured.

    Spouts and handles stay. The hull must not be empty.
    """
    rounded = Trace(revolved(hull.solid), hull.silhouettes)
    is_round = rounded.agreement > max(hull.agreement - MAX_ROUNDING_LOSS, 0)
    body = cut_at_lid(rounded.solid if is_round else hull.solid, frames)
    return Trace(_with_protrusions(body, hull, neighbours), hull.silhouettes)


def _with_protrusions(body: Solid, hull: Trace, neighbours: Sequence[Solid]) -> Solid:
    """The body, and those voxels of the hull that best explain what the silhouettes show beyond it."""
    excess = hull.solid.inside & ~body.inside
    points = body.grid.centres(excess)
    rays = [_unexplained_rays(points, [body, *neighbours], silhouette) for silhouette in hull.silhouettes]
    sightings = np.count_nonzero(rays, axis=0)
    votes = sum(_is_best_on_ray(ray, sightings) for ray in rays)

    is_protrusion = np.zeros_like(excess)
    is_protrusion[excess] = votes >= MIN_PROTRUSION_VIEWS * len(hull.silhouettes)
    is_kept = ndimage.maximum_filter(is_protrusion, 2 * round(PROTRUSION_ROOT / body.grid.voxel) + 1)
    return Solid(body.grid, np.where(is_kept, np.maximum(body.distance, hull.solid.distance), body.distance))


def _unexplained_rays(points: Points, solids: Sequence[Solid], silhouette: Silhouette) -> Array:
    """Number the ray through each point that is inside a silhouette but clear of the solids. The others get 0."""
    covered = np.isfinite(nearest_depth(solids, silhouette.frame))
    side = 2 * PROTRUSION_PX + 1
    unexplained = silhouette.mask & (cv2.dilate(covered.view(np.uint8), np.ones((side, side), np.uint8)) == 0)
    pixels = pixels_of(points, silhouette.frame).T[::-1]
    is_unexplained = ndimage.map_coordinates(unexplained, pixels, order=0)
    # A ray is several pixels wide, as the voxels are.
    rows, columns = (pixels // side).astype(int)
    return np.where(is_unexplained, 1 + rows * unexplained.shape[1] + columns, 0)


def _is_best_on_ray(rays: Array, sightings: Array) -> Array:
    most = np.zeros(rays.max(initial=0) + 1, int)
    np.maximum.at(most, rays, sightings)
    return np.asarray((rays > 0) & (sightings >= NEARLY_BEST * most[rays]))
