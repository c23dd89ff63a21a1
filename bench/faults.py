"""Whether the quality check catches planted faults, and leaves sound scenes alone.

    python bench/faults.py FOLDER [--seed 500] [--scenes 10] [--width 640] [--views 12]

Each simulated scene is fused once as it is, and once with each fault.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from bidcd.geometry.mesh import Mesh
from bidcd.geometry.transforms import from_rpy, from_vector
from bidcd.scenes.writer import SceneWriter
from bidcd.sim.materials import Material
from bidcd.sim.scene import Body
from bidcd.sim.shapes import box
from bidcd.sim.simulation import SimOptions, Simulation
from bidcd.sim.tracer import Tracer
from bidcd.workflows.groundtruth import make_ground_truth

MIN_HEIGHT = 0.006  # a flatter part leaves ground truth nearly within its tolerance, wherever it lies


def knock(rng):
    """1.5–3° and 3–8 mm, in random directions."""
    turn, shift = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    return from_vector(np.concatenate([turn * np.radians(rng.uniform(1.5, 3)), shift * rng.uniform(0.003, 0.008)]))


def misplaced(frames, first, rng):
    camera, error = frames[rng.integers(2)].camera, knock(rng)
    return [
        replace(frame, base_from_camera=frame.pose @ error) if frame.camera == camera and frame.id >= first else frame
        for frame in frames
    ]


def reshot(simulation, frames, bodies, stops):
    sound, simulation.tracer = simulation.tracer, Tracer(replace(simulation.scene, bodies=bodies))
    new = {shot.frame.id: shot.frame for stop in stops for shot in simulation.view(stop).frames}
    simulation.tracer = sound
    return [new.get(frame.id, frame) for frame in frames]


def wrong_hand_eye(simulation, frames, rng):
    return misplaced(frames, 0, rng)


def bumped_camera(simulation, frames, rng):
    return misplaced(frames, len(frames) * rng.uniform(0.25, 0.75), rng)


def moved_part(simulation, frames, rng):
    """By 2–4 cm and any angle, somewhere in the middle half of the recording."""
    bodies = simulation.scene.bodies
    part = rng.choice([body for body in bodies if body.is_part and np.ptp(body.mesh.vertices[:, 2]) > MIN_HEIGHT])
    centre, (bearing, turn) = part.mesh.vertices.mean(axis=0), rng.uniform(-np.pi, np.pi, 2)
    place = centre + rng.uniform(0.02, 0.04) * np.array([np.cos(bearing), np.sin(bearing), 0])
    moved = replace(part, mesh=part.mesh.moved(from_rpy(place, (0, 0, turn)) @ from_rpy(-centre, (0, 0, 0))))
    stops = range(round(len(simulation) * rng.uniform(0.25, 0.75)), len(simulation))
    return reshot(simulation, frames, tuple(moved if body is part else body for body in bodies), stops)


def hand_in_view(simulation, frames, rng):
    """Reaching in at one stop, 4–12 cm above the table."""
    fingers = [box((-0.08, y, 0), (0, y + 0.017, 0.016)) for y in np.arange(-0.04, 0.04, 0.021)]
    shape = Mesh.joined([*fingers, box((0, -0.04, 0), (0.1, 0.04, 0.025)), box((0.1, -0.03, 0), (0.4, 0.03, 0.05))])
    place = simulation.scene.focus + rng.uniform((-0.05, -0.05, 0.04), (0.05, 0.05, 0.12))
    hand = Body(
        shape.moved(from_rpy(place, (0, -0.2, rng.uniform(0, 7)))), Material("skin", np.array([0.6, 0.35, 0.25]))
    )
    return reshot(simulation, frames, (*simulation.scene.bodies, hand), [int(rng.integers(len(simulation)))])


def uncalibrated_depth(simulation, frames, rng):
    """One camera reads 1–2% long or short."""
    camera, scale = frames[rng.integers(2)].camera, 1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.02)
    return [
        replace(frame, depth=frame.depth * np.float32(scale)) if frame.camera == camera else frame for frame in frames
    ]


def sound(simulation, frames, rng):
    return frames


def quality_of(frames, workspace, folder):
    writer = SceneWriter(folder / "scene")
    for frame in frames:
        writer.add_frame(frame)
    writer.finish({})
    quality = make_ground_truth(folder / "scene", folder / "gt", workspace=workspace, preset="lenient").quality
    shutil.rmtree(folder)
    return quality


def alarms(quality):
    return [*quality.findings, *(f"frame {frame_id}" for frame_id in quality.frame_faults)]


FAULTS = wrong_hand_eye, bumped_camera, moved_part, hand_in_view, uncalibrated_depth

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in {"seed": 500, "scenes": 10, "width": 640, "views": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    raised = dict.fromkeys((sound, *FAULTS), 0)
    for seed in range(arguments.seed, arguments.seed + arguments.scenes):
        simulation = Simulation(seed, SimOptions(views=arguments.views, width=arguments.width, depth_error=0))
        # In order around the scene, as an arm goes: what only one side sees must not pass for a change.
        simulation.flange_poses.sort(key=lambda pose: np.arctan2(*pose[:2, 2]))
        frames = [shot.frame for view in simulation for shot in view.frames]
        for number, plant in enumerate(raised):
            planted = plant(simulation, frames, np.random.default_rng([seed, number]))
            quality = quality_of(planted, simulation.cell.workspace, arguments.folder / "work")
            (arguments.folder / f"{seed}_{plant.__name__}.json").write_text(quality.model_dump_json())
            raised[plant] += bool(alarms(quality))
            print(seed, plant.__name__, *alarms(quality), sep=", ", flush=True)
    for plant, count in raised.items():
        print(f"{plant.__name__}: an alarm in {count} of {arguments.scenes} scenes")
