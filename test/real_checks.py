"""How to judge ground truth on recordings that have no truth."""

from dataclasses import replace

import numpy as np

from bidcd.geometry.transforms import invert, transform_points
from bidcd.scenes.layout import Layer


def disagreement_mm(frames, apart=5):
    """The median depth difference between each frame and a later one, and the median of that over the pairs."""
    medians = []
    for first, second in zip(frames, frames[apart:], strict=False):
        points = first.intrinsics.unproject(first.depth)[first.depth > 0]
        points = transform_points(invert(second.pose) @ first.pose, points)
        points = points[points[:, 2] > 0]
        u, v = np.rint(second.intrinsics.project(points)).astype(int).T
        inside = (u >= 0) & (u < second.intrinsics.width) & (v >= 0) & (v < second.intrinsics.height)
        reading = second.depth[v[inside], u[inside]]
        medians.append(np.median(np.abs(reading - points[inside, 2])[reading > 0]))
    return 1000 * float(np.median(medians))


def without_patches(frames, every=6, count=4):
    """The frames with square patches cut from the middle half of some, and the depth that was cut, by frame id."""
    rng, cut, removed = np.random.default_rng(0), list(frames), {}
    for index, frame in list(enumerate(frames))[1::every]:
        height, width = frame.depth.shape
        side, patches = width // 16, np.zeros((height, width), bool)
        for row, column in rng.integers((height // 4, width // 4), (3 * height // 4, 3 * width // 4), (count, 2)):
            patches[row - side // 2 : row + side // 2, column - side // 2 : column + side // 2] = True
        cut[index], removed[frame.id] = replace(frame, depth=frame.depth * ~patches), frame.depth * patches
    return cut, removed


def recovery(scene, removed):
    """Of the removed readings that lie in the workspace: the share that came back, and their median error in mm."""
    found, expected = [], []
    for frame_id, depth in removed.items():
        frame = scene.frame(frame_id)
        inside = (depth > 0) & scene.workspace.contains(transform_points(frame.pose, frame.intrinsics.unproject(depth)))
        found.append(scene.read(Layer.DEPTH_GT, frame_id)[inside])
        expected.append(depth[inside])
    found, expected = np.concatenate(found), np.concatenate(expected)
    return float(np.mean(found > 0)), 1000 * float(np.median(np.abs(found - expected)[found > 0]))
