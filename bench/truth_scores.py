"""Scoring depth against a scene's truth, with the figures that a fat hull or a flat table would hide."""

from collections import Counter

import cv2
import numpy as np

from bidcd.geometry.transforms import transform_points
from bidcd.parallel import parallel_map
from bidcd.scenes.layout import Layer
from bidcd.scoring import is_close, true_regions

FRAME_STEP = 3  # odd, so that both of two cameras count
HALO_PX = 3, 20  # the halo is the pixels between these distances outside a part
HALO_ERROR = 0.005  # metres: there, depth that is so much too near shows a fat shape
ON_FLOOR = 0.0003  # metres from the pocket's floor


def tally(scene, layer, workspace, fixture=None):
    """Count how good a depth layer is in a scene. The counts of several scenes can be added.

    The key `region` holds a region's pixels, and `region, kind` those of some kind, or the sum of their errors.
    """

    def of_frame(frame_id):
        frame = scene.frame(frame_id)
        true_depth, regions = true_regions(scene, frame, workspace)
        depth = scene.read(layer, frame_id)
        error = np.where(depth > 0, depth - true_depth, np.inf)
        if fixture:
            points = transform_points(scene.true_poses[frame_id], frame.intrinsics.unproject(true_depth))
            regions["pocket"] = _on_pocket_floor(points, fixture)

        counts = Counter()
        for name, region in regions.items():
            errors = np.abs(error[region & (true_depth > 0)])
            counts[name] = len(errors)
            counts[name, "within 2 mm"] = int(is_close(errors).sum())
            counts[name, "with depth"] = int(np.isfinite(errors).sum())
            counts[name, "error"] = float(errors[np.isfinite(errors)].sum())
        halo = _halo(scene.read(Layer.MASK_OBJECTS, frame_id)) & regions["all"]
        counts["halo"] = int(halo.sum())
        counts["halo", "too near"] = int(np.sum(error[halo] < -HALO_ERROR))
        return counts

    return sum(parallel_map(of_frame, scene.ids[::FRAME_STEP]), Counter())


def share(counts, region, kind="within 2 mm"):
    """Give the share of a region's pixels that are of some kind, or NaN if it has none."""
    return counts[region, kind] / counts[region] if counts[region] else float("nan")


def mean_error_mm(counts, region):
    return 1000 * counts[region, "error"] / counts[region, "with depth"]


def _halo(is_part):
    distances = cv2.distanceTransform((~is_part).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    nearest, farthest = HALO_PX
    return (distances >= nearest) & (distances <= farthest)


def _on_pocket_floor(points, fixture):
    lower, upper = fixture.pocket
    is_over_pocket = np.all((points[..., :2] > lower) & (points[..., :2] < upper), axis=-1)
    return is_over_pocket & (np.abs(points[..., 2] - fixture.pocket_floor) < ON_FLOOR)
