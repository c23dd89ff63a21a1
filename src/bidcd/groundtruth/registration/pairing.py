from collections.abc import Sequence

import numpy as np

from bidcd.groundtruth.views import View


def choose_partners(views: Sequence[View], distance: float, count: int) -> list[list[int]]:
    """For each view, the indices of up to `count` others to compare it with.

    Most are its nearest, which overlap best; a few are far, which keeps errors from adding up along chains.
    A fixed count is what makes the time linear in the number of frames.
    """
    others = len(views) - 1
    poses = np.array([view.pose for view in views])
    places = np.hstack([poses[:, :3, 3], 2 * (poses[:, :3, 3] + distance * poses[:, :3, 2])])
    ranks = np.arange(min(count, others))
    if others > count:
        ranks += np.geomspace(1, 0.75 * (others - count) + 1, count).astype(int) - 1
    partners = []
    for index, place in enumerate(places):
        by_distance = np.argsort(np.linalg.norm(places - place, axis=1), kind="stable")
        partners.append(by_distance[by_distance != index][ranks].tolist())
    return partners
