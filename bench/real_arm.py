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
FLAT = 0.002


def points_of(scene, layer, mask_of):
    points = []
    for frame in scene:
        depth = scene.read(layer, frame.id)
        kept = (mask_of(scene.read(Layer.MASK_OBJECTS, frame.id)) & (depth > 0))[::4, ::4]
        points.append(transform_points(frame.pose, frame.intrinsics.unproject(depth)[::4, ::4][kept]))
    return np.concatenate(points).astype(float)


def flat_share(scene, layer, workspace):
    """Of the table's pixels in the workspace, over all frames: the share within 2 mm of one plane."""
    points = points_of(scene, layer, lambda parts: ~dilated(parts, CLEARANCE_PX))
    points = points[workspace.contains(points)]
    heights = points[:, 2] - np.median(points[:, 2])
    for reach in (NEAR_TABLE, 0.01, 0.005):
        near = points[np.abs(heights) < reach]
        normal = np.linalg.eigh(np.cov(near.T))[1][:, 0]
        heights = (points - near.mean(axis=0)) @ normal
    return np.mean(np.abs(heights[np.abs(heights) < NEAR_TABLE]) < FLAT)


if __name__ == "__main__":
    source, result = (SceneFolder(Path(path)) for path in sys.argv[1:])
    shifts, turns = separation(*(np.array([frame.pose for frame in scene]) for scene in (source, result)))
    print(f"The poses moved by a median of {1000 * np.median(shifts):.1f} mm and {np.degrees(np.median(turns)):.2f}°")
    raw, fused = flat_share(source, Layer.DEPTH, result.workspace), flat_share(result, Layer.DEPTH_GT, result.workspace)
    print(f"The bare table within 2 mm of a plane: {raw:.1%} raw, {fused:.1%} fused")
    parts = points_of(source, Layer.DEPTH_TRUE, lambda parts: parts)
    print(f"The workspace holds {result.workspace.contains(parts).mean():.1%} of the parts")
    print(f"{result.verdict}: {', '.join(result.quality.findings)}")
