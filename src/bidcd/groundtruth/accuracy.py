"""Estimating how good the ground truth is, where there is no truth to hold it against."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.consistency import doubtful_pixels, subsampled
from bidcd.groundtruth.labelling import Labels
from bidcd.groundtruth.scene_setup import MIN_VOXEL, SceneSetup
from bidcd.groundtruth.support import heights_above
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.quality import AccuracyEstimate, FrameMeasures

CONTRADICTION = 3.0  # tolerances between a reading and the ground truth
EDGE_BEND = 0.004  # metres: a larger second difference of depth is an edge
MAX_PART_SAMPLES = 4000

# What each of `part_features` adds to the log odds that a part's pixel is within 2 mm.
# This is a logistic regression on simulated scenes, which bench/accuracy_estimate.py repeats.
LOG_ODDS = {
    "constant": -0.54,
    "edge_within_1px": -0.64,
    "edge_within_3px": -0.59,
    "log_agreeing_views": 0.64,
    "no_view_agrees": -0.09,
    "reading_agrees": 1.36,
    "no_reading": 0.36,
    "log_voxel": -1.14,
    "has_shape_network": 1.03,
}


def confirmed_readings(views: Sequence[View]) -> dict[int, Mask]:
    """Mark the readings that other views' raw depth confirms, in a small mask for each frame id."""
    doubtful = doubtful_pixels([subsampled(view.thumbnail_frame) for view in views])
    return {view.id: ~mask for view, mask in zip(views, doubtful, strict=True)}


def estimate_frame(labels: Labels, view: View, is_confirmed: Mask, setup: SceneSetup, method: str) -> AccuracyEstimate:
    """Estimate how good one frame's ground truth is.

    `is_confirmed` is the frame's mask from `confirmed_readings`, and `method` is the one that made the surface.
    """
    rows, columns = sample_parts(labels)
    features = part_features(labels, rows, columns, setup.voxel, method)
    probabilities = expit(features @ list(LOG_ODDS.values()))
    parts_within_2mm = round(float(probabilities.mean()), 4) if len(probabilities) else None
    mended, spoiled = _mended_and_spoiled(labels, view, is_confirmed, setup)
    return AccuracyEstimate(parts_within_2mm=parts_within_2mm, mended=round(mended, 4), spoiled=round(spoiled, 4))


def estimate_scene(frames: Sequence[FrameMeasures]) -> AccuracyEstimate:
    """Average the frames' estimates. For the parts, each frame counts by the area that they have in it."""
    estimates = [frame.estimate for frame in frames if frame.estimate]
    part_areas = [frame.parts for frame in frames if frame.estimate]
    parts_within_2mm = None
    if any(part_areas):
        shares = [estimate.parts_within_2mm or 0 for estimate in estimates]
        parts_within_2mm = round(float(np.average(shares, weights=part_areas)), 4)
    return AccuracyEstimate(
        parts_within_2mm=parts_within_2mm,
        mended=round(float(np.mean([estimate.mended for estimate in estimates])), 4),
        spoiled=round(float(np.mean([estimate.spoiled for estimate in estimates])), 4),
    )


def sample_parts(labels: Labels) -> tuple[Array, Array]:
    """Pick the rows and columns of some of the pixels on parts."""
    pixels = np.flatnonzero(labels.is_part)
    step = len(pixels) // MAX_PART_SAMPLES + 1
    return np.divmod(pixels[::step], labels.is_part.shape[1])


def part_features(labels: Labels, rows: Array, columns: Array, voxel: float, method: str) -> Array:
    """Describe some pixels by what tells whether their ground truth is right, in the order of `LOG_ODDS`."""
    depth = labels.depth_gt[rows, columns]
    reading = labels.depth_corrected[rows, columns]
    agreeing_views = labels.support[rows, columns].astype(np.float32)
    features = {
        "constant": np.ones(len(depth)),
        "edge_within_1px": _is_near_edge(labels.depth_gt, rows, columns, 1),
        "edge_within_3px": _is_near_edge(labels.depth_gt, rows, columns, 3),
        "log_agreeing_views": np.log1p(agreeing_views),
        "no_view_agrees": agreeing_views == 0,
        "reading_agrees": agrees(reading, depth),
        "no_reading": reading == 0,
        "log_voxel": np.full(len(depth), np.log(voxel / MIN_VOXEL)),  # voxels grow with distance, and 2 mm does not
        "has_shape_network": np.full(len(depth), method == "outlines"),
    }
    return np.column_stack([features[name] for name in LOG_ODDS])


def _is_near_edge(depth: Array, rows: Array, columns: Array, reach_px: int) -> Mask:
    last_row, last_column = depth.shape[0] - 1, depth.shape[1] - 1
    is_near = np.zeros(len(rows), bool)
    for down, right in ((0, reach_px), (reach_px, 0)):
        before = depth[np.maximum(rows - down, 0), np.maximum(columns - right, 0)]
        after = depth[np.minimum(rows + down, last_row), np.minimum(columns + right, last_column)]
        is_near |= np.abs(before + after - 2 * depth[rows, columns]) > EDGE_BEND
    return is_near


def _mended_and_spoiled(labels: Labels, view: View, is_confirmed: Mask, setup: SceneSetup) -> tuple[float, float]:
    """Find the shares of the workspace's pixels where ground truth overrules a doubtful reading, and a trusted one."""
    height, width = is_confirmed.shape

    def shrunk(image: Array) -> Array:
        return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))

    reading = shrunk(labels.depth_corrected)
    ground_truth = shrunk(labels.depth_gt)
    is_obstacle = shrunk(view.obstacles.view(np.uint8)).view(bool)
    is_part = shrunk(labels.is_part.view(np.uint8)).view(bool)

    rays = view.intrinsics.resized(width, height).rays
    read_points = transform_points(view.pose, rays * reading[..., None])
    labelled_points = transform_points(view.pose, rays * ground_truth[..., None])
    is_read = setup.workspace.contains(read_points) & (reading > 0)
    is_labelled = setup.workspace.contains(labelled_points) & (ground_truth > 0)

    is_trusted = is_confirmed & is_read & ~setup.is_in_suspect_region(read_points) & ~is_obstacle
    if setup.base_from_support is not None:
        # All views read the support in a mirroring face or through glass, so that is no proof against a part.
        reads_support = heights_above(setup.base_from_support, read_points) < CONTRADICTION * setup.unit
        is_trusted &= ~(reads_support & is_part)

    differs = ~agrees(reading, ground_truth, CONTRADICTION)
    mended = np.count_nonzero(differs & is_labelled & ~is_trusted)
    spoiled = np.count_nonzero(differs & is_trusted)
    pixels = max(int(np.count_nonzero(is_read | is_labelled)), 1)
    return float(mended / pixels), float(spoiled / pixels)
