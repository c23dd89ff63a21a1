from dataclasses import replace

import numpy as np
import open3d as o3d
import pytest
from scipy.spatial import Delaunay

from bidcd.config.cell import default_cell
from bidcd.errors import BidcdError
from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import look_along, separation, transform_points
from bidcd.recordings import open_recording
from bidcd.scenes.layout import Layer
from bidcd.sim import parts, textures
from bidcd.sim.d415 import D415
from bidcd.sim.materials import Material
from bidcd.sim.placement import at_rest, centre_of_mass
from bidcd.sim.scene import Body, random_scene
from bidcd.sim.shapes import box, tube
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer

WORKSPACE = default_cell().workspace


def volume(mesh):
    return np.sum(mesh.area_vectors * mesh.vertices[mesh.triangles[:, 0]]) / 3


def table_with(*bodies):
    scene = random_scene(np.random.default_rng(0), WORKSPACE, background="concrete")
    table = replace(scene.bodies[0], material=Material("table", np.full(3, 0.5)))
    return Tracer(replace(scene, bodies=(table, *bodies)))


def test_solids_are_closed_and_face_outward():
    assert volume(box((1, 1, 1), (2, 3, 4))) == pytest.approx(6)
    assert volume(tube(1, 2, 0, 3)) == pytest.approx(9 * np.pi, rel=0.01)


@pytest.mark.parametrize("make", parts.CATALOGUE)
def test_a_part_at_rest_has_its_centre_of_mass_over_its_contacts(make):
    rng = np.random.default_rng(1)
    mesh = at_rest(make(rng), rng)
    contacts = mesh.vertices[mesh.vertices[:, 2] < mesh.vertices[:, 2].min() + 1e-6]
    assert volume(mesh) > 0
    assert Delaunay(contacts[:, :2], qhull_options="QJ").find_simplex(centre_of_mass(mesh)[:2], tol=1e-4) >= 0


@pytest.mark.parametrize("seed", range(3))
def test_parts_lie_on_the_table_or_pile_up_in_the_bin(seed):
    def bottoms(layout):
        bodies = random_scene(np.random.default_rng(seed), WORKSPACE, layout).bodies
        meshes = [body.mesh for body in bodies if body.is_part]
        assert WORKSPACE.contains(Mesh.joined(meshes).vertices * (1, 1, 0)).all()
        return [mesh.vertices[:, 2].min() for mesh in meshes]

    assert 5 <= len(bottoms("table")) <= 10
    np.testing.assert_allclose(bottoms("table"), 0, atol=1e-9)
    assert min(bottoms("bin")) == pytest.approx(0, abs=1e-9)
    assert max(bottoms("bin")) > 0.002


def test_there_are_ten_kinds_of_background_and_one_is_plain():
    images = {name: make(np.random.default_rng(0)) for name, make in textures.BACKGROUNDS.items()}
    assert sum(image.std(axis=(0, 1), dtype=float).max() > 0.005 for image in images.values()) >= 10
    assert np.ptp(images["plain"], axis=(0, 1)).max() == 0


def test_a_matt_table_reads_true_but_not_nearer_than_the_search_range():
    tracer, sensor, rng = table_with(), D415(), np.random.default_rng(0)
    middle = np.s_[100:-100, 300:-100]
    shot = sensor.shoot(tracer, look_along((0.4, 0, 0.4), (0.2, 0.1, -1)), rng)
    assert np.mean(shot.depth[middle] == 0) < 1e-5  # alignment can open a crack at a step in the noise
    depth = np.where(shot.depth > 0, shot.depth, shot.true_depth)[middle]
    assert abs(np.mean(depth - shot.true_depth[middle])) < 0.0002
    error_px = sensor.infrared.fx * sensor.baseline * (1 / depth - 1 / shot.true_depth[middle])
    assert 0.14 < error_px.std() < 0.2  # a real D415's 0.15 to 0.17, and the rounding to millimetres
    near_and_far = [np.corrcoef(error_px[lag:].ravel(), error_px[:-lag].ravel())[0, 1] for lag in (6, 60)]
    assert near_and_far == pytest.approx([0.45, 0], abs=0.15)
    assert np.mean(shot.depth[:, :100] > 0) < 0.2  # the right imager cannot see this band
    near = sensor.shoot(tracer, look_along((0.5, 0, 0.24), (0, 0, -1)), rng)
    assert np.mean(np.abs(near.depth - near.true_depth) < 0.01) == 0


