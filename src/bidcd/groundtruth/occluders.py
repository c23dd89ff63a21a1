"""Obstacles that hide the fused model. Most are nearer than the camera can measure, so colour has to show them.

Each thumbnail is compared with a rendering of the model, and what differs is added to `View.obstacles`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Mask, Rgb
from bidcd.groundtruth import masks
from bidcd.groundtruth.model import FusedModel
from bidcd.groundtruth.obstacles import CLEARANCE, MIN_AREA, solid_patches, views_by_moving_camera
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import View
from bidcd.parallel import parallel_map

LOG_BRIGHTNESS = np.log(np.arange(256, dtype=np.float32) + 20)  # by level. The offset keeps dark noise small
COLOUR_DIFFERENCE = 0.3  # in log brightness, in any channel
GREEN = 1
SATURATED = 245  # grey level
COARSE_PATTERN_PX = 11

# A sheen is so much brighter than the model, and still so much brighter in a ring around it.
MIN_SHEEN, MIN_HALO = 0.8 * COLOUR_DIFFERENCE, 0.4 * COLOUR_DIFFERENCE
HALO_PX = 2, 4  # the ring's inner and outer distance

# A pixel's colour is dependable if so many views agree with its depth, and this share of the most that do nearby.
MIN_AGREEING_VIEWS, MIN_AGREEING_SHARE = 2, 0.6
NEARBY_PX = 15
STEREO_SHADOW_PX = 6  # beside a part, about so much of the support is hidden from one of the camera's imagers

# A pixel is of something carried if it is hidden in so many of a camera's views, and in this share of them.
MIN_HIDDEN_VIEWS, MIN_HIDDEN_SHARE = 2, 0.6


class _Comparison(NamedTuple):
    """Masks from holding one view against the model."""

    shows_model: Mask
    is_nearer: Mask  # the reading is in front of the model
    differs: Mask  # the colour is not the model's
    is_dependable: Mask  # no reading confirms the model, and it looks the same from all sides, which metal does not


def mark_occluders(views: Sequence[View], model: FusedModel, setup: SceneSetup) -> list[View]:
    """Mark whatever hides the finished model in each view."""
    is_coarse = ~setup.bounds.contains(model.mesh.vertices)
    # What stands on the support may look different from each side, and give no depth from some.
    has_steady_look = setup.is_on_support(model.mesh.vertices) | (setup.base_from_support is None)
    compared = parallel_map(lambda view: _compare(view, model, is_coarse, has_steady_look), views)
    comparisons = dict(zip(views, compared, strict=True))

    carried = {view: np.zeros_like(view.obstacles) for view in views}
    blind_spots = dict(carried)
    for camera_views in views_by_moving_camera(views):
        carried |= dict.fromkeys(camera_views, _always_in_front(camera_views, comparisons))
        blind_spots |= dict.fromkeys(camera_views, _blind_spots(camera_views))

    marked = []
    for view in views:
        passing = _passing(comparisons[view], carried[view], blind_spots[view])
        marked.append(view.with_obstacles(passing | carried[view]))
    return marked


def _always_in_front(views: Sequence[View], comparisons: Mapping[View, _Comparison]) -> Mask:
    """Find what a camera carries. It reaches in from the edge of the image, at the same pixels in every frame."""
    times_hidden = sum(comparisons[view].is_nearer | comparisons[view].differs for view in views)
    times_judged = sum(comparisons[view].shows_model for view in views)
    is_usually_hidden = (times_hidden >= MIN_HIDDEN_SHARE * times_judged) & (times_hidden >= MIN_HIDDEN_VIEWS)
    patches = solid_patches(np.asarray(is_usually_hidden))
    border = np.pad(np.zeros_like(patches[1:-1, 1:-1]), 1, constant_values=True)
    already_marked = np.all([view.obstacles for view in views], axis=0)
    return np.asarray(masks.blobs_touching(patches, border) | already_marked)


def _blind_spots(views: Sequence[View]) -> Mask:
    """Find where a camera mostly has no depth. There, nothing tells a shadow from a thing."""
    hole_share = np.mean([view.thumbnail.depth == 0 for view in views], axis=0)
    return masks.dilated(hole_share > 0.5, 4)


def _passing(comparison: _Comparison, carried: Mask, blind_spots: Mask) -> Mask:
    """Find the patches that surely hide the model, and grow them into the odd colour that they touch."""
    looks_hidden = comparison.differs & comparison.is_dependable & ~blind_spots
    # What is carried has its own outline, and must not grow.
    certain = solid_patches((comparison.is_nearer | looks_hidden) & ~carried)
    if not certain.any():
        return certain
    return masks.blobs_touching(certain | solid_patches(comparison.differs), certain)


def _compare(view: View, model: FusedModel, is_coarse: Array, has_steady_look: Array) -> _Comparison:
    """Compare a view's thumbnail with a rendering of the model. The two arrays are by vertex."""
    rgb, reading = view.thumbnail.rgb, view.thumbnail.depth
    rendering = model.render(view.thumbnail.intrinsics, view.pose)
    shows_model = rendering.depth > 0
    is_nearer = (reading > 0) & (reading < (1 - CLEARANCE) * rendering.depth)
    depth_agrees = np.abs(reading - rendering.depth) < CLEARANCE * rendering.depth

    model_rgb = model.colours.take(rendering.vertex, axis=0)
    difference = _colour_difference(rgb, model_rgb, depth_agrees, is_coarse[rendering.vertex])
    red, green, blue = cv2.split(np.abs(cv2.blur(difference, (3, 3))))
    # The infrared imagers look past a near thing that the colour imager sees, so a right reading only raises the bar.
    threshold = COLOUR_DIFFERENCE * (1 + depth_agrees)
    is_other_colour = np.maximum(np.maximum(red, green), blue) > threshold
    is_glare = (cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) > SATURATED) | _sheen(difference[..., GREEN], shows_model)

    is_well_measured = _well_measured(model.support[rendering.vertex] * shows_model)
    looks_steady = has_steady_look[rendering.vertex]
    # Beside a part, readings are missing anyway, and its own glare and reflections change the support's colour.
    is_beside_part = masks.dilated(shows_model & model.is_part[rendering.vertex] & ~looks_steady, STEREO_SHADOW_PX)
    return _Comparison(
        shows_model=shows_model,
        is_nearer=is_nearer,
        differs=is_other_colour & shows_model & ~is_glare,
        is_dependable=is_well_measured & looks_steady & ~is_beside_part & ~depth_agrees,
    )


