import numpy as np
import pytest

from bidcd.config.cell import Cell, default_cell
from bidcd.errors import BidcdError
from bidcd.geometry.depth_correction import NO_CORRECTION, DepthCorrection
from bidcd.sim.depth_errors import draw_ripple
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.workflows.collected import World


def corrections(**options):
    return Simulation(0, SimOptions(views=1, **options)).true_corrections


def test_each_camera_has_its_own_error_which_its_true_correction_undoes():
    options = {"views": 1, "width": 640, "background": "concrete"}
    warped, sound = (Simulation(1, SimOptions(depth_error=error, **options)) for error in (1, 0))
    assert len(set(warped.true_corrections.values())) == 2
    raw_errors = []
    for simulated, reference in zip(warped.view(0).frames, sound.view(0).frames, strict=True):
        frame, expected = simulated.frame, reference.frame.depth
        correction = warped.true_corrections[frame.camera]
        assert 0.0098 < abs(correction.scale - 1) < 0.0205
        on_table = (simulated.shot.body == 0) & (frame.depth > 0) & (expected > 0) & (expected < 0.5)
        raw_errors.append(np.median(np.abs(frame.depth - expected)[on_table]))
        errors = np.where(on_table, frame.corrected(correction).depth - expected, np.nan)
        for half in (*np.vsplit(errors, 2), *np.hsplit(errors, 2)):
            assert abs(np.nanmedian(half)) < 0.0002
    assert max(raw_errors) > 0.002  # in the other camera, scale and offset cancel at this distance


def test_the_error_can_be_multiplied_switched_off_or_given_a_scale():
    usual = corrections()["wrist_a"]
    assert corrections(depth_error=2)["wrist_a"].vector == pytest.approx(2 * usual.vector)
    assert set(corrections(depth_error=0).values()) == {NO_CORRECTION}
    scaled = corrections(depth_scale_error=0.03)["wrist_a"]
    assert (abs(1 / scaled.scale - 1), scaled.tilt) == (pytest.approx(0.03), usual.tilt)
    with pytest.raises(BidcdError, match="depth_error is -1"):
        SimOptions(depth_error=-1)


def test_a_calibrated_camera_has_just_the_error_that_its_cell_corrects():
    values = default_cell().to_values()
    values["cameras"]["wrist_a"] |= {"depth_correction": {"scale": 1.02, "tilt": [0.03, 0]}, "calibrated": True}
    values["cameras"]["wrist_b"] |= {"depth_correction": 1.02}
    found, in_cell = corrections(cell=Cell.checked(values, "test")), DepthCorrection(1.02)
    assert found["wrist_a"].vector == pytest.approx(DepthCorrection(1.02, tilt=(0.03, 0)).vector)
    assert found["wrist_b"].vector == pytest.approx(in_cell.then(corrections()["wrist_b"]).vector)


def test_a_part_of_the_ripple_stays_with_the_camera():
    rng = np.random.default_rng(0)
    first, second, other = (draw_ripple((360, 640), camera, rng).ravel() for camera in (1, 1, 2))
    assert np.corrcoef([first, second, other])[0, 1:] == pytest.approx([0.15, 0], abs=0.06)


def test_the_world_of_a_bag_from_0_3_0_is_the_same_world():
    """The sums are those that release 0.3.0 gives."""
    stored = {"seed": 3, "width": 320, "height": 180, "layout": "bin", "depth_scale_error": 0.01}
    world = World.checked(stored | {"cell": default_cell().to_values()}, "bag")
    live = world.scene(1)
    assert world.to_values().keys() == {"cell", *stored}
    assert sum(body.mesh.vertices.sum() for body in live.tracer.scene.bodies) == pytest.approx(6550.296343)
    assert sum(camera.true_parent_from_camera.sum() for camera in live.cameras) == pytest.approx(6.8918889, abs=1e-7)
    assert all(camera.sensor.depth_correction.tilt == (0, 0) for camera in live.cameras)
