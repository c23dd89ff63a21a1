"""Suction grasps: a bellows cup on a straight tube, which comes in along the surface's normal."""

from typing import NamedTuple

import numpy as np

from bidcd.completion.grasps.candidates import Grasps, approaching, dot, seed_points, suppress_non_maxima, unit
from bidcd.completion.grasps.outcomes import MAX_PENETRATION, MIN_KNOWN, GraspOutcome, first_outcome
from bidcd.completion.grasps.probing import DepthProbe, ProbeReading
from bidcd.geometry.arrays import Array, Mask, Points

CUP_DIAMETER = 0.015
TUBE_HEIGHTS = np.linspace(0.01, 0.05, 9)  # above the lip, where the tube is checked. It is as wide as the cup

# What the cup tolerates.
STROKE = 0.005  # of the bellows, either way
MAX_UNEVENNESS = 0.002  # off the plane under the cup
MAX_MISALIGNMENT = np.radians(20)

# What the planner asks of its depth image.
MIN_MEASURED = 0.9  # of the points under the cup
PLANNED_UNEVENNESS = 0.0015
PLANNED_MISALIGNMENT = np.radians(10)
MAX_TILT = np.radians(45)  # from the line of sight
MIN_CUP_PX = 3  # fewer across the cup give no normal

RIDGE = 1e-4  # keeps the fit solvable where nothing is known


def _ring(share_of_cup: float, count: int) -> Points:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    radius = share_of_cup * CUP_DIAMETER / 2
    return np.stack([radius * np.cos(angles), radius * np.sin(angles), np.zeros(count)], axis=1)


CUP = np.vstack([np.zeros(3), _ring(1 / 3, 6), _ring(2 / 3, 12), _ring(1, 18)])
TUBE = np.vstack([CUP - (0, 0, height) for height in TUBE_HEIGHTS])


class CupPlane(NamedTuple):
    """The plane that fits the surface under each of N cups, in the camera's frame."""

    centres: Points
    normals: Points  # into the surface
    unevenness: Array  # the largest distance of the surface from the plane, in metres


def choose_suction(probe: DepthProbe, parts: Mask) -> Grasps:
    """Find the patches of the parts that are measured and flat, and that the tube can reach. The flattest win."""
    seeds = seed_points(probe, parts)
    seeds = seeds[CUP_DIAMETER * probe.intrinsics.fx >= MIN_CUP_PX * seeds[:, 2]]
    poses = approaching(seeds, unit(seeds))
    plane = _fit_plane(poses, probe.read(poses, CUP))
    faces_camera = dot(plane.normals, unit(seeds)) >= np.cos(MAX_TILT)
    poses = approaching(plane.centres[faces_camera], plane.normals[faces_camera])

    # Now that it is tilted, the cup covers other pixels.
    under_cup = probe.read(poses, CUP)
    plane = _fit_plane(poses, under_cup)
    is_on_parts = DepthProbe(parts, probe.intrinsics).read(poses, CUP).is_known(1)
    is_flat = under_cup.is_known(MIN_MEASURED) & (plane.unevenness <= PLANNED_UNEVENNESS)
    is_square = dot(plane.normals, poses[:, :3, 2]) >= np.cos(PLANNED_MISALIGNMENT)
    is_good = is_on_parts & is_flat & is_square
    grasps = Grasps(poses, np.full(len(poses), CUP_DIAMETER))
    best = suppress_non_maxima(grasps[is_good], plane.unevenness[is_good])
    return best[~probe.read(best.poses, TUBE).rises_above(0)]


def judge_suction(grasps: Grasps, truth: DepthProbe) -> Array:
    """Give each grasp's `GraspOutcome`: the first thing that goes wrong as the cup comes in."""
    under_cup, around_tube = truth.read(grasps.poses, CUP), truth.read(grasps.poses, TUBE)
    plane = _fit_plane(grasps.poses, under_cup)
    approaches, positions = grasps.poses[:, :3, 2], grasps.poses[:, :3, 3]
    gaps = dot(plane.centres - positions, approaches)
    checks = [
        (around_tube.rises_above(MAX_PENETRATION), GraspOutcome.COLLISION),
        (~under_cup.is_known(MIN_KNOWN), GraspOutcome.UNKNOWN),
        (gaps < -STROKE, GraspOutcome.COLLISION),
        ((gaps > STROKE) | (plane.unevenness > MAX_UNEVENNESS), GraspOutcome.NO_CONTACT),
        (dot(plane.normals, approaches) < np.cos(MAX_MISALIGNMENT), GraspOutcome.BAD_NORMAL),
        (~around_tube.is_known(MIN_KNOWN), GraspOutcome.UNKNOWN),
    ]
    return first_outcome(checks)


def _fit_plane(poses: Array, under_cup: ProbeReading) -> CupPlane:
    """Fit the heights as a linear function of the place under the cup, by least squares."""
    radius = CUP_DIAMETER / 2
    design = np.column_stack([CUP[:, :2] / radius, np.ones(len(CUP))]).astype(np.float32)
    products = np.einsum("mi,mj->mij", design, design).reshape(len(CUP), 9)
    normal_matrices = (under_cup.known @ products).reshape(-1, 3, 3) + RIDGE * np.eye(3, dtype=np.float32)
    fits = np.linalg.solve(normal_matrices, (under_cup.heights @ design)[..., None])[..., 0]
    residuals = np.abs(under_cup.heights - fits @ design.T) * under_cup.known

    # Heights run against the line of sight.
    line_of_sight = unit(poses[:, :3, 3])
    slope_x, slope_y, height = fits.T[..., None]
    along_x = poses[:, :3, 0] - line_of_sight * slope_x / radius
    along_y = poses[:, :3, 1] - line_of_sight * slope_y / radius
    normals = unit(np.cross(along_x, along_y))
    centres = poses[:, :3, 3] - line_of_sight * height
    return CupPlane(centres, normals, residuals.max(axis=1) * dot(normals, line_of_sight))
