"""Measure what `bidcd gt` made of a real recording of parts on a bare table: its poses, its table and its workspace.

python bench/real_arm.py INPUT RESULT
"""

import sys
from pathlib import Path

import numpy as np

from bidcd.geometry.transforms import separation, transform_points
from bidcd.groundtruth.masks import dilated
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import Layer

CLEARANCE_PX = 25  # from the parts
NEAR_TABLE = 0.03  # metres from the plane
FLAT = 0.002  # metres from the plane
PLANE_FIT_BANDS = (NEAR_TABLE, 0.01, 0.005)  # each fit uses the points within so many metres of the last
SUBSAMPLED = np.s_[::4, ::4]


def parts_mask(scene, frame):
    return scene.read(Layer.MASK_OBJECTS, frame.id)


def background_mask(scene, frame):
    return ~dilated(parts_mask(scene, frame), CLEARANCE_PX)


def points_of(scene, layer, mask_of):
    """Gather a depth layer's points in the base frame, from the pixels of `mask_of(scene, frame)`."""
    points = []
    for frame in scene:
        depth = scene.read(layer, frame.id)
        is_kept = mask_of(scene, frame) & (depth > 0)
        in_camera = frame.intrinsics.unproject(depth)[SUBSAMPLED][is_kept[SUBSAMPLED]]
        points.append(transform_points(frame.pose, in_camera))
    return np.concatenate(points).astype(float)


def distances_from_table(points):
    """Fit a plane to ever closer inliers, starting from a level one, and return each point's distance in metres."""
    heights = points[:, 2] - np.median(points[:, 2])
    for band in PLANE_FIT_BANDS:
        inliers = points[np.abs(heights) < band]
        _, axes = np.linalg.eigh(np.cov(inliers.T))
        normal = axes[:, 0]  # the direction of least variance
        heights = (points - inliers.mean(axis=0)) @ normal
    return np.abs(heights)


def flat_share(scene, layer, workspace):
    """Measure the share of the table's pixels in the workspace, over all frames, that are within 2 mm of one plane."""
    points = points_of(scene, layer, background_mask)
    distances = distances_from_table(points[workspace.contains(points)])
    return np.mean(distances[distances < NEAR_TABLE] < FLAT)


def poses_of(scene):
    return np.array([frame.pose for frame in scene])


def main():
    source, result = (SceneFolder(Path(path)) for path in sys.argv[1:])

    shifts, turns = separation(poses_of(source), poses_of(result))
    shift_mm = 1000 * np.median(shifts)
    turn_degrees = np.degrees(np.median(turns))
    print(f"The poses moved by a median of {shift_mm:.1f} mm and {turn_degrees:.2f}°")

    raw = flat_share(source, Layer.DEPTH, result.workspace)
    fused = flat_share(result, Layer.DEPTH_GT, result.workspace)
    print(f"The bare table within 2 mm of a plane: {raw:.1%} raw, {fused:.1%} fused")

    parts = points_of(source, Layer.DEPTH_TRUE, parts_mask)
    print(f"The workspace holds {result.workspace.contains(parts).mean():.1%} of the parts")
    print(f"{result.verdict}: {', '.join(result.quality.findings)}")


if __name__ == "__main__":
    main()
