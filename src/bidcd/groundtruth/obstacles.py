"""What is in a view but not part of the scene: fingers and cables on the camera, or a hand passing by.

It must stay out of fusion, and its pixels must not be labelled with whatever lies behind it.
All of this works on thumbnails, and adds to `View.obstacles`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points, Rgb
from bidcd.geometry.projection import is_inside, project
from bidcd.geometry.transforms import separation, transform_points
from bidcd.groundtruth import masks
from bidcd.groundtruth.model import Model
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import View, spread
from bidcd.parallel import kernel, parallel_map

CLEARANCE = 0.04  # share of its depth by which an obstacle stands in front of the scene
MIN_AREA = 0.004  # share of the image; smaller patches are the sensor's errors, which training needs labelled
COLOUR_DIFFERENCE = 0.3  # in log brightness, in any channel
MAX_SAMPLED_VIEWS = 48
COARSE_PATTERN_PX = 11
LOG_BRIGHTNESS = np.log(np.arange(256, dtype=np.float32) + 20)


def with_carried(views: Sequence[View], distance: float) -> list[View]:
    """Mark the readings that stay put while their camera moves, and are much nearer than the scene."""
    carried: dict[View, Mask] = {}
    for own in _moving_cameras(views):
        depths = np.sort([view.small.depth for view in spread(own, MAX_SAMPLED_VIEWS)], axis=0)
        median = depths[(len(depths) - 1) * 2 // 3]  # holes sort first, and may take up a third
        steady = np.mean(np.abs(depths - median) < 0.03 * median, axis=0) >= 0.6
        near = masks.large_blobs(masks.closed(steady & (median < 0.6 * distance), 2), 0.1 * MIN_AREA * median.size)
        carried |= dict.fromkeys(own, masks.dilated(near, 2))
    return [view.with_obstacles(carried[view]) if view in carried else view for view in views]


def with_passing(views: Sequence[View], partners: list[list[int]], site: Site) -> list[View]:
    """Mark the readings in space that other views see straight through, except where that may be glass."""

    def marked(view: View, others: list[int]) -> View:
        points = transform_points(view.pose, view.small.intrinsics.unproject(view.small.depth))
        depth = view.small.depth * site.may_come_and_go(points)
        votes = np.zeros((*depth.shape, 2), np.int32)
        for other in others:
            _vote(points, depth, views[other].small_projection, views[other].small.depth, votes)
        confirmed, seen_through = votes[..., 0], votes[..., 1]
        return view.with_obstacles(_tidied((seen_through >= 2) & (seen_through > 2 * confirmed)))

    return list(parallel_map(lambda pair: marked(*pair), zip(views, partners, strict=True)))


def with_in_front(views: Sequence[View], model: Model, site: Site) -> list[View]:
    """Mark whatever hides the finished model. Most is nearer than the camera can measure, so colour has to tell."""
    is_coarse = ~site.bounds.contains(model.mesh.vertices)
    # What stands on the support may look different from each side, and give no depth from some.
    is_steady = site.is_on_support(model.mesh.vertices) | (site.base_from_support is None)
    compared = parallel_map(lambda view: _compare(view, model, is_coarse, is_steady), views)
    evidence = dict(zip(views, compared, strict=True))
    carried: dict[View, Mask] = {}
    blind: dict[View, Mask] = {}
    for own in _moving_cameras(views):
        carried |= dict.fromkeys(own, _always_in_front(own, evidence))
        blind |= dict.fromkeys(own, masks.dilated(np.mean([view.small.depth == 0 for view in own], axis=0) > 0.5, 4))

    def marked(view: View) -> View:
        seen, nowhere = evidence[view], np.zeros_like(view.obstacles)
        own = carried.get(view, nowhere)
        # Where a camera never has depth, nothing tells a shadow from a thing.
        looks_hidden = seen.differs & seen.dependable & ~blind.get(view, nowhere)
        # What is carried has its own outline, and must not spread to every patch of odd colour that it touches.
        certain = _tidied((seen.nearer | looks_hidden) & ~own)
        passing = masks.blobs_touching(certain | _tidied(seen.differs), certain) if certain.any() else certain
        return view.with_obstacles(passing | own)

    return list(map(marked, views))


def _always_in_front(views: Sequence[View], evidence: Mapping[View, "_Evidence"]) -> Mask:
    """What a camera carries reaches in from the edge of the image, at the same pixels in every frame."""
    hidden = sum(evidence[view].nearer | evidence[view].differs for view in views)
    judged = sum(evidence[view].covered for view in views)
    usually = _tidied(np.asarray((hidden >= 0.6 * judged) & (hidden >= 2)))
    border = np.pad(np.zeros_like(usually[1:-1, 1:-1]), 1, constant_values=True)
    return np.asarray(masks.blobs_touching(usually, border) | np.all([view.obstacles for view in views], axis=0))


def _moving_cameras(views: Sequence[View]) -> Iterator[list[View]]:
    by_camera = defaultdict(list)
    for view in views:
        by_camera[view.camera, view.intrinsics].append(view)
    for own in by_camera.values():
        shift, _ = separation(own[0].kinematic_pose, np.array([view.kinematic_pose for view in own]))
        # Views that share a pose would make the scene itself look carried.
        if len(own) >= 3 and np.mean(shift > 0.01) >= 0.5:
            yield own


def _tidied(mask: Mask) -> Mask:
    solid = masks.opened(masks.closed(mask, 1), 1)
    return masks.dilated(masks.closed(masks.large_blobs(solid, MIN_AREA * mask.size), 4), 2)


class _Evidence(NamedTuple):
    covered: Mask  # the model is in view
    nearer: Mask  # the reading is in front of it
    differs: Mask  # the colour is not the model's
    dependable: Mask  # the model looks the same from all sides there, which metal does not


def _compare(view: View, model: Model, is_coarse: Array, is_steady: Array) -> _Evidence:
    seen, reading = model.render(view.small.intrinsics, view.pose), view.small.depth
    covered = seen.depth > 0
    nearer = (reading > 0) & (reading < (1 - CLEARANCE) * seen.depth)
    agrees = np.abs(reading - seen.depth) < CLEARANCE * seen.depth
    support = model.support[seen.vertex] * covered
    dependable = masks.eroded(support >= np.maximum(0.6 * cv2.dilate(support, np.ones((15, 15), np.uint8)), 2), 1)
    difference = _colour_difference(view.small.rgb, model.colours.take(seen.vertex, 0), agrees, is_coarse[seen.vertex])
    red, green, blue = cv2.split(np.abs(cv2.blur(difference, (3, 3))))
    # The infrared imagers look past a near thing that the colour imager sees, so a reading does not acquit a pixel.
    differs = np.maximum(np.maximum(red, green), blue) > COLOUR_DIFFERENCE * (1 + agrees)
    glare = (cv2.cvtColor(view.small.rgb, cv2.COLOR_RGB2GRAY) > 245) | _sheen(difference[..., 1], covered)
    return _Evidence(covered, nearer, differs & covered & ~glare, dependable & is_steady[seen.vertex] & ~agrees)


def _colour_difference(observed: Rgb, expected: Rgb, agrees: Mask, is_coarse: Mask) -> Array:
    """In log brightness. A coarse mesh cannot hold a fine pattern, so there any colour nearby will do."""
    seen, modelled = cv2.LUT(observed, LOG_BRIGHTNESS), cv2.LUT(expected, LOG_BRIGHTNESS)
    if (sampled := agrees[::3, ::3]).any():
        seen -= np.median((seen[::3, ::3] - modelled[::3, ::3])[sampled], axis=0)  # exposure and white balance
    nearby = np.ones((COARSE_PATTERN_PX, COARSE_PATTERN_PX), np.uint8)
    darkest, brightest = (cv2.LUT(extreme(expected, nearby), LOG_BRIGHTNESS) for extreme in (cv2.erode, cv2.dilate))
    cv2.copyTo(np.clip(seen, darkest, brightest), is_coarse.view(np.uint8), modelled)
    return np.asarray(seen - modelled)


def _sheen(brightening: Array, covered: Mask) -> Mask:
    """Bright patches that fade out, as a lamp does on a glossy table. A thing in the way ends at a sharp edge."""
    brightening = cv2.blur(brightening, (3, 3))
    bright = covered & (brightening > 0.8 * COLOUR_DIFFERENCE)
    count, patches = cv2.connectedComponents(masks.large_blobs(bright, MIN_AREA * bright.size).view(np.uint8))
    nearest = cv2.dilate(patches.astype(np.uint16), np.ones((9, 9), np.uint8))
    around = nearest * (covered & ~masks.dilated(bright, 2))
    halo, size = (np.bincount(around.ravel(), weights, count) for weights in (brightening.ravel(), None))
    return np.asarray((halo > 0.4 * COLOUR_DIFFERENCE * size)[nearest] & (nearest > 0))


@kernel
def _vote(points: Points, depth: Depth, projection: Array, other: Depth, votes: Array) -> None:
    """Count the other view as confirming each point, or as seeing through it and all around it."""
    for row, column in np.ndindex(depth.shape):
        if depth[row, column] == 0:
            continue
        u, v, z = project(projection, points[row, column, 0], points[row, column, 1], points[row, column, 2])
        if is_inside(other, u, v):
            y, x = int(v), int(u)
            nearest = min(other[y, x], other[y, x + 1], other[y + 1, x], other[y + 1, x + 1])
            votes[row, column, 0] += abs(other[int(v + 0.5), int(u + 0.5)] - z) < CLEARANCE * z / 2
            votes[row, column, 1] += nearest > (1 + CLEARANCE) * z
