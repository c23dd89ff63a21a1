import numpy as np
import pytest

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.raycasting import Raycaster
from bidcd.sim.arm import lights_with_arm
from bidcd.sim.simulation import SimOptions, Simulation


def heights_from_above(scene, rectangle):
    """Of whatever is uppermost, on a grid inside the rectangle."""
    x, y = np.meshgrid(*np.linspace(rectangle[0] + 1e-4, rectangle[1] - 1e-4, 101).T)
    rays = np.stack(np.broadcast_arrays(x, y, 1, 0, 0, -1), axis=-1).astype(np.float32)
    return 1 - Raycaster(Mesh.joined([body.mesh for body in scene.bodies])).cast(rays).distance


@pytest.mark.parametrize("seed", range(2))
def test_a_fixture_has_openings_that_no_part_covers(seed):
    scene = Simulation(seed, SimOptions(views=1, layout="fixture")).scene
    fixture = scene.fixture
    assert sum(body.is_part for body in scene.bodies) >= 4
    assert fixture.pocket_floor == pytest.approx(-0.009)
    np.testing.assert_allclose(heights_from_above(scene, fixture.pocket), -0.009, atol=1e-5)
    np.testing.assert_allclose(heights_from_above(scene, fixture.slot), -0.015, atol=1e-5)
    patch = heights_from_above(scene, fixture.perforations)
    assert np.mean(patch < -0.01) == pytest.approx(np.pi * 4**2 / 12**2, abs=0.02)
    assert patch.max() < 1e-5
    around = heights_from_above(scene, np.array([(0.3, -0.2), (0.7, 0.2)]))
    assert 0.02 < np.mean(around < -1e-4) < 0.07


def test_jars_stand_tall_and_show_the_table_through_them():
    simulation = Simulation(0, SimOptions(views=1, width=320, clear_share=1, background="plain"))
    tops = [body.mesh.vertices[:, 2].max() for body in simulation.scene.bodies if body.is_part]
    assert len(tops) >= 5
    assert 0.05 < min(tops) < max(tops) < 0.131
    shot = simulation.view(0).frames[0].shot
    assert np.median(shot.rgb[shot.is_part]) == pytest.approx(np.median(shot.rgb[shot.body == 0]), rel=0.2)
    assert np.mean(np.abs(shot.depth - shot.true_depth)[shot.is_part] < 0.005) < 0.2


def test_the_arm_brings_shadow_and_glare_but_is_not_seen():
    options = {"views": 6, "width": 160, "glossy": True}
    still, moving = (Simulation(0, SimOptions(moving_light=is_on, **options)) for is_on in (False, True))
    assert still.scene.bodies[0].material.mirror > 0
    before, after = (simulation.view(0).frames[0].shot for simulation in (still, moving))
    np.testing.assert_array_equal(before.true_depth, after.true_depth)
    assert not np.array_equal(before.rgb, after.rgb)

    camera, tracer, gains = still.cameras[0], still.tracer, []
    for flange in still.flange_poses:
        both = tracer.room_lights, lights_with_arm(still.scene, flange @ still.cell.flange_from_rig)
        plain, with_arm = (tracer.trace(camera.sensor.colour, camera.true_pose(flange), lights) for lights in both)
        gains.append((with_arm.radiance / plain.radiance)[plain.body == 0, 1])
    assert max(np.mean(gain < 0.95) for gain in gains) > 0.01
    assert max(gain.max() for gain in gains) > 2
