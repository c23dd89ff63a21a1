"""Arithmetic on 3-vectors for compiled loops. They are tuples, which unlike arrays need no allocation."""

from typing import TypeAlias

import numpy as np

from bidcd.geometry.arrays import Array
from bidcd.parallel import kernel

Vector: TypeAlias = tuple[float, float, float]

ZERO = 0.0, 0.0, 0.0


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def add_scaled(start: Vector, factor: float, vector: Vector) -> Vector:
    return start[0] + factor * vector[0], start[1] + factor * vector[1], start[2] + factor * vector[2]


@kernel
def scaled(factor: float, vector: Vector) -> Vector:
    return add_scaled(ZERO, factor, vector)


@kernel
def unit(vector: Vector) -> Vector:
    return scaled(1 / np.sqrt(dot(vector, vector) + 1e-20), vector)


@kernel
def vector_at(values: Array, row: int, first: int = 0) -> Vector:
    """Read three neighbouring values of a row, as float64."""
    return 1.0 * values[row, first], 1.0 * values[row, first + 1], 1.0 * values[row, first + 2]
