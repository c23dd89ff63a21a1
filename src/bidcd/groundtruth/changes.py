"""Whether the scene stood still while it was recorded.

A moved part leaves readings that the views before some moment confirm and those after it see through, or the reverse.
A mirroring face is seen through too, but only from some sides.
"""

from collections.abc import Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Points
from bidcd.geometry.projection import is_inside, project
from bidcd.groundtruth.site import Site
from bidcd.groundtruth.views import View, spread, tolerance
from bidcd.parallel import kernel, parallel_map
from bidcd.scenes.quality import LargestChange

MAX_VIEWS = 48
STEP = 2  # of the thumbnails' pixels
MIN_WITNESSES = 4  # on each side of the moment
# Shares of the views that have a point in their image. Many get no reading from metal, but all do from a bare table.
MIN_CONFIRMING, MIN_SEEING_THROUGH, MAX_DISSENTING = 0.3, 0.88, 0.05

CONFIRMS, SEES_THROUGH, CANNOT_TELL = 1, 2, 3


def largest_change(views: Sequence[View], site: Site) -> LargestChange:
    """Within the workspace, since people may walk about behind it, and not where depth is wrong anyway, as on glass."""
    views = spread(views, MAX_VIEWS)
    changes = sum(parallel_map(lambda view: _changed_areas(view, views, site), views), np.zeros((len(views), 4)))
    moment = int(changes[:, 0].argmax())
    area, place_sum = changes[moment, 0], changes[moment, 1:]
    footprint = STEP * site.distance / views[0].small.intrinsics.fx
    area_mm2 = float(area) * (1000 * footprint) ** 2
    place = (place_sum / area).round(3).tolist() if area else None
    return LargestChange(area_mm2=round(area_mm2, 1), frame=views[moment].id, place=place)


def _changed_areas(view: View, views: Sequence[View], site: Site) -> Array:
    """By moment: the area in readings, and the sum of their x, y and z. One that views share is divided among them."""
    points = view.points(STEP, with_obstacles=True)
    points = points[site.bounds.contains(points) & site.may_come_and_go(points)]
    says = np.zeros((len(views), len(points)), np.uint8)
    for other, row in zip(views, says, strict=True):
        _compare_with_view(points, other.small_projection, other.small.depth, row)
    is_doubted = np.count_nonzero(says == SEES_THROUGH, axis=0) >= MIN_WITNESSES
    says, points = says[:, is_doubted], points[is_doubted]
    votes = np.stack([says == CONFIRMS, says == SEES_THROUGH, says > 0])
    before = votes.cumsum(axis=1) - votes
    after = votes.sum(axis=1, keepdims=True) - before
    (was_there, was_free), (is_there, is_free) = _states(*before), _states(*after)
    shares = ((was_there & is_free) | (was_free & is_there)) / np.maximum(votes[0].sum(axis=0), 1)
    return np.column_stack([shares.sum(axis=1), shares @ points])


def _states(confirming: Array, seeing_through: Array, looking: Array) -> tuple[Array, Array]:
    """Whether each point is surely on a surface, and whether surely in free space."""

    def is_sure(agreeing: Array, share: float, dissenting: Array) -> Array:
        return np.asarray(
            (agreeing >= np.maximum(share * looking, MIN_WITNESSES)) & (dissenting <= MAX_DISSENTING * looking)
        )

    return is_sure(confirming, MIN_CONFIRMING, seeing_through), is_sure(seeing_through, MIN_SEEING_THROUGH, confirming)


@kernel
def _compare_with_view(points: Points, projection: Array, depth: Depth, says: Array) -> None:
    for index in range(len(points)):
        u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
        if is_inside(depth, u, v):
            y, x = int(v), int(u)
            if abs(depth[int(v + 0.5), int(u + 0.5)] - z) <= tolerance(z):
                says[index] = CONFIRMS
            elif min(depth[y, x], depth[y, x + 1], depth[y + 1, x], depth[y + 1, x + 1]) > z + 2 * tolerance(z):
                says[index] = SEES_THROUGH
            else:
                says[index] = CANNOT_TELL
