"""Rays and nearest points, against Open3D and against plain geometry."""

import numpy as np
import open3d as o3d
import pytest

from bidcd.geometry import raycasting
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.sim.shapes import box, tube

MESH = Mesh.joined([box((-0.3, -0.3, -0.1), (0.3, 0.3, -0.02)), tube(0.015, 0.03, 0, 0.035)])
POINTS = np.random.default_rng(0).uniform(-0.05, 0.05, (20, 50, 3)).astype(np.float32)


@pytest.fixture(params=["as installed", "without Embree"])
def either_engine(request, monkeypatch):
    if request.param == "without Embree":
        monkeypatch.setattr(raycasting, "HAS_EMBREE", False)


@pytest.fixture(scope="module")
def reference():
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(MESH.vertices.astype(np.float32), MESH.triangles.astype(np.uint32))
    return scene


def test_rays_hit_what_open3ds_hit(either_engine, reference):
    rays = np.concatenate([POINTS, np.random.default_rng(1).standard_normal(POINTS.shape, np.float32)], axis=-1)
    hits = Raycaster(MESH).cast(rays)
    expected = {name: values.numpy() for name, values in reference.cast_rays(rays).items()}
    is_hit = np.isfinite(expected["t_hit"])
    assert 0.3 < is_hit.mean() < 0.9
    np.testing.assert_array_equal(hits.triangle, expected["primitive_ids"].view(np.int32))
    np.testing.assert_allclose(hits.distance, np.where(is_hit, expected["t_hit"], 0), atol=1e-5)
    np.testing.assert_allclose(hits.barycentric[is_hit], expected["primitive_uvs"][is_hit], atol=1e-3)


def test_no_ray_slips_between_triangles(either_engine):
    on_diagonals = [(x, y, 3.0) for x in np.linspace(-0.9, 0.9, 19) for y in (x, -x)]
    hits = Raycaster(box((-1, -1, -1), (1, 1, 1))).cast_from(np.array(on_diagonals), np.array([0, 0, -1.0]))
    np.testing.assert_allclose(hits.distance, 2, rtol=1e-6)


def test_there_may_be_no_rays_or_points(either_engine):
    caster = Raycaster(MESH)
    assert caster.cast(np.empty((0, 6), np.float32)).barycentric.shape == (0, 2)
    assert caster.distances(np.empty((0, 3))).shape == (0,)


def test_distances_are_open3ds(reference):
    expected = reference.compute_distance(POINTS).numpy()
    np.testing.assert_allclose(Raycaster(MESH).distances(POINTS), expected, atol=1e-5)


def test_the_nearest_point_of_a_box_is_the_point_clipped_to_it():
    outside = POINTS[np.abs(POINTS).max(axis=-1) > 0.02]
    nearest = Raycaster(box((-0.02,) * 3, (0.02,) * 3)).nearest_points(outside)
    np.testing.assert_allclose(nearest, outside.clip(-0.02, 0.02), atol=1e-8)


def test_triangles_may_have_no_area_and_lie_on_each_other():
    line = Mesh(np.array([(0.0, 0, 0), (1, 0, 0), (2, 0, 0)]), np.array([(0, 1, 2), (1, 1, 1)] * 20))
    assert Raycaster(line).distances(np.array([(1.5, 3, 4), (-1, 0, 0)])).tolist() == [5, 1]
