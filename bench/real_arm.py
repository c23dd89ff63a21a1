"""What `bidcd gt` made of a real recording of parts on a bare table: its poses, its table and its workspace.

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


def points_of(scene, layer, region_from_parts):
    """Gather a layer's points in the base frame, from the region that follows from each frame's mask of parts."""
    points = []
    for frame in scene:
        depth = scene.read(layer, frame.id)
        region = region_from_parts(scene.read(Layer.MASK_OBJECTS, frame.id))
        is_kept = (region & (depth > 0))[SUBSAMPLED]
        in_camera = frame.intrinsics.unproject(depth)[SUBSAMPLED][is_kept]
        points.append(transform_points(frame.pose, in_camera))
    return np.concatenate(points).astype(float)


def flat_share(scene, layer, workspace):
    """Measure the share of the table's pixels in the workspace, over all frames, that are within 2 mm of one plane."""
    points = points_of(scene, layer, lambda parts: ~dilated(parts, CLEARANCE_PX))
    points = points[workspace.contains(points)]
    heights = points[:, 2] - np.median(points[:, 2])
    for band in PLANE_FIT_BANDS:
        inliers = points[np.abs(heights) < band]
        _, axes = np.linalg.eigh(np.cov(inliers.T))
        normal = axes[:, 0]
        heights = (points - inliers.mean(axis=0)) @ normal
    distances = np.abs(heights)
    return np.mean(distances[distances < NEAR_TABLE] < FLAT)


def poses_of(scene):
    return np.array([frame.pose for frame in scene])


if __name__ == "__main__":
    source, result = (SceneFolder(Path(path)) for path in sys.argv[1:])
    shifts, turns = separation(poses_of(source), poses_of(result))
    print(f"The poses moved by a median of {1000 * np.median(shifts):.1f} mm and {np.degrees(np.median(turns)):.2f}°")
    raw = flat_share(source, Layer.DEPTH, result.workspace)
    fused = flat_share(result, Layer.DEPTH_GT, result.workspace)
    print(f"The bare table within 2 mm of a plane: {raw:.1%} raw, {fused:.1%} fused")
    parts = points_of(source, Layer.DEPTH_TRUE, lambda parts: parts)
    print(f"The workspace holds {result.workspace.contains(parts).mean():.1%} of the parts")
    print(f"{result.verdict}: {', '.join(result.quality.findings)}")