def test_an_upright_mirror_reads_as_the_table_that_it_shows():
    mirror = Material("metal", np.full(3, 0.9), diffuse=0.0, mirror=0.8, roughness=0.01)
    tracer = table_with(Body(box((0.5, -0.08, 0), (0.6, 0.08, 0.08)), mirror, is_part=True))
    pose, sensor = look_along((0.2, 0, 0.3), (1, 0, -1)), D415().at_width(640)
    shot = sensor.shoot(tracer, pose, np.random.default_rng(0))
    true_height, height = (
        transform_points(pose, sensor.colour.unproject(depth))[..., 2] for depth in (shot.true_depth, shot.depth)
    )
    face = shot.is_part & (true_height > 0.02) & (true_height < 0.07) & (shot.depth > 0)
    assert face.sum() > 3000
    assert np.median(np.abs(height[face])) < 0.002


def test_holes_and_errors_are_as_common_as_the_papers():
    holes, metal, missing, wrong = np.zeros(4)
    for seed in range(20):
        simulation = Simulation(seed, SimOptions(views=1, depth_error=0))
        camera = simulation.cameras[seed % 2]
        pose = camera.true_pose(simulation.flange_poses[0])
        shot = camera.sensor.shoot(simulation.tracer, pose, np.random.default_rng(seed))
        inside = WORKSPACE.contains(transform_points(pose, camera.sensor.colour.unproject(shot.true_depth)))
        on_metal = np.array([body.material.kind == "metal" for body in simulation.scene.bodies])[shot.body]
        holes += np.mean(inside & (shot.depth == 0)) / 20
        metal += on_metal.sum()
        missing += np.sum(on_metal & (shot.depth == 0))
        wrong += np.sum(on_metal & (shot.depth > 0) & (np.abs(shot.depth - shot.true_depth) > 0.005))
    assert 0.06 < holes < 0.11
    assert 0.2 < missing / metal < 0.4
    assert 0.06 < wrong / metal < 0.14


def test_viewpoints_have_the_percentiles_of_table_1():
    simulation = Simulation(0, SimOptions(views=500))
    poses = np.array([camera.reported_pose(pose) for pose in simulation.flange_poses for camera in simulation.cameras])
    x, y, z = -poses[:, :3, 2].T
    # The two cameras sit 12 mm before and behind the frame that is placed.
    np.testing.assert_allclose(np.percentile(1000 * poses[:, 2, 3] / z, (10, 90)), (349.7, 416.8), atol=12)
    np.testing.assert_allclose(np.percentile(np.degrees(np.arcsin(z)), (10, 90)), (44.4, 78.2), atol=2)
    np.testing.assert_allclose(np.percentile(np.degrees(np.arctan2(y, x)), (10, 90)), (-151.3, 153.4), atol=12)


def test_a_seed_gives_the_same_scene_as_a_bag_and_as_a_folder(bidcd, tmp_path):
    for form in ("bag", "folder"):
        bidcd("simulate", "-o", tmp_path / form, "--views", 2, "--seed", 7, "--width", 320, "--format", form)
    bag, folder = (open_recording(tmp_path / form / "scene_0007") for form in ("bag", "folder"))
    assert len(bag) == 4
    for first, second in zip(bag, folder, strict=True):
        np.testing.assert_array_equal(first.rgb, second.rgb)
        np.testing.assert_allclose(first.depth, second.depth, atol=5.1e-5)  # a folder rounds to 0.1 mm
        np.testing.assert_allclose(first.pose, second.pose, atol=1e-9)
        assert bag.truth.read(Layer.DEPTH_TRUE, first.id).any()
        assert 0.0002 < separation(first.pose, bag.truth.true_poses[first.id])[0] < 0.006


def test_a_users_mesh_in_millimetres_becomes_the_parts(tmp_path):
    mesh = o3d.geometry.TriangleMesh.create_box(40, 20, 10).compute_triangle_normals()
    o3d.io.write_triangle_mesh(str(tmp_path / "part.stl"), mesh)
    bodies = Simulation(0, SimOptions(meshes=[tmp_path / "part.stl"])).scene.bodies
    volumes = [volume(body.mesh) for body in bodies if body.is_part]
    assert volumes
    np.testing.assert_allclose(volumes, 8e-6, rtol=1e-4)
    with pytest.raises(BidcdError, match=r"absent\.stl is missing"):
        Simulation(0, SimOptions(meshes=[tmp_path / "absent.stl"]))
