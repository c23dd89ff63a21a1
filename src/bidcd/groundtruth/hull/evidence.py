"""From registered views to trusted depth and a carver."""

from collections.abc import Sequence

import cv2
import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.geometry.workspace import Workspace
from bidcd.groundtruth import masks
from bidcd.groundtruth.hull.carving import Carver
from bidcd.groundtruth.hull.grid import Grid
from bidcd.groundtruth.hull.orthophoto import Orthophoto
from bidcd.groundtruth.hull.raised import Raised
from bidcd.groundtruth.hull.silhouettes import Silhouette
from bidcd.groundtruth.hull.support import THICKNESS, find_support
from bidcd.groundtruth.views import View, spread
from bidcd.parallel import parallel_map
from bidcd.progress import Progress

PHOTO_VIEWS = 32
HULL_VIEWS = 64
TALL = 6.0  # beside a part this high, even slightly raised readings are mirror images of the plane


def weigh_colour(views: Sequence[View], bounds: Workspace, unit: float, progress: Progress) -> Carver:
    """Drops the readings that colour contradicts. Raises `NoFootingError` before changing anything."""
    grid = Grid.under(bounds, find_support(spread(views, HULL_VIEWS), bounds, unit), unit)
    raised = Raised.of(spread(views, PHOTO_VIEWS), grid)
    roof = raised.roof()
    photo, carver = Orthophoto.of(spread(views, PHOTO_VIEWS), grid, roof), Carver.under(grid, roof)
    by_tall_part = masks.dilated(roof > TALL, grid.cells(5)).view(np.uint8)
    carving = set(spread(views, HULL_VIEWS))

    def sift(view: View) -> tuple[View, Array] | None:
        depth = view.scene_depth()
        heights = grid.heights(view, depth)
        silhouette = Silhouette.of(view, photo, heights, depth > 0)
        floor = 1 + 3 * grid.to_image(view, by_tall_part, cv2.INTER_NEAREST)
        doubted = silhouette.hidden & ((heights < floor) | raised.unconfirmed(view, depth))
        view.drop_readings(doubted | silhouette.rim() | (heights < -2 * THICKNESS))
        return (view, silhouette.distances()) if view in carving else None

    carver.outlines += filter(None, progress(parallel_map(sift, views), "Outlining", len(views)))
    return carver
