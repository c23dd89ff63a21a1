"""Catching a wrong depth unit, in a recording that does not state its own."""

import logging
from pathlib import Path

import numpy as np

from bidcd.errors import BidcdError
from bidcd.recordings.agreement import SampledViews

USUAL_UNITS_MM = np.array([0.01, 0.05, 0.1, 0.125, 0.2, 0.25, 0.5, 1, 10, 1000])
UNIT_TOLERANCE = 1.1  # a measured unit within this factor of a usual one is that one
MIN_VIEWS = 3
# How much better the views must agree to show that the unit is off by more than each factor.
# A small factor needs more, since a bad mount can pass for one.
MIN_GAIN_BY_FACTOR = {3.0: 0.1, 1.8: 0.4}
# From the camera to the scene, in metres.
MIN_POSSIBLE_DISTANCE, MAX_POSSIBLE_DISTANCE = 0.02, 60.0
MIN_USUAL_DISTANCE, MAX_USUAL_DISTANCE = 0.06, 3.0

log = logging.getLogger(__name__)


def check_depth_unit(views: SampledViews, unit_mm: float, path: Path, *, is_assumed: bool) -> None:
    """Raise if the views' poses or their distance rule out the unit in which their depth was read.

    A unit that `is_assumed`, and that puts the scene at an unusual distance, gets a warning.
    """
    if not views.distance:
        return
    camera = views.frames[0].camera
    finding = f"In {path}, a depth unit of {unit_mm:g} mm puts the scene {views.distance:.3g} m from {camera}"
    if factor := _factor_by_poses(views):
        unit = _rounded_unit(unit_mm * factor)
        raise BidcdError(
            f"{finding}, which its poses contradict. They fit a unit of about {unit:g} mm. "
            f"Give --depth-unit-mm {unit:g}, or `streams: {{cameras: {{{camera}: {{depth_unit_mm: {unit:g}}}}}}}` "
            "in a cell file."
        )
    remedy = "give the right one with --depth-unit-mm, or as streams.depth_unit_mm in a cell file"
    if not MIN_POSSIBLE_DISTANCE <= views.distance <= MAX_POSSIBLE_DISTANCE:
        raise BidcdError(f"{finding}. That unit is wrong: {remedy}.")
    if is_assumed and not MIN_USUAL_DISTANCE <= views.distance <= MAX_USUAL_DISTANCE:
        log.warning("%s. If that unit is wrong, %s.", finding, remedy)


def _factor_by_poses(views: SampledViews) -> float | None:
    """Find the factor on depth with which the views fit together clearly better than they do now."""
    if len(views.frames) < MIN_VIEWS or any(frame.base_from_camera is None for frame in views.frames):
        return None
    agreements = views.agreement(views.scales)
    factor = float(views.scales[agreements.argmax()])
    # Views of a plain table agree ever better as the scene recedes, so only a peak is evidence.
    rival = views.agreement([1.0, np.inf]).max()
    gain = agreements.max() - rival
    off_by = max(factor, 1 / factor)
    is_clear = any(off_by > min_factor and gain > min_gain for min_factor, min_gain in MIN_GAIN_BY_FACTOR.items())
    return factor if is_clear else None


def _rounded_unit(unit_mm: float) -> float:
    """Round a measured unit to a usual one if any is near, or else to two significant digits."""
    log_ratios = np.abs(np.log(USUAL_UNITS_MM / unit_mm))
    if log_ratios.min() < np.log(UNIT_TOLERANCE):
        return float(USUAL_UNITS_MM[log_ratios.argmin()])
    return float(f"{unit_mm:.2g}")
