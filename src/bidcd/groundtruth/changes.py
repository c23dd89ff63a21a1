"""Change detection: whether the scene stood still while it was recorded.

A moved part leaves readings that the views before some moment confirm and those after it see through, or the reverse.
A mirroring face is seen through too, but only from some sides.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from bidcd.geometry.arrays import Array, Depth, Mask, Points
from bidcd.geometry.projection import is_inside, project
from bidcd.groundtruth.scene_setup import SceneSetup
from bidcd.groundtruth.views import View, random_subset, tolerance
from bidcd.parallel import kernel, parallel_map
from bidcd.scenes.quality import LargestChange

MAX_VIEWS = 48
STEP = 2  # of the thumbnails' pixels
NO_READING = 1e6  # metres: the near limit of a camera that measured nothing
MIN_VOTES = 4  # on each side of the moment
# Shares of the views that have a point in their image. Many get no reading from metal, but all do from a bare table.
MIN_CONFIRMING, MIN_SEEING_THROUGH, MAX_DISSENTING = 0.3, 0.88, 0.05

OUT_OF_VIEW, CONFIRMS, SEES_THROUGH, CANNOT_TELL = range(4)  # a view's vote on a point


def largest_change(views: Sequence[View], setup: SceneSetup) -> LargestChange:
    """Find the moment at which the most surface came or went.

    Only the workspace counts, since people may walk about behind it. Suspect regions do not, since depth fails there.
    """
    views = random_subset(views, MAX_VIEWS)
    near_limits = _near_limits(views)
    changed_readings = np.zeros(len(views))
    position_sums = np.zeros((len(views), 3))
    for readings, positions in parallel_map(lambda view: _changes_by_moment(view, views, near_limits, setup), views):
        changed_readings += readings
        position_sums += positions

    moment = int(changed_readings.argmax())
    count = changed_readings[moment]
    footprint_mm = 1000 * STEP * setup.distance / views[0].thumbnail.intrinsics.fx
    area_mm2 = float(count) * footprint_mm**2
    centre = (position_sums[moment] / count).round(3).tolist() if count else None
    return LargestChange(area_mm2=round(area_mm2, 1), frame=views[moment].id, place=centre)


def _near_limits(views: Sequence[View]) -> dict[str, float]:
    """Find each camera's nearest reading. What is nearer, such as a bin's rim, gets false readings from behind it."""
    limits: dict[str, float] = {}
    for view in views:
        depth = view.thumbnail.depth
        limits[view.camera] = float(depth.min(where=depth > 0, initial=limits.get(view.camera, NO_READING)))
    return limits


def _changes_by_moment(
    view: View, views: Sequence[View], near_limits: Mapping[str, float], setup: SceneSetup
) -> tuple[Array, Array]:
    """Count one view's readings that came or went just before each of `views`, and sum their positions.

    A reading that several views confirm is divided among them, so that its surface counts once.
    """
    points = view.points(STEP, with_obstacles=True)
    points = points[setup.bounds.contains(points) & setup.could_be_moving(points)]
    votes = np.full((len(views), len(points)), OUT_OF_VIEW, np.uint8)
    for other, its_votes in zip(views, votes, strict=True):
        _vote(points, other.thumbnail_projection, other.thumbnail.depth, near_limits[other.camera], its_votes)
    is_doubted = np.count_nonzero(votes == SEES_THROUGH, axis=0) >= MIN_VOTES
    votes, points = votes[:, is_doubted], points[is_doubted]

    # Each of these is (3, moments, points).
    ballots = np.stack([votes == CONFIRMS, votes == SEES_THROUGH, votes != OUT_OF_VIEW])
    counts_before = ballots.cumsum(axis=1) - ballots
    counts_after = ballots.sum(axis=1, keepdims=True) - counts_before

    was_occupied, was_free = _occupancy(*counts_before)
    is_occupied, is_free = _occupancy(*counts_after)
    has_changed = (was_occupied & is_free) | (was_free & is_occupied)
    shares = has_changed / np.maximum(np.count_nonzero(votes == CONFIRMS, axis=0), 1)
    return shares.sum(axis=1), shares @ points


def _occupancy(confirming: Array, seeing_through: Array, looking: Array) -> tuple[Mask, Mask]:
    """Tell, from counts of views, whether each point is surely on a surface, and whether surely in free space."""

    def is_sure(agreeing: Array, min_share: float, dissenting: Array) -> Mask:
        has_enough = agreeing >= np.maximum(min_share * looking, MIN_VOTES)
        return np.asarray(has_enough & (dissenting <= MAX_DISSENTING * looking))

    is_occupied = is_sure(confirming, MIN_CONFIRMING, dissenting=seeing_through)
    is_free = is_sure(seeing_through, MIN_SEEING_THROUGH, dissenting=confirming)
    return is_occupied, is_free


@kernel
def _vote(points: Points, projection: Array, depth: Depth, near_limit: float, votes: Array) -> None:
    """Fill in one view's vote on each point that is in its image, and not too near for it to measure."""
    for index in range(len(points)):
        u, v, z = project(projection, points[index, 0], points[index, 1], points[index, 2])
        if is_inside(depth, u, v) and z + tolerance(z) > near_limit:
            y, x = int(v), int(u)
            reading = depth[int(v + 0.5), int(u + 0.5)]
            nearest_around = min(depth[y, x], depth[y, x + 1], depth[y + 1, x], depth[y + 1, x + 1])
            if abs(reading - z) <= tolerance(z):
                votes[index] = CONFIRMS
            elif nearest_around > z + 2 * tolerance(z):
                votes[index] = SEES_THROUGH
            else:
                votes[index] = CANNOT_TELL
