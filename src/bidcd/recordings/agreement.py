"""How well a few views of one camera fit together. It tells which depth unit, clock and base frame are right."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import cv2
import numpy as np

from bidcd.geometry.arrays import Array, Transform
from bidcd.geometry.burst import changed_share, colour_change, depth_change, shows_change, small_frame
from bidcd.geometry.frame import Frame
from bidcd.geometry.transforms import invert

SAMPLED_VIEWS = 8  # of each camera
MAX_PAIR_POINTS = 200  # that are compared between two views
MIN_PAIR_POINTS = 20
# The tolerances leave room for a mount that was only guessed, and for highlights.
REPROJECTED_DEPTH_TOLERANCE = 0.03  # of the depth
GREY_TOLERANCE = 20  # of 255
GREY_BLUR = 0.006  # a Gaussian's standard deviation, as a share of the image's width
MIN_OVERLAP = 0.25  # views that share less of their points cannot agree fully
BACKGROUND_FACTOR = 2  # what is this many times as far away as most of the view is not of the scene
SCENE_DISTANCES = np.geomspace(0.05, 10, 160)  # metres at which a scene may be: steps of about the depth tolerance
MIN_PROJECTED_Z = 1e-9  # keeps the projection of points behind the camera defined

Poses: TypeAlias = Sequence[Transform | None]


@dataclass(frozen=True, eq=False)
class _ViewPair:
    """Two views, and pixels of the first in which they differ. The other pixels would fit almost any poses."""

    first: int
    second: int
    rows: Array
    columns: Array


class SampledViews:
    """Small copies of some frames of one camera, to be reprojected into each other."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.frames = [small_frame(frame) for frame in frames]

    @cached_property
    def distance(self) -> float:
        """The median depth in metres, or 0 if there is no reading."""
        readings = np.concatenate([frame.depth[frame.depth > 0] for frame in self.frames])
        return float(np.median(readings)) if len(readings) else 0.0

    @property
    def scales(self) -> Array:
        """The factors on depth that put the scene at a plausible distance."""
        return np.asarray(SCENE_DISTANCES / (self.distance or 1))

    @property
    def scene_changes(self) -> bool:
        """Whether any view differs from the first, other than in the background."""
        first, *others = self.frames
        for other in others:
            is_scene = np.minimum(first.depth, other.depth) < BACKGROUND_FACTOR * self.distance
            first_scene = first.rgb * is_scene[..., None], first.depth * is_scene
            other_scene = other.rgb * is_scene[..., None], other.depth * is_scene
            if shows_change(first_scene, other_scene):
                return True
        return False

    @property
    def changed_share(self) -> float:
        """The largest share of the first view that differs in another."""
        first, *others = ((frame.rgb, frame.depth) for frame in self.frames)
        return max((changed_share(first, other) for other in others), default=0.0)

    def agreement(self, scales: Sequence[float] | Array, poses: Poses | None = None) -> Array:
        """Measure, for each factor on depth, the share of points that another view confirms in depth and brightness.

        `poses` are the frames' `base_from_camera`, in place of their own. A frame without one is left out.
        """
        poses = poses or [frame.base_from_camera for frame in self.frames]
        confirmed = np.zeros(len(scales))
        seen = np.zeros(len(scales))
        total = 0
        for pair in self._pairs:
            first, second = poses[pair.first], poses[pair.second]
            if first is None or second is None:
                continue
            second_from_first = invert(second) @ first
            is_seen, is_confirmed = self._compare(pair, second_from_first, np.asarray(scales))
            confirmed += is_confirmed.sum(axis=1)
            seen += is_seen.sum(axis=1)
            total += len(pair.rows)
        min_seen = max(MIN_OVERLAP * total, 1)
        return np.asarray(confirmed / np.maximum(seen, min_seen))

    def best_agreement(self, poses: Poses | None = None) -> float:
        """Measure the agreement at whichever depth unit suits the poses best."""
        return float(self.agreement(self.scales, poses).max())

    @cached_property
    def _greys(self) -> list[Array]:
        greys = (frame.rgb.mean(axis=2, dtype=np.float32) for frame in self.frames)
        return [cv2.GaussianBlur(grey, (0, 0), GREY_BLUR * grey.shape[1]) for grey in greys]

    @cached_property
    def _pairs(self) -> list[_ViewPair]:
        pairs = []
        for (first, one), (second, other) in combinations(enumerate(self.frames), 2):
            differs = colour_change(one.rgb, other.rgb) | depth_change(one.depth, other.depth)
            rows, columns = np.nonzero(differs & (one.depth > 0))
            if len(rows) >= MIN_PAIR_POINTS:
                chosen = np.linspace(0, len(rows) - 1, min(len(rows), MAX_PAIR_POINTS)).astype(int)
                pairs.append(_ViewPair(first, second, rows[chosen], columns[chosen]))
        return pairs

    def _compare(self, pair: _ViewPair, second_from_first: Transform, scales: Array) -> tuple[Array, Array]:
        """Reproject the first view's points into the second.

        Returns, by scale and point, whether the second view has a reading there, and whether that confirms the point.
        """
        first, second = self.frames[pair.first], self.frames[pair.second]
        pixels = pair.rows, pair.columns
        in_first = first.intrinsics.rays[pixels] * first.depth[pixels][:, None]
        rotation, baseline = second_from_first[:3, :3], second_from_first[:3, 3]
        # Shrinking the baseline does what stretching both depth images would.
        points = in_first @ rotation.T + baseline / scales[:, None, None]
        points[..., 2] = np.maximum(points[..., 2], MIN_PROJECTED_Z)

        columns, rows = np.moveaxis(np.rint(second.intrinsics.project(points)), -1, 0)
        height, width = second.depth.shape
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        reprojected = np.where(is_inside, rows, 0).astype(int), np.where(is_inside, columns, 0).astype(int)

        reading = second.depth[reprojected]
        is_seen = is_inside & (reading > 0)
        depth_agrees = np.abs(reading - points[..., 2]) < REPROJECTED_DEPTH_TOLERANCE * reading
        grey_difference = self._greys[pair.second][reprojected] - self._greys[pair.first][pixels]
        grey_agrees = np.abs(grey_difference) < GREY_TOLERANCE
        return is_seen, is_seen & depth_agrees & grey_agrees
