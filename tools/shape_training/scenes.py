"""The simulated scenes that the shape network learns from: crowded, and seen by variously tuned cameras."""

from dataclasses import replace

import numpy as np

from bidcd.config.cell import default_cell
from bidcd.config.viewpoints import Viewpoints
from bidcd.sim import materials
from bidcd.sim.parts import built_in_part
from bidcd.sim.placement import lay_down
from bidcd.sim.scene import Body
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer
from bidcd.sim.varied.clutter import cluttered_scene

FIRST_SEED = 700_000  # far from the seeds that tests and benches use
KINDS = "table", "bin", "varied", "table", "bin", "varied", "fixture"
STOPS = 16


def training_simulation(number):
    rng, kind = np.random.default_rng([FIRST_SEED, number]), KINDS[number % len(KINDS)]
    cell = default_cell().model_copy(update={"viewpoints": _viewpoints(rng)})
    layout = "table" if kind == "varied" else kind
    options = SimOptions(cell, STOPS, layout, depth_error=0, moving_light=rng.random() < 0.3)
    simulation = Simulation(FIRST_SEED + number, options)

    scene = simulation.scene
    if kind == "varied":
        scene = _moved_to(cluttered_scene(rng), scene.focus)
    elif kind == "table":
        scene = _crowded(scene, rng)
    simulation.scene = replace(scene, bodies=tuple(_perhaps_polished(body, rng) for body in scene.bodies))
    simulation.tracer = Tracer(simulation.scene)

    if rng.random() < 0.4:
        tuning = {"block_px": int(rng.choice([7, 9, 11, 17])), "uniqueness": int(rng.integers(2, 12))}
        simulation.cameras = [replace(one, sensor=replace(one.sensor, **tuning)) for one in simulation.cameras]
    return simulation


def _viewpoints(rng):
    if rng.random() < 0.65:
        return Viewpoints()
    reach = rng.choice([90, 180, 180])
    elevation = rng.uniform(20, 50), rng.uniform(60, 88)
    return Viewpoints(distance=(0.34, rng.uniform(0.42, 0.52)), elevation_deg=elevation, azimuth_deg=(-reach, reach))


def _crowded(scene, rng):
    """Three times the parts teach three times as much, for the same rendering."""
    corners = scene.focus[:2] - 0.17, scene.focus[:2] + 0.17
    parts = lay_down([built_in_part(rng) for _ in range(22)], *corners, scene.focus[2], False, rng)
    furniture = [body for body in scene.bodies if not body.is_part]
    return replace(scene, bodies=(*furniture, *(Body(part, materials.random_material(rng), True) for part in parts)))


def _moved_to(scene, focus):
    shift = focus - scene.focus
    bodies = [replace(body, mesh=replace(body.mesh, vertices=body.mesh.vertices + shift)) for body in scene.bodies]
    lamps = [replace(lamp, position=lamp.position + shift) for lamp in scene.lamps]
    return replace(scene, focus=focus, bodies=tuple(bodies), lamps=tuple(lamps))


def _perhaps_polished(body, rng):
    """A fifth of the metal becomes nearly a mirror, which the camera sees straight through."""
    look = body.material
    if look.kind != "metal" or rng.random() > 0.2:
        return body
    polished = replace(
        look, diffuse=rng.uniform(0.005, 0.05), mirror=rng.uniform(0.6, 0.9), roughness=rng.uniform(0.02, 0.08)
    )
    return replace(body, material=polished)
