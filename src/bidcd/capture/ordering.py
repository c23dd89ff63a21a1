"""A short round trip through joint space."""

import numpy as np
from scipy.spatial.distance import cdist

from bidcd.geometry.arrays import Array


def travel(home: Array, stops: Array) -> float:
    """Radians turned by all joints together, from home through the stops and back."""
    return float(np.abs(np.diff(np.vstack([home, stops, home]), axis=0)).sum())


def short_order(home: Array, stops: Array) -> Array:
    """Order the stops by nearest neighbour, and improve that by 2-opt. Returns indices into `stops`."""
    points = np.vstack([home, stops])
    cost = cdist(points, points, "cityblock")
    visited, left = [0], list(range(1, len(points)))
    while left:
        visited.append(left.pop(int(np.argmin(cost[visited[-1], left]))))
    route = np.array([*visited, 0])
    while True:
        starts, ends = route[:-1], route[1:]
        legs = cost[starts, ends]
        # Reversing the route between two legs joins start to start, and end to end.
        saving = legs[:, None] + legs - cost[np.ix_(starts, starts)] - cost[np.ix_(ends, ends)]
        saving = np.triu(saving, 2)
        first, last = np.unravel_index(np.argmax(saving), saving.shape)
        if saving[first, last] < 1e-9:
            return np.asarray(route[1:-1] - 1)
        route[first + 1 : last + 1] = route[last:first:-1].copy()
