import numpy as np

from bidcd.geometry.aligned_depth import to_colour_z, to_depth_imager_z
from bidcd.geometry.camera import Intrinsics
from bidcd.geometry.transforms import from_rpy, invert, transform_points

COLOUR = Intrinsics(64, 36, 46.0, 46.0, 31.5, 17.5)


def test_both_conversions_agree_with_moving_each_point_and_keep_holes():
    for z_offset in (-0.001, 0.001):
        colour_from_depth = from_rpy((0.015, 0.0003, z_offset), np.radians((0.3, -0.5, 0.2)))
        depth = np.random.default_rng(0).uniform(0.3, 1.0, COLOUR.shape).astype(np.float32)
        aligned = transform_points(invert(colour_from_depth), COLOUR.unproject(depth))[..., 2].astype(np.float32)
        depth[::3], aligned[::3] = 0, 0
        assert np.abs(aligned - depth).max() > 0.003
        np.testing.assert_allclose(to_colour_z(aligned, COLOUR, colour_from_depth), depth, rtol=1e-6)
        np.testing.assert_allclose(to_depth_imager_z(depth, COLOUR, colour_from_depth), aligned, rtol=1e-6)
