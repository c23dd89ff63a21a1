"""Estimating how good the ground truth is, where there is no truth to hold it against."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from bidcd.geometry.arrays import Array, Mask
from bidcd.geometry.transforms import transform_points
from bidcd.groundtruth.clear.soundness import doubtful_pixels, subsampled
from bidcd.groundtruth.labelling import Labels
from bidcd.groundtruth.site import MIN_VOXEL, Site
from bidcd.groundtruth.support import heights_above
from bidcd.groundtruth.views import View, agrees
from bidcd.scenes.quality import Estimate, FrameMeasures

CONTRADICTION = 3.0  # tolerances between a reading and the ground truth
EDGE_STEP = 0.004  # metres between neighbouring pixels
EDGE_REACHES_PX = 1, 3
MAX_PART_SAMPLES = 4000

# The log odds that a part's pixel is within 2 mm: a constant, and one weight for each of `part_features`.
# They are a logistic regression on simulated scenes, which bench/accuracy_estimate.py repeats.
LOG_ODDS = np.array([-0.54, -0.64, -0.59, 0.64, -0.09, 1.36, 0.36, -1.14, 1.03])


def sound_readings(views: Sequence[View]) -> dict[int, Mask]:
    """By frame id, small masks of the readings that other views' raw depth confirms. The model has no say in them."""
    doubtful = doubtful_pixels([subsampled(view.small_frame) for view in views])
    return {view.id: ~mask for view, mask in zip(views, doubtful, strict=True)}


def estimate_frame(labels: Labels, view: View, is_sound: Mask, site: Site, method: str) -> Estimate:
    """`is_sound` is the frame's mask from `sound_readings`, and `method` the one that made the surface."""
    features = part_features(labels, *sample_parts(labels), site.voxel, method)
    chances = expit(features @ LOG_ODDS)
    mended, spoiled = _mended_and_spoiled(labels, view, is_sound, site)
    parts = round(float(chances.mean()), 4) if len(chances) else None
    return Estimate(parts_within_2mm=parts, mended=round(mended, 4), spoiled=round(spoiled, 4))


def estimate_scene(frames: Sequence[FrameMeasures]) -> Estimate:
    estimates = [frame.estimate for frame in frames if frame.estimate]
    part_areas = np.array([frame.parts for frame in frames if frame.estimate])
    part_shares = [estimate.parts_within_2mm or 0 for estimate in estimates]
    return Estimate(
        parts_within_2mm=round(float(np.average(part_shares, weights=part_areas)), 4) if part_areas.any() else None,
        mended=round(float(np.mean([estimate.mended for estimate in estimates])), 4),
        spoiled=round(float(np.mean([estimate.spoiled for estimate in estimates])), 4),
    )


def sample_parts(labels: Labels) -> tuple[Array, Array]:
    """The rows and columns of some of the pixels on parts."""
    pixels = np.flatnonzero(labels.is_part)
    return np.divmod(pixels[:: len(pixels) // MAX_PART_SAMPLES + 1], labels.is_part.shape[1])


def part_features(labels: Labels, rows: Array, columns: Array, voxel: float, method: str) -> Array:
    """(N, 9): what tells whether the ground truth is right at some pixels."""
    depth, reading = labels.depth_gt[rows, columns], labels.depth_corrected[rows, columns]
    support = labels.support[rows, columns].astype(np.float32)
    features = [
        np.ones(len(depth)),
        *(_is_near_edge(labels.depth_gt, rows, columns, reach) for reach in EDGE_REACHES_PX),
        np.log1p(support),
        support == 0,
        agrees(reading, depth),
        reading == 0,
        np.full(len(depth), np.log(voxel / MIN_VOXEL)),  # voxels grow with distance and pixels, and 2 mm does not
        np.full(len(depth), method == "outlines"),
    ]
    return np.column_stack(features)


def _is_near_edge(depth: Array, rows: Array, columns: Array, reach: int) -> Mask:
    last_row, last_column = depth.shape[0] - 1, depth.shape[1] - 1
    is_near = np.zeros(len(rows), bool)
    for down, across in ((0, reach), (reach, 0)):
        before = depth[np.maximum(rows - down, 0), np.maximum(columns - across, 0)]
        after = depth[np.minimum(rows + down, last_row), np.minimum(columns + across, last_column)]
        is_near |= np.abs(before + after - 2 * depth[rows, columns]) > EDGE_STEP
    return is_near


def _mended_and_spoiled(labels: Labels, view: View, is_sound: Mask, site: Site) -> tuple[float, float]:
    rows, columns = is_sound.shape

    def sampled(image: Array) -> Array:
        return np.asarray(cv2.resize(image, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT))

    reading, ground_truth = sampled(labels.depth_corrected), sampled(labels.depth_gt)
    rays = view.intrinsics.resized(columns, rows).rays
    read_points, labelled_points = (transform_points(view.pose, rays * z[..., None]) for z in (reading, ground_truth))
    is_read = site.workspace.contains(read_points) & (reading > 0)
    is_labelled = site.workspace.contains(labelled_points) & (ground_truth > 0)
    differs = ~agrees(reading, ground_truth, CONTRADICTION)

    # All views read the support in a mirroring face or through glass, so that is no proof against a part.
    is_sound = (
        is_sound & is_read & ~site.holds_suspect(read_points) & ~sampled(view.obstacles.view(np.uint8)).view(bool)
    )
    if site.base_from_support is not None:
        reads_support = heights_above(site.base_from_support, read_points) < CONTRADICTION * site.unit
        is_sound &= ~(reads_support & sampled(labels.is_part.view(np.uint8)).view(bool))

    pixels = max(int(np.count_nonzero(is_read | is_labelled)), 1)
    mended, spoiled = np.count_nonzero(is_labelled & differs & ~is_sound), np.count_nonzero(is_sound & differs)
    return float(mended / pixels), float(spoiled / pixels)
