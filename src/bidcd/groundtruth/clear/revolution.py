"""The solid of revolution nearest to a hull. Most clear parts are round, and then each view constrains all sides."""

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from bidcd.geometry.arrays import Array, Points, Transform
from bidcd.geometry.transforms import from_rpy, from_vector, invert, look_along, transform_points
from bidcd.groundtruth.clear.visual_hull import VoxelSolid

FIT_POINTS = 400
FIT_ANGLES = np.radians([60, 120, 180, 240, 300])
FIT_SCALE = 0.001  # metres: dents and bumps deeper than this hardly pull on the axis
FIT_STEPS = 25
PROFILE_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def revolved(solid: VoxelSolid) -> VoxelSolid:
    """Make a solid round: each circle about its best axis of symmetry gets its median signed distance.

    The solid must not be empty.
    """
    grid = solid.grid
    base_from_axis = _fit_axis(solid)
    radii, heights = _cylindrical(base_from_axis, grid.centres(np.ones(grid.shape, bool)))

    # These broadcast to (radii, heights, angles).
    profile_radii = np.arange(0, radii.max() + grid.voxel, grid.voxel)[:, None, None]
    profile_heights = np.arange(heights.min(), heights.max() + grid.voxel, grid.voxel)[:, None]
    x, y = profile_radii * np.cos(PROFILE_ANGLES), profile_radii * np.sin(PROFILE_ANGLES)
    circles = np.stack(np.broadcast_arrays(x, y, profile_heights), axis=-1)
    profile = np.median(solid.distance_at(transform_points(base_from_axis, circles)), axis=-1)

    in_profile = np.stack([radii, heights - heights.min()]) / grid.voxel
    distance = ndimage.map_coordinates(profile, in_profile, order=1, mode="nearest")
    return VoxelSolid(grid, distance.reshape(grid.shape))


def _fit_axis(solid: VoxelSolid) -> Transform:
    """Fit `base_from_axis`, whose z axis is the one about which turning the surface moves it least."""
    surface = np.random.default_rng(0).permutation(solid.mesh.vertices)[:FIT_POINTS].astype(float)
    turns = [from_rpy((0, 0, 0), (0, 0, angle)) for angle in FIT_ANGLES]

    def moved(start: Transform, step: Array) -> Transform:
        tilt_x, tilt_y, shift_x, shift_y = step
        return np.asarray(start @ from_vector(np.array([tilt_x, tilt_y, 0, shift_x, shift_y, 0])))

    def residuals(step: Array, start: Transform) -> Array:
        base_from_axis = moved(start, step)
        turned = [transform_points(base_from_axis @ turn @ invert(base_from_axis), surface) for turn in turns]
        return solid.distance_at(np.concatenate(turned))

    _, principal_axes = np.linalg.eigh(np.cov(surface.T))
    up = solid.grid.base_from_support[:3, 2]
    centre = solid.points.mean(axis=0)
    starts = [look_along(centre, direction) for direction in (*principal_axes.T, up)]
    options = {"loss": "cauchy", "f_scale": FIT_SCALE, "x_scale": "jac", "max_nfev": FIT_STEPS}
    fits = [least_squares(residuals, np.zeros(4), args=(start,), **options) for start in starts]
    best = int(np.argmin([fit.cost for fit in fits]))
    return moved(starts[best], fits[best].x)


def _cylindrical(base_from_axis: Transform, points: Points) -> tuple[Array, Array]:
    """Give the radii and heights about an axis of points in the base frame."""
    x, y, z = transform_points(invert(base_from_axis), points).T
    return np.hypot(x, y), z
