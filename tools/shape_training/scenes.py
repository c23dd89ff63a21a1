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
CROWD_PARTS = 22
CROWD_REACH = 0.17  # metres to each side of the scene's focus
POLISHED_SHARE = 0.2  # of the metal bodies


def training_simulation(number):
    rng = np.random.default_rng([FIRST_SEED, number])
    kind = KINDS[number % len(KINDS)]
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
        simulation.cameras = [replace(camera, sensor=replace(camera.sensor, **tuning)) for camera in simulation.cameras]
    return simulation


def _viewpoints(rng):
    if rng.random() < 0.65:
        return Viewpoints()
    reach = rng.choice([90, 180, 180])
    elevation = rng.uniform(20, 50), rng.uniform(60, 88)
    return Viewpoints(distance=(0.34, rng.uniform(0.42, 0.52)), elevation_deg=elevation, azimuth_deg=(-reach, reach))


def _crowded(scene, rng):
    """Put more parts on the table, which teach more for the same rendering time."""
    corners = scene.focus[:2] - CROWD_REACH, scene.focus[:2] + CROWD_REACH
    parts = lay_down([built_in_part(rng) for _ in range(CROWD_PARTS)], *corners, scene.focus[2], False, rng)
    furniture = [body for body in scene.bodies if not body.is_part]
    bodies = [Body(part, materials.random_material(rng), is_part=True) for part in parts]
    return replace(scene, bodies=(*furniture, *bodies))


def _moved_to(scene, focus):
    shift = focus - scene.focus
    bodies = [replace(body, mesh=replace(body.mesh, vertices=body.mesh.vertices + shift)) for body in scene.bodies]
    lamps = [replace(lamp, position=lamp.position + shift) for lamp in scene.lamps]
    return replace(scene, focus=focus, bodies=tuple(bodies), lamps=tuple(lamps))


def _perhaps_polished(body, rng):
    """Make some of the metal nearly a mirror, in which the camera measures the mirror image."""
    material = body.material
    if material.kind != "metal" or rng.random() > POLISHED_SHARE:
        return body
    polished = replace(
        material, diffuse=rng.uniform(0.005, 0.05), mirror=rng.uniform(0.6, 0.9), roughness=rng.uniform(0.02, 0.08)
    )
    return replace(body, material=polished)
