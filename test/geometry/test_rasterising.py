import numpy as np
from known_scene import CAMERA, orbit

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.rasterising import rasterise
from bidcd.geometry.raycasting import Raycaster
from bidcd.sim.shapes import box, tube


def test_it_sees_what_rays_hit():
    mesh = Mesh.joined([box((-0.15, -0.15, -0.01), (0.15, 0.15, 0)), tube(0.02, 0.05, 0, 0.06)])
    for frame in orbit(4):
        depth, _ = rasterise(mesh, CAMERA, frame.pose)
        expected = Raycaster(mesh).view(CAMERA, frame.pose).distance
        assert 0.2 < np.mean(expected > 0) < 1
        assert np.count_nonzero(np.abs(depth - expected) > 1e-5) <= 2  # a ray may graze an edge
