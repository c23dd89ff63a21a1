"""Where the arm takes its cameras."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bidcd.config.settings import Metres, Range, Section
from bidcd.geometry.arrays import Points, Transform
from bidcd.geometry.transforms import look_along

MAX_VIEWS = 1000


class Viewpoints(Section):
    """Ranges of viewpoints on a hemisphere around a focal point.

    Uniform draws from the defaults give the 10th and 90th percentiles of the paper's Table 1.
    """

    count: Range[Annotated[int, Field(ge=1, le=MAX_VIEWS)]] = (30, 70)
    distance: Range[Annotated[Metres, Field(gt=0)]] = (0.341, 0.425)
    elevation_deg: Range[Annotated[float, Field(ge=0, le=90)]] = (40.0, 82.0)
    azimuth_deg: Range[float] = (-180.0, 180.0)

    def draw_count(self, rng: np.random.Generator) -> int:
        return int(rng.integers(*self.count, endpoint=True))

    def draw(self, focus: Points, count: int, rng: np.random.Generator) -> list[Transform]:
        """Draw poses in the base frame that are aimed at `focus`, at zero roll."""
        lower, upper = np.transpose([self.distance, self.elevation_deg, self.azimuth_deg])
        # Latin hypercube sampling keeps even a few poses well spread.
        strata = np.column_stack([rng.permutation(count) for _ in range(3)])
        fractions = (strata + rng.random((count, 3))) / count
        samples = lower + fractions * (upper - lower)
        return [
            aim_at(focus, distance, np.radians(elevation_deg), np.radians(azimuth_deg))
            for distance, elevation_deg, azimuth_deg in samples
        ]


def aim_at(focus: Points, distance: float, elevation: float, azimuth: float) -> Transform:
    """Build the pose of an optical frame that looks at `focus` from these spherical coordinates, in radians."""
    horizontal = np.cos(elevation)
    outward = np.array([horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation)])
    return look_along(focus + distance * outward, -outward)
