"""Scoring placed CAD models against their true poses. Lengths are metres."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from bidcd.geometry.raycasting import Raycaster
from bidcd.geometry.transforms import invert, rigid, transform_points
from bidcd.groundtruth.cad.model import CadModel
from bidcd.groundtruth.cad.symmetry import find_symmetries

MAX_MSSD = 0.1  # of the diameter: one of BOP's usual thresholds
SURFACE_POINTS = 3000
MSSD_VERTICES = 500
REVOLUTION_STEPS = 720
COMPARED_PARTS = 2  # a placement is compared with so many of the nearest true parts


@dataclass(frozen=True)
class PosedModel:
    model: CadModel
    base_from_part: np.ndarray

    @property
    def mesh(self):
        return self.model.mesh.moved(self.base_from_part)

    @property
    def centre(self):
        return (self.base_from_part @ self.model.part_from_centred)[:3, 3]


def hausdorff_distance(first, second):
    """Return the largest distance between two posed models' surfaces, which needs no list of symmetries."""
    rng = np.random.default_rng(0)
    second_points, _ = second.mesh.sampled(SURFACE_POINTS, rng)
    first_points, _ = first.mesh.sampled(SURFACE_POINTS, rng)
    to_first = Raycaster(first.mesh).distances(second_points)
    to_second = Raycaster(second.mesh).distances(first_points)
    return max(to_first.max(), to_second.max())


def symmetric_transforms(model):
    """List (N, 4, 4) transforms that leave a model as it was. A continuous symmetry is taken in small steps."""
    symmetries = find_symmetries(model)
    transforms = np.array([np.eye(4), *symmetries.discrete])
    if not symmetries.continuous:
        return transforms
    angles = np.linspace(0, 2 * np.pi, REVOLUTION_STEPS, endpoint=False)
    rotations = rigid(Rotation.from_rotvec(np.outer(angles, symmetries.continuous[0])).as_matrix())
    part_from_centre = rigid(translation=symmetries.centre)
    spins = part_from_centre @ rotations @ invert(part_from_centre)
    return (spins[:, None] @ transforms).reshape(-1, 4, 4)


def mssd(placed, true):
    """Return BOP's pose error: the furthest that a vertex is off, under the symmetry that makes this least."""
    vertices = true.model.mesh.vertices
    vertices = vertices[:: len(vertices) // MSSD_VERTICES + 1]
    placed_vertices = transform_points(placed.base_from_part, vertices)
    return min(
        np.linalg.norm(transform_points(true.base_from_part @ symmetry, vertices) - placed_vertices, axis=1).max()
        for symmetry in symmetric_transforms(true.model)
    )


def score_placements(placements, true_parts, max_distance):
    """Count the right and the wrong placements, and list the right ones' MSSD.

    A placement is wrong if its surface is anywhere over `max_distance` from that of the true part.
    """
    counts = Counter(parts=len(true_parts), placements=len(placements))
    errors = []
    unfound = list(true_parts)
    for placed in placements:
        nearest = sorted(unfound, key=lambda true: np.linalg.norm(true.centre - placed.centre))[:COMPARED_PARTS]
        distances = [hausdorff_distance(placed, true) for true in nearest]
        if not distances or min(distances) > max_distance:
            counts["wrong"] += 1
            continue
        found = nearest[np.argmin(distances)]
        unfound = [true for true in unfound if true is not found]
        counts["right"] += 1
        if placed.model is found.model:
            errors.append(mssd(placed, found))
            counts["nearly symmetric"] += errors[-1] > MAX_MSSD * found.model.diameter
        else:
            counts["other model"] += 1
    return counts, errors
