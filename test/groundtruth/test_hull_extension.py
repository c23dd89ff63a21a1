"""Which hulls are brought down to the support, for shapes that are known in closed form."""

import numpy as np
import pytest

from bidcd.geometry.transforms import from_rpy, invert, transform_points
from bidcd.groundtruth.clear.extension import extended_to_support
from bidcd.groundtruth.clear.visual_hull import VoxelSolid
from bidcd.groundtruth.clear.voxel_grid import VoxelGrid

SUPPORT = from_rpy((0.4, -0.2, 0.1), (2.0, 0.6, 0.3))
RADIUS, TOP, VOXEL = 0.02, 0.1, 0.002
NOTHING = np.zeros((0, 3))


def solid_of(distance, lowest=0):
    """`distance` takes x, y and z of the support frame. The grid starts at the height `lowest`."""
    corners = transform_points(SUPPORT, np.array([(-0.05, -0.05, lowest), (0.05, 0.05, 0.12)]))
    grid = VoxelGrid.around(corners, SUPPORT, margin=0, voxel=VOXEL, max_voxels=10**6)
    voxels = transform_points(invert(SUPPORT), grid.centres(np.ones(grid.shape, bool)))
    return VoxelSolid(grid, distance(*voxels.T).reshape(grid.shape))


def cylinder(gap):
    return solid_of(lambda x, y, z: np.min([RADIUS - np.hypot(x, y), z - gap, TOP - z], axis=0), gap - 0.006)


def ring(radius, height, x=0):
    angles = np.linspace(0, 2 * np.pi, 100)
    return transform_points(SUPPORT, radius * np.c_[np.cos(angles), np.sin(angles), 0 * angles] + (x, 0, height))


@pytest.mark.parametrize(
    "raised",
    [NOTHING, ring(0.01, 0.06), ring(0.01, 0.01, x=RADIUS + 0.01)],
    ids=["alone", "with stray readings inside", "touching a neighbour"],
)
@pytest.mark.parametrize("gap", [0.012, 0.03])
def test_a_floating_hull_reaches_the_support_and_gets_no_wider_or_taller(gap, raised):
    solid = extended_to_support(cylinder(gap), raised)
    x, y, z = transform_points(invert(SUPPORT), solid.points).T
    np.testing.assert_allclose([z.min(), z.max()], [VOXEL / 2, TOP - VOXEL / 2], atol=1e-6)
    assert np.hypot(x, y).max() < RADIUS
    assert len(solid.points) * VOXEL**3 == pytest.approx(np.pi * RADIUS**2 * TOP, rel=0.02)


@pytest.mark.parametrize(
    ("solid", "raised"),
    [
        pytest.param(cylinder(0.02), ring(RADIUS + 0.002, 0.024), id="in a tray"),
        pytest.param(cylinder(0.02), ring(RADIUS / 2, 0.012), id="on a cap"),
        pytest.param(cylinder(0.06), NOTHING, id="high up"),
        pytest.param(solid_of(lambda x, y, z: RADIUS - np.hypot(y, z - RADIUS)), NOTHING, id="lying"),
        pytest.param(solid_of(lambda x, y, z: z / 2 - np.hypot(x, y)), NOTHING, id="tapered"),
    ],
)
def test_a_hull_that_rests_on_something_stays_as_it_is(solid, raised):
    assert extended_to_support(solid, raised) is solid