def _well_measured(agreeing_views: Array) -> Mask:
    """Mark the pixels where about as many views agree with the model as anywhere nearby."""
    most_nearby = cv2.dilate(agreeing_views, np.ones((NEARBY_PX, NEARBY_PX), np.uint8))
    needed = np.maximum(MIN_AGREEING_SHARE * most_nearby, MIN_AGREEING_VIEWS)
    return masks.eroded(agreeing_views >= needed, 1)


def _colour_difference(rgb: Rgb, model_rgb: Rgb, depth_agrees: Mask, is_coarse: Mask) -> Array:
    """Subtract the model's colour from a view's, (H, W, 3), in log brightness."""
    observed = cv2.LUT(rgb, LOG_BRIGHTNESS)
    expected = cv2.LUT(model_rgb, LOG_BRIGHTNESS)
    grid = np.s_[::3, ::3]
    if depth_agrees[grid].any():
        exposure_and_white_balance = np.median((observed[grid] - expected[grid])[depth_agrees[grid]], axis=0)
        observed -= exposure_and_white_balance

    # A coarse mesh cannot hold a fine pattern, so there any colour nearby will do.
    window = np.ones((COARSE_PATTERN_PX, COARSE_PATTERN_PX), np.uint8)
    darkest = cv2.LUT(cv2.erode(model_rgb, window), LOG_BRIGHTNESS)
    brightest = cv2.LUT(cv2.dilate(model_rgb, window), LOG_BRIGHTNESS)
    cv2.copyTo(src=np.clip(observed, darkest, brightest), mask=is_coarse.view(np.uint8), dst=expected)
    return np.asarray(observed - expected)


def _sheen(brightening: Array, shows_model: Mask) -> Mask:
    """Find bright patches that fade out, as a lamp does on a glossy table. A thing in the way ends at a sharp edge."""
    brightening = cv2.blur(brightening, (3, 3))
    is_bright = shows_model & (brightening > MIN_SHEEN)
    count, patches = cv2.connectedComponents(masks.large_blobs(is_bright, MIN_AREA * is_bright.size).view(np.uint8))

    inner, outer = HALO_PX
    grown_patches = cv2.dilate(patches.astype(np.uint16), np.ones((2 * outer + 1, 2 * outer + 1), np.uint8))
    rings = (grown_patches * (shows_model & ~masks.dilated(is_bright, inner))).ravel()
    ring_brightening = np.bincount(rings, brightening.ravel(), minlength=count)
    ring_areas = np.bincount(rings, minlength=count)
    fades_out = ring_brightening > MIN_HALO * ring_areas
    return np.asarray(fades_out[grown_patches] & (grown_patches > 0))
